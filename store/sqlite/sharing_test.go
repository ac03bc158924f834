package sqlite_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
)

// holdLock is a write that keeps the write lock for a while.
func holdLock(ctx context.Context, s store.Store, hold time.Duration) error {
	return errorOf(s.Record(ctx, store.RecordRequest{Name: "held", Apply: func(_ time.Time, r store.Record) (store.Record, error) {
		time.Sleep(hold)
		return r, nil
	}}))
}

// keepBusy has callers write without pause until the returned function is called.
func keepBusy(t testing.TB, callers int, write func(id string) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for caller := range callers {
		running.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				assert.NoError(t, write(fmt.Sprint(caller, "-", i)))
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func TestAnApplicationThatWritesWithoutTxGetsItsTurnsUnderLoad(t *testing.T) {
	for name, opener := range map[string]func(*testing.T, string) store.Store{
		"on its own pool":          func(t *testing.T, path string) store.Store { return open(t, path) },
		"on an application's pool": func(t *testing.T, path string) store.Store { return onPool(t, appPool(t, path)) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path := tempFile(t)
				db := appPool(t, path)
				execute(t, db, "CREATE TABLE orders (id INTEGER)")
				s := opener(t, path)
				defer keepBusy(t, 1, func(string) error { return holdLock(t.Context(), s, 42*time.Millisecond) })()

				// Like SQLite's busy handler, the application only tries now and then.
				// No try falls on the instant between two commits.
				const tries = 200
				turns := 0
				for range tries {
					time.Sleep(5*time.Millisecond + time.Microsecond)
					if _, err := db.ExecContext(t.Context(), "INSERT INTO orders VALUES (1)"); err == nil {
						turns++
					}
				}
				assert.InDelta(t, tries/4, turns, tries/20)
			})
		})
	}
}

func TestAStoreAloneInItsFileNeverPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := open(t, tempFile(t)), time.Now()
		for range 5 {
			require.NoError(t, holdLock(t.Context(), s, time.Second))
		}
		assert.Equal(t, 5*time.Second, time.Since(began))
	})
}

// BenchmarkAnApplicationsTransactionUnderLoad times the application's own commits
// beside 16 callers that append without pause.
func BenchmarkAnApplicationsTransactionUnderLoad(b *testing.B) {
	for name, withTx := range map[string]bool{"with Tx": true, "without Tx": false} {
		b.Run(name, func(b *testing.B) {
			path := tempFile(b)
			s, db := open(b, path), appPool(b, path+"?_txlock=immediate&_pragma=busy_timeout(5000)")
			require.NoError(b, errorOf(db.ExecContext(b.Context(), "CREATE TABLE orders (id INTEGER)")))
			defer keepBusy(b, 16, func(id string) error { return errorOf(s.Append(b.Context(), appendOf(id))) })()
			for i := 0; b.Loop(); i++ {
				time.Sleep(time.Millisecond)
				tx, err := db.BeginTx(b.Context(), nil)
				require.NoError(b, err)
				require.NoError(b, errorOf(tx.ExecContext(b.Context(), "INSERT INTO orders VALUES (1)")))
				if withTx {
					require.NoError(b, errorOf(s.Tx(tx).Append(b.Context(), appendOf(fmt.Sprint("tx", i)))))
				}
				require.NoError(b, tx.Commit())
			}
		})
	}
}

func TestWithTheManualsSettingsALargeBatchInATransactionNeedsNoTemporaryFile(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this reads /proc")
	}
	// The setting is the whole process's.
	folder, setter := t.TempDir(), appPool(t, tempFile(t))
	execute(t, setter, "PRAGMA temp_store_directory = '"+folder+"'")
	defer execute(t, setter, "PRAGMA temp_store_directory = ''")

	batches := 0
	madeFiles := func(settings string) bool {
		path := tempFile(t)
		s, db := open(t, path), appPool(t, path+settings)
		batch := func() store.AppendRequest {
			batches++
			req := appendOf(numbered(fmt.Sprint("e", batches, "-"), 100)...)
			for i := range req.Events {
				req.Events[i].Payload, req.Events[i].IdempotencyKey = bytes.Repeat([]byte("x"), 1000), fmt.Sprintf("%0100d-%d", i, batches)
			}
			return req
		}
		// SQLite saves the pages that a savepoint changes, and each batch's keys are spread over their whole index.
		for range 20 {
			require.NoError(t, errorOf(s.Append(t.Context(), batch())))
		}
		tx, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		require.NoError(t, errorOf(s.Tx(tx).Append(t.Context(), batch())))
		defer func() { require.NoError(t, tx.Commit()) }()
		// A temporary file has no name, and is open until the transaction ends.
		descriptors, err := filepath.Glob("/proc/self/fd/*")
		require.NoError(t, err)
		return slices.ContainsFunc(descriptors, func(fd string) bool {
			target, _ := os.Readlink(fd) // it may have been closed
			return strings.HasPrefix(target, folder+"/")
		})
	}
	assert.True(t, madeFiles("?_txlock=immediate"))
	assert.False(t, madeFiles("?_txlock=immediate&_pragma=temp_store(MEMORY)"))
}
