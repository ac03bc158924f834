package mysql_test

import (
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/storetest"
)

func TestNodesThatStartTogetherAllMigrateAndWork(t *testing.T) {
	t.Parallel()
	const nodes = 8
	url := mysqltest.URL(t)
	var starting sync.WaitGroup
	for i := range nodes {
		starting.Go(func() {
			if s, err := mysql.Open(bounded(t), url, quiet); assert.NoError(t, err) {
				assert.NoError(t, errorOf(newNode(t, s).Enqueue(bounded(t), event("acme", fmt.Sprint(i)))))
				assert.NoError(t, s.Close())
			}
		})
	}
	starting.Wait()
	assert.Len(t, newNode(t, open(t, url)).feed("acme"), nodes)
}

func TestAnApplicationCanRunTheMigrationsItselfAndAgainAfterAFailure(t *testing.T) {
	t.Parallel()
	url, skipping := mysqltest.URL(t), mysql.Config{SkipMigrations: true, Logger: quiet.Logger}
	statements := must(mysql.Migrations(path.Base(url)))[1].Statements
	mysqltest.Exec(t, url, statements[:len(statements)-1]...)
	require.ErrorContains(t, errorOf(mysql.Open(t.Context(), url, skipping)), "run the store's migrations")

	for _, step := range must(mysql.Migrations("")) {
		mysqltest.Exec(t, url, step.Statements...)
	}
	s := must(mysql.Open(t.Context(), url, skipping))
	defer func() { assert.NoError(t, s.Close()) }()
	n := newNode(t, s, "acme")
	must(n.Enqueue(t.Context(), event("acme", "e")))
	assert.Equal(t, []string{"e"}, n.deliver())
}

func TestANewerSchemaIsRefusedOnlyIfItSaysSo(t *testing.T) {
	t.Parallel()
	url := mysqltest.URL(t)
	open(t, url)
	mysqltest.Exec(t, url, "UPDATE outhook_store SET version = 1000")
	assert.NoError(t, open(t, url).Ping(t.Context()))
	mysqltest.Exec(t, url, "UPDATE outhook_store SET oldest_version = 1000")
	assert.ErrorContains(t, errorOf(mysql.Open(t.Context(), url, quiet)), "upgrade")
}

func TestTheApplicationsPoolKeepsItsOwnSettings(t *testing.T) {
	t.Parallel()
	mysqltest.SkipOnVitess(t, "the store sets no timeouts there")
	pool := mysqltest.Pool(t, mysqltest.URL(t), "innodb_lock_wait_timeout=77", "wait_timeout=777")
	pool.SetMaxOpenConns(1)
	n := newNode(t, openOn(t, pool), "acme")
	must(n.Enqueue(t.Context(), event("acme", "e")))
	n.deliver()
	require.Error(t, n.Tenant("acme").PauseEndpoint(t.Context(), "unknown"), "this one is rolled back")
	var settings string
	require.NoError(t, pool.QueryRowContext(t.Context(), "SELECT CONCAT(@@innodb_lock_wait_timeout, ' ', @@wait_timeout)").Scan(&settings))
	assert.Equal(t, "77 777", settings)
}

func TestAUserWithOnlyTheManualsGrantsKeepsTheContract(t *testing.T) {
	mysqltest.Long(t)
	t.Parallel()
	server := mysqltest.StartServer(t, "--innodb-flush-log-at-trx-commit=0", "--skip-log-bin")
	open(t, server.URL())
	grant := pgtest.Snippets(t, "README.md", "Migrations and grants", "sql")[0]
	mysqltest.Exec(t, server.URL(), "REVOKE ALL ON webhooks.* FROM app@'127.0.0.1'", strings.Replace(grant, "my_app", "app@'127.0.0.1'", 1))
	storetest.Run(t, func(t *testing.T) store.Store { return emptied(t, server.URL(), open(t, server.AppURL())) })
}
