//go:build otherdrivers

package drivers_test

import (
	"testing"

	_ "github.com/ncruces/go-sqlite3/driver"
	_ "modernc.org/sqlite"
)

func TestSQLiteThroughModernc(t *testing.T) {
	sqliteDriver{name: "sqlite", recommended: pragmaSettings, impatient: pragmaNoWait}.check(t)
}

func TestSQLiteThroughNcruces(t *testing.T) {
	sqliteDriver{name: "sqlite3", recommended: pragmaSettings, impatient: pragmaNoWait}.check(t)
}
