package formats_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/internal/transfer"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

// childVariable holds the name of a job and a database, and makes the test binary do that job.
const childVariable = "OUTHOOK_TEST_UPGRADE"

func TestMain(m *testing.M) {
	job, db, isChild := strings.Cut(os.Getenv(childVariable), " ")
	if !isChild {
		os.Exit(mysqltest.Main(func() int { return pgtest.Main(m) }))
	}
	jobs := map[string]func(database) error{"die": upgradeAndDie, "measure": upgradeAndMeasure}
	if err := jobs[job](database(db)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func inChild(t testing.TB, job string, db database) *exec.Cmd {
	child := exec.CommandContext(t.Context(), must(os.Executable()))
	child.Env = append(os.Environ(), childVariable+"="+job+" "+string(db))
	return child
}

// database is a server's URL, or the path of a SQLite file.
type database string

func (db database) kind() string {
	if scheme, _, isURL := strings.Cut(string(db), "://"); isURL {
		return scheme
	}
	return "sqlite"
}

func newDatabase(t testing.TB, kind string) database {
	switch kind {
	case "postgres":
		return database(pgtest.URL(t))
	case "mysql":
		return database(mysqltest.URL(t))
	}
	return database(filepath.Join(t.TempDir(), "webhooks.db"))
}

// restore returns a new database with the contents of a file such as v1.postgres.sql.
func restore(t testing.TB, name string) database {
	db := newDatabase(t, strings.Split(name, ".")[1])
	db.load(t, name)
	return db
}

func (db database) load(t testing.TB, name string) {
	switch db.kind() {
	case "sqlite":
		require.NoError(t, os.WriteFile(string(db), read(t, name), 0o600))
	case "mysql":
		db.exec(t, withColumnLists(string(read(t, name))))
	default:
		db.exec(t, string(read(t, name)))
	}
}

// withColumnLists names the columns in each INSERT of a MySQL dump, as Vitess requires.
func withColumnLists(dump string) string {
	for _, table := range regexp.MustCompile(`(?s)CREATE TABLE (\S+) (.*?);`).FindAllStringSubmatch(dump, -1) {
		columns := regexp.MustCompile("(?m)^  `\\w+`").FindAllString(table[2], -1)
		insert := "INSERT INTO " + table[1]
		dump = strings.ReplaceAll(dump, insert, insert+" ("+strings.Join(columns, ",")+")")
	}
	return dump
}

var (
	version2Files = []string{"v2.sqlite.db", "v2.postgres.sql", "v2.mysql.sql"}
	oldFiles      = append([]string{"v1.sqlite.db", "v1.postgres.sql"}, version2Files...)
)

// onEach runs a test for each of some files, or kinds of database.
func onEach(t *testing.T, names []string, test func(t *testing.T, name string)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

type sqlStore interface {
	store.Store
	Close() error
}

var quiet = slog.New(slog.DiscardHandler)

func (db database) open(ctx context.Context, skipMigrations bool, log *slog.Logger) (sqlStore, error) {
	switch db.kind() {
	case "postgres":
		return postgres.Open(ctx, string(db), postgres.Config{SkipMigrations: skipMigrations, Logger: log})
	case "mysql":
		return mysql.Open(ctx, string(db), mysql.Config{SkipMigrations: skipMigrations, Logger: log})
	}
	return sqlite.Open(ctx, string(db), sqlite.Config{SkipMigrations: skipMigrations, Logger: log})
}

func (db database) mustOpen(t testing.TB) sqlStore {
	t.Helper()
	s, err := db.open(t.Context(), false, quiet)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// connect leaves the tables as they are.
func (db database) connect(ctx context.Context) (*transfer.Database, error) {
	opener := map[string]transfer.Opener{"sqlite": transfer.SQLite, "postgres": transfer.PostgreSQL, "mysql": transfer.MySQL}[db.kind()]
	return opener(ctx, string(db), "", false)
}

// tables lists those that exist, without their prefix.
func (db database) tables(t testing.TB) []string {
	connected := must(db.connect(t.Context()))
	defer func() { assert.NoError(t, connected.Close()) }()
	return must(connected.Tables(t.Context()))
}

func (db database) pool(t testing.TB) *sql.DB {
	switch db.kind() {
	case "postgres":
		return must(sql.Open("pgx", string(db)))
	case "mysql":
		return must(sql.Open("mysql", mysqltest.DSN(t, string(db), "multiStatements=true")))
	}
	return must(sql.Open("sqlite", string(db)))
}

func (db database) exec(t testing.TB, statements ...string) {
	t.Helper()
	pool := db.pool(t)
	defer func() { assert.NoError(t, pool.Close()) }()
	for _, statement := range statements {
		require.NoError(t, errorOf(pool.ExecContext(t.Context(), statement)))
	}
}

func read(t testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return data
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }
