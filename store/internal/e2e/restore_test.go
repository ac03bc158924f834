package e2e

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"os/exec"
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
		restore := exec.Command(pgtest.Bin(t, "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname", string(restored))
		restore.Stdin = bytes.NewReader(db.contents(t))
		out, err := restore.CombinedOutput()
		require.NoError(t, err, "%s", out)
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

// sequenceOf sends an event with an ordering key, and returns the sequence that its receiver gets.
func sequenceOf(t *testing.T, d *delivery.Dispatcher, rc *receiver, id string) int64 {
	t.Helper()
	e := event("acme", id)
	e.OrderingKey = "order"
	enqueue(t, d, e)
	runOnce(t, d)
	last := rc.seen()[len(rc.seen())-1]
	require.Equal(t, id, last.eventID)
	var body struct{ Sequence int64 }
	require.NoError(t, json.Unmarshal(last.body, &body))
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
		readFeed(t, d.Tenant("acme"), earlier)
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
