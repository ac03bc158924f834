//go:build cgo && !otherdrivers

package drivers_test

import (
	"database/sql"
	"testing"

	"github.com/mattn/go-sqlite3"
)

// This and the settings below are the manual's recipe. The driver has no
// parameters for these two pragmas.
func init() {
	sql.Register("sqlite3-durable", &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		_, err := conn.Exec("PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY", nil)
		return err
	}})
}

func TestSQLiteThroughMattn(t *testing.T) {
	sqliteDriver{
		name:        "sqlite3-durable",
		recommended: "?_txlock=immediate&_busy_timeout=5000&_synchronous=FULL",
		impatient:   "?_txlock=deferred&_busy_timeout=1",
	}.check(t)
}
