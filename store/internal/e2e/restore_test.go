package e2e

import (
	"bytes"
	"database/sql"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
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

func TestAfterARestoreALaterCursorExpiresAndAnEarlierOneGoesOn(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		d := dispatcher(t, db.open(t), delivery.Config{})
		enqueue(t, d, event("acme", "read"), event("sparse", "read"), event("quiet", "read"))
		_, earlier := readFeed(t, d.Tenant("acme"), "")
		_, quiet := readFeed(t, d.Tenant("quiet"), "")
		enqueue(t, d, event("acme", "kept"))
		restored := db.backedUp(t)

		enqueue(t, d, events("acme", numbered("lost", 20)...)...)
		enqueue(t, d, event("sparse", "lost"))
		_, later := readFeed(t, d.Tenant("acme"), earlier)
		_, sparse := readFeed(t, d.Tenant("sparse"), "")
		_, quiet = readFeed(t, d.Tenant("quiet"), quiet)

		// The new events pass the place of the later cursors.
		d = dispatcher(t, restored.open(t), delivery.Config{})
		fresh := numbered("new", 25)
		enqueue(t, d, event("sparse", "new"), event("quiet", "new"))
		enqueue(t, d, events("acme", fresh...)...)
		for _, c := range []struct{ tenant, cursor string }{{"sparse", sparse}, {"acme", later}} {
			_, err := d.Tenant(c.tenant).Feed(t.Context(), delivery.FeedQuery{After: c.cursor})
			assert.ErrorIs(t, err, delivery.ErrCursorExpired, c.tenant)
		}
		ids, _ := readFeed(t, d.Tenant("acme"), earlier)
		assert.Equal(t, append([]string{"kept"}, fresh...), ids)
		ids, _ = readFeed(t, d.Tenant("quiet"), quiet)
		assert.Equal(t, []string{"new"}, ids, "a tenant that lost nothing keeps its cursor")
	})
}
