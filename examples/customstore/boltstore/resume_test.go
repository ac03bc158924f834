package boltstore

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/outhook/outhook/store"
)

func edit(t *testing.T, path string, f func(*bolt.Tx) error) {
	t.Helper()
	db, err := bolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(f))
	require.NoError(t, db.Close())
}

func oldEvent(seq int) (key, value []byte) {
	return binary.BigEndian.AppendUint64(nil, uint64(seq)^1<<63), fmt.Appendf(nil, `{"Seq":%d,"ID":"evt_%[1]d"}`, seq)
}

// writeOld stores n events as the old program did.
func writeOld(t *testing.T, path string, n int) {
	edit(t, path, func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists(oldRecords)
		require.NoError(t, err)
		for seq := range n {
			require.NoError(t, b.Put(oldEvent(seq+1)))
		}
		return nil
	})
}

func TestAnUpgradeThatStoppedGoesOnAndLeavesNoOldData(t *testing.T) {
	const n = 2*batchRecords + 1
	path := filepath.Join(t.TempDir(), "webhooks.bolt")
	writeOld(t, path, n)
	key, value := oldEvent(batchRecords + 5)
	edit(t, path, func(tx *bolt.Tx) error { return tx.Bucket(oldRecords).Put(key, value[:5]) })
	_, err := Open(path)
	require.ErrorContains(t, err, "unexpected end of JSON input")

	edit(t, path, func(tx *bolt.Tx) error { return tx.Bucket(aside).Bucket(oldRecords).Put(key, value) })
	s, err := Open(path)
	require.NoError(t, err)
	feed, err := s.Events(t.Context(), store.EventQuery{Limit: 2 * n})
	require.NoError(t, err)
	require.Len(t, feed.Events, n)
	require.NoError(t, s.Close())

	edit(t, path, func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, _ *bolt.Bucket) error {
			require.Equal(t, bucket, name)
			return nil
		})
	})
}

func TestWhatAnOldProgramWroteAfterTheUpgradeIsNotDropped(t *testing.T) {
	path := filepath.Join(t.TempDir(), "webhooks.bolt")
	writeOld(t, path, 1)
	s, err := Open(path)
	require.NoError(t, err)
	require.NoError(t, s.Close())

	writeOld(t, path, 2)
	_, err = Open(path)
	require.ErrorContains(t, err, "an old program has written")
	edit(t, path, func(tx *bolt.Tx) error {
		require.Equal(t, 2, tx.Bucket(oldRecords).Stats().KeyN)
		return tx.DeleteBucket(oldRecords)
	})
	s, err = Open(path)
	require.NoError(t, err)
	require.NoError(t, s.Close())
}
