package e2e

import (
	"database/sql"
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/mysql"
)

func newMySQL(t *testing.T) database {
	mysqltest.Long(t)
	return database(mysqltest.URL(t))
}

var mysqlHosts = []hostKind{
	{"mysql from another database", func(t *testing.T, h *host) store.Store {
		mysqltest.SkipOnVitess(t, "the table of orders is in no VSchema")
		s := newMySQL(t).open(t).(*mysql.Store)
		h.useSQL(mysqltest.Pool(t, string(newMySQL(t))), s.Tx)
		// A caller that finds its key held does not wait in the server. It rolls back and asks again.
		var rollbacks string
		const counter = "FROM %s.global_status WHERE variable_name = 'Handler_rollback'"
		for _, schema := range []string{"performance_schema", "information_schema"} {
			if from := strings.Replace(counter, "%s", schema, 1); h.db.QueryRowContext(t.Context(), "SELECT variable_value "+from).Scan(&rollbacks) == nil {
				h.blocked = "SELECT variable_value > " + rollbacks + " " + from
			}
		}
		return s
	}},
	{"mysql on the application's pool at READ COMMITTED", func(t *testing.T, h *host) store.Store {
		mysqltest.SkipOnVitess(t, "the table of orders is in no VSchema")
		db := string(newMySQL(t))
		var version string
		require.NoError(t, mysqltest.Pool(t, db).QueryRowContext(t.Context(), "SELECT VERSION()").Scan(&version))
		isolation := "transaction_isolation"
		if strings.Contains(version, "MariaDB") {
			isolation = "tx_isolation"
		}
		pool := mysqltest.Pool(t, db, "interpolateParams=true", "parseTime=true", isolation+"='READ-COMMITTED'")
		s, err := mysql.New(t.Context(), pool, mysql.Config{})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, s.Close()) })
		h.useSQL(pool, s.Tx)
		return s
	}},
}

// meteredMySQL returns a store and the number of rows that it has read.
func meteredMySQL(t *testing.T) (sqlStore, func() int) {
	mysqltest.SkipOnVitess(t, "its sessions have no counters")
	pool := mysqltest.Pool(t, string(newMySQL(t)), "interpolateParams=true", "multiStatements=true")
	pool.SetMaxOpenConns(1)
	s, err := mysql.New(t.Context(), pool, mysql.Config{})
	require.NoError(t, err)
	return s, func() int { return mysqltest.RowsRead(t, pool) }
}

// mysqlContents returns every value in every table.
func (db database) mysqlContents(t *testing.T) (all []byte) {
	var parameters []string
	if mysqltest.OnVitess() {
		parameters = append(parameters, "workload='olap'") // which lifts its limit on the rows of an answer
	}
	pool := mysqltest.Pool(t, string(db), parameters...)
	for _, table := range mysqltest.Tables {
		rows, err := pool.QueryContext(t.Context(), "SELECT * FROM "+table)
		require.NoError(t, err)
		columns, err := rows.Columns()
		require.NoError(t, err)
		values := make([]any, len(columns))
		for i := range values {
			values[i] = new(sql.RawBytes)
		}
		for rows.Next() {
			require.NoError(t, rows.Scan(values...))
			for _, value := range values {
				all = append(all, *value.(*sql.RawBytes)...)
			}
		}
		require.NoError(t, rows.Err())
	}
	return all
}

// mysqlCopy does what restoring a dump does: it makes each table as the server
// describes it, with its counter, and inserts the rows.
func (db database) mysqlCopy(t *testing.T) database {
	mysqltest.SkipOnVitess(t, "it has backups of its own kind")
	original, err := url.Parse(string(db))
	require.NoError(t, err)
	restored := newMySQL(t)
	for table, create := range db.mysqlTables(t) {
		mysqltest.Exec(t, string(restored), create, "INSERT INTO "+table+" SELECT * FROM "+original.Path[1:]+"."+table)
	}
	return restored
}

// mysqlTables returns the statement that creates each table, by its name.
func (db database) mysqlTables(t *testing.T) map[string]string {
	pool, tables := mysqltest.Pool(t, string(db)), map[string]string{}
	names, err := pool.QueryContext(t.Context(), "SHOW FULL TABLES WHERE table_type = 'BASE TABLE'")
	require.NoError(t, err)
	for names.Next() {
		var table, create string
		require.NoError(t, names.Scan(&table, new(string)))
		require.NoError(t, pool.QueryRowContext(t.Context(), "SHOW CREATE TABLE "+table).Scan(new(string), &create))
		tables[table] = create
	}
	require.NoError(t, errors.Join(names.Err(), pool.Close()))
	return tables
}
