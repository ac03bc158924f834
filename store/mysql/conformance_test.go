package mysql_test

import (
	"database/sql"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(mysqltest.Main(m.Run)) }

// quiet is for the shared server, which does not sync its commits.
var quiet = mysql.Config{Logger: slog.New(slog.DiscardHandler)}

func open(t testing.TB, url string) *mysql.Store {
	t.Helper()
	s, err := mysql.Open(t.Context(), url, quiet)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func openOn(t testing.TB, pool *sql.DB) *mysql.Store {
	t.Helper()
	s, err := mysql.New(t.Context(), pool, quiet)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// emptied deletes a store's rows, which is quicker than making its tables again.
func emptied(t *testing.T, url string, s *mysql.Store) store.Store {
	var statements []string
	for _, table := range mysqltest.Tables {
		statements = append(statements, "DELETE FROM "+table)
	}
	mysqltest.Exec(t, url, statements...)
	return s
}

func TestAStoreOnItsOwnPoolKeepsTheContract(t *testing.T) {
	t.Parallel()
	url := mysqltest.URL(t)
	storetest.Run(t, func(t *testing.T) store.Store { return emptied(t, url, open(t, url)) })
}

func TestAStoreOnAnApplicationsUnhelpfulPoolKeepsTheContract(t *testing.T) {
	mysqltest.Long(t)
	t.Parallel()
	url := mysqltest.URL(t)
	settings := []string{"parseTime=true", "clientFoundRows=true"}
	if mysqltest.OnVitess() {
		settings = append(settings, "transaction_isolation='READ-COMMITTED'")
	} else {
		settings = append(settings, "charset=latin1", "time_zone='%2B05:45'", "auto_increment_increment=3", "sql_mode='ANSI,NO_BACKSLASH_ESCAPES'", "sql_safe_updates=1")
	}
	pool := mysqltest.Pool(t, url, settings...)
	pool.SetMaxOpenConns(2)
	storetest.Run(t, func(t *testing.T) store.Store { return emptied(t, url, openOn(t, pool)) })
}
