// Package mysqltest gives tests a real MySQL, MariaDB or Vitess. Which one is
// chosen by the first of these variables that is set:
//
//	OUTHOOK_TEST_VITESS  the VTROOT of a private Vitess to start, with two shards
//	OUTHOOK_TEST_MYSQL   the URL of a server, as mysql://user:password@host:port/
//	OUTHOOK_TEST_MYSQLD  the program of a private server, instead of the installed mariadbd or mysqld
//
// A test that needs a missing program is skipped, or fails if CI is set.
package mysqltest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	vitessVariable  = "OUTHOOK_TEST_VITESS"
	serverVariable  = "OUTHOOK_TEST_MYSQL"
	programVariable = "OUTHOOK_TEST_MYSQLD"
	longVariable    = "OUTHOOK_TEST_MYSQL_LONG"

	// patience bounds each wait for a server. It is only ever used up by a fault.
	patience = 2 * time.Minute
)

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

var shared struct {
	inMain bool
	once   sync.Once
	server *Server
	vitess *vitess
	err    error
	stop   func() error
}

// Main runs the tests, stops the shared server if one was started, and returns
// the exit code. A package that calls [URL] must call it from TestMain.
func Main(run func() int) int {
	shared.inMain = true
	code := run()
	if shared.stop != nil {
		if err := shared.stop(); err != nil {
			fmt.Fprintln(os.Stderr, "mysqltest:", err)
			return 1
		}
	}
	return code
}

// URL returns the URL of a new, empty database, which is dropped when the test
// ends. A private server is shared by the tests of this process, and does not
// flush its commits.
func URL(t testing.TB) string {
	t.Helper()
	if !shared.inMain {
		t.Fatal("mysqltest: this package needs func TestMain(m *testing.M) { os.Exit(mysqltest.Main(m.Run)) }")
	}
	if OnVitess() {
		return keyspaceURL(t)
	}
	server := variable(serverVariable)
	if server == "" {
		program := serverProgram(t)
		shared.once.Do(func() {
			if shared.server, shared.err = newServer(program, rand.Text(), "--innodb-flush-log-at-trx-commit=0", "--skip-log-bin"); shared.err == nil {
				shared.stop = shared.server.remove
			}
		})
		require.NoError(t, shared.err)
		server = shared.server.URL()
	}
	name := "outhook_test_" + strings.ToLower(rand.Text())
	require.NoError(t, execute(server, "CREATE DATABASE "+name))
	t.Cleanup(func() { assert.NoError(t, execute(server, "DROP DATABASE "+name)) })
	u, _ := url.Parse(server) // execute has parsed it
	u.Path = "/" + name
	return u.String()
}

// DSN turns a URL into the driver's form, and adds parameters such as "parseTime=true".
func DSN(t testing.TB, server string, parameters ...string) string {
	t.Helper()
	config, err := configOf(server, parameters...)
	require.NoError(t, err)
	return config.FormatDSN()
}

// Pool opens a pool as an application would. It is closed when the test ends.
func Pool(t testing.TB, server string, parameters ...string) *sql.DB {
	t.Helper()
	db, err := sql.Open("mysql", DSN(t, server, parameters...))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

// Exec runs statements on a new connection.
func Exec(t testing.TB, server string, statements ...string) {
	t.Helper()
	require.NoError(t, execute(server, statements...))
}

func configOf(server string, parameters ...string) (*driver.Config, error) {
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "mysql" || u.Host == "" {
		return nil, fmt.Errorf("mysqltest: a server, as in %s, is given as mysql://user:password@host:port/", serverVariable)
	}
	config, err := driver.ParseDSN(fmt.Sprintf("tcp(%s)/%s?%s", u.Host, strings.TrimPrefix(u.Path, "/"), strings.Join(append(parameters, u.RawQuery), "&")))
	if err == nil {
		config.User = u.User.Username()
		config.Passwd, _ = u.User.Password()
	}
	return config, err
}

func execute(server string, statements ...string) (err error) {
	config, err := configOf(server)
	if err != nil {
		return err
	}
	db, err := sql.Open("mysql", config.FormatDSN())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// Long skips a test unless OUTHOOK_TEST_MYSQL_LONG is set, as it is in CI's own
// step for these servers.
func Long(t testing.TB) {
	t.Helper()
	if variable(longVariable) == "" {
		t.Skip("set " + longVariable + "=1 to run this")
	}
}

// Tables are those of the store's that hold its records.
var Tables = strings.Fields(`outhook_record outhook_tenant outhook_routing outhook_endpoint outhook_turn outhook_mark outhook_event
	outhook_name outhook_label outhook_delivery outhook_pending outhook_outcome outhook_unsent outhook_attempt outhook_trail
	outhook_usage outhook_tally`)

// RowsRead returns how many rows and index entries a pool's only connection has read.
func RowsRead(t testing.TB, pool *sql.DB) (total int) {
	t.Helper()
	rows, err := pool.QueryContext(t.Context(), `SHOW SESSION STATUS WHERE variable_name LIKE 'Handler_read%' OR variable_name = 'Handler_icp_attempts'`)
	require.NoError(t, err)
	for rows.Next() {
		var n int
		require.NoError(t, rows.Scan(new(string), &n))
		total += n
	}
	require.NoError(t, rows.Err())
	return total
}
