package e2e

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
)

// backedUp returns a new database that is restored from a backup taken now, with
// the tools that the manual names.
func (db database) backedUp(t *testing.T) database {
	t.Helper()
	if db.isMySQL() {
		return db.mysqlCopy(t)
	}
	if db.isPostgres() {
		restored := newPostgres(t)
		restored.loadDump(t, db.contents(t))
		return restored
	}
	restored := newSQLite(t)
	conn, err := sql.Open("sqlite", string(db)+"?_pragma=busy_timeout(30000)")
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close()) }()
	_, err = conn.ExecContext(t.Context(), "VACUUM INTO ?", string(restored))
	require.NoError(t, err)
	return restored
}

func (db database) loadDump(t *testing.T, dump []byte) {
	t.Helper()
	restore := exec.Command(pgtest.Bin(t, "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname", string(db))
	restore.Stdin = bytes.NewReader(dump)
	out, err := restore.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// replaceWithBackup backs up a database that nothing uses, and restores it in its own place.
func (db database) replaceWithBackup(t *testing.T) {
	t.Helper()
	switch {
	case db.isMySQL():
		for table, create := range db.mysqlTables(t) {
			db.execute(t, "RENAME TABLE "+table+" TO dumped", create, "INSERT INTO "+table+" SELECT * FROM dumped", "DROP TABLE dumped")
		}
	case db.isPostgres():
		// The server may still have a session of a node that was lost, with its locks.
		db.execute(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
		dump := db.contents(t)
		db.execute(t, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
		db.loadDump(t, dump)
	default:
		require.NoError(t, os.Rename(string(db.backedUp(t)), string(db)))
		require.NoFileExists(t, string(db)+"-wal", "the last connection has closed")
	}
}

// sequenceOf sends an event with an ordering key, and returns the sequence that its receiver gets.
func sequenceOf(t *testing.T, d *delivery.Dispatcher, rc *receiver, id string) int64 {
	t.Helper()
	e := event("acme", id)
	e.OrderingKey = "order"
	enqueue(t, d, e)
	runOnce(t, d)
	i := slices.IndexFunc(rc.seen(), func(r *request) bool { return r.eventID == id })
	require.NotEqual(t, -1, i, "it was not sent")
	var body struct{ Sequence int64 }
	require.NoError(t, json.Unmarshal(rc.seen()[i].body, &body))
	require.Positive(t, body.Sequence)
	return body.Sequence
}

func TestAfterARestoreTheSequenceDoesNotFallAndNoCursorSkipsAnEvent(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		d, rc := dispatcher(t, db.open(t), delivery.Config{}), newReceiver(t, nil)
		rc.subscribe(d.Tenant("acme"), "shop")
		enqueue(t, d, event("acme", "read"), event("sparse", "read"), event("quiet", "read"))
		_, earlier := readFeed(t, d.Tenant("acme"), "")
		_, quiet := readFeed(t, d.Tenant("quiet"), "")
		enqueue(t, d, event("acme", "kept"))
		// An event that no reader had reached at the backup may come again afterwards.
		readFeed(t, d.Tenant("acme"), earlier)
		readFeed(t, d.Tenant("sparse"), "")
		restored := db.backedUp(t)

		enqueue(t, d, events("acme", numbered("lost", 20)...)...)
		enqueue(t, d, event("sparse", "lost"))
		lost := sequenceOf(t, d, rc, "lost")
		_, later := readFeed(t, d.Tenant("acme"), earlier)
		_, sparse := readFeed(t, d.Tenant("sparse"), "")
		_, quiet = readFeed(t, d.Tenant("quiet"), quiet)

		await(t, "the restore has taken the second that a counter may lag", func() bool { return store.SeqFloor(time.Now()) > lost })
		d = dispatcher(t, restored.open(t), delivery.Config{})
		next := sequenceOf(t, d, rc, "new")
		assert.Greater(t, next, lost)
		assert.Less(t, next, int64(1)<<53)
		enqueue(t, d, event("sparse", "new"), event("quiet", "new"))
		for _, c := range []struct {
			tenant, cursor string
			want           []string
		}{
			{"acme", earlier, []string{"kept", "new"}},
			{"acme", later, []string{"new"}},
			{"sparse", sparse, []string{"new"}},
			{"quiet", quiet, []string{"new"}},
		} {
			ids, _ := readFeed(t, d.Tenant(c.tenant), c.cursor)
			assert.Equal(t, c.want, ids, c.tenant)
		}
	})
}
