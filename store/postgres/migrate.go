package postgres

import (
	"context"
	_ "embed" // for the migrations
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

//go:embed migrations/001.sql
var migration1 string

//go:embed migrations/002.sql
var migration2 string

//go:embed migrations/003.sql
var migration3 string

// migrations never change once released. Each records its own version.
var migrations = []string{migration1, migration2, migration3}

// Migration is one step of the schema. It never changes once released.
type Migration struct {
	// Version counts from 1.
	Version int
	// SQL is several statements, to be run in one transaction.
	SQL string
}

// Migrations returns every step, in order, for an application that runs its own
// and sets [Config.SkipMigrations]. The schema must exist; if it is empty, the
// names are left unqualified.
func Migrations(schema string) ([]Migration, error) {
	s, err := parseSchema(schema)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	steps := make([]Migration, len(migrations))
	for i, sql := range migrations {
		steps[i] = Migration{Version: i + 1, SQL: s.script(sql)}
	}
	return steps, nil
}

func (s schema) script(migration string) string {
	return strings.ReplaceAll(migration, "{schema}", s.prefix)
}

func (db *database) tables() migrate.Database {
	return migrate.Database{Server: db, Kind: migrate.PostgreSQL, Name: db.schema.name}
}

func (db *database) migrate(ctx context.Context, config migrate.Config) error {
	if err := migrate.Run(ctx, db.tables(), config); err != nil {
		return err
	}
	return db.mendCounter(ctx)
}

// mendCounter moves the counter past stored numbers that are ahead of the clock. Logical
// replication copies rows without their sequences, and so do some other ways to move them.
func (db *database) mendCounter(ctx context.Context) error {
	if db.health.readOnly.Load() {
		return nil
	}
	err := migrate.Query(ctx, db, stmt(`SELECT {db}outhook_reserve(0, highest) FROM greatest(
			(SELECT max(seq) FROM {db}outhook_event), (SELECT max(seq) FROM {db}outhook_delivery), (SELECT max(seq) FROM {db}outhook_trail),
			(SELECT sample_seq FROM {db}outhook_floor WHERE only_row)
		) highest WHERE highest > date_part('epoch', clock_timestamp()) * 1e6`))
	if err != nil {
		return fmt.Errorf("comparing the sequence outhook_counter with the stored rows: %w", err)
	}
	return nil
}

// Counter implements [migrate.Server].
func (db *database) Counter(ctx context.Context) (int64, error) {
	var last int64
	err := migrate.Query(ctx, db, stmt(`SELECT last_value FROM {db}outhook_counter`).Each(func(r sqlstore.Row) { last = r.Int() }))
	return last, err
}

// Raise implements [migrate.Server].
func (db *database) Raise(ctx context.Context, n int64) error {
	return migrate.Query(ctx, db, stmt(`SELECT {db}outhook_reserve(0, ?)`, n))
}

// noTimeLimits lifts the limits that a role or a database may have.
var noTimeLimits = stmt(`SELECT set_config('statement_timeout', '0', true), set_config('lock_timeout', '0', true)`)

// Execute implements [migrate.Server].
func (db *database) Execute(ctx context.Context, statements ...sqlstore.Statement) error {
	for {
		err := db.withCall(ctx, db.pool, func(c *call) error {
			return c.send(ctx, slices.Concat([]sqlstore.Statement{begin, noTimeLimits}, statements, []sqlstore.Statement{commit}))
		})
		if !hasCode(err, deadlockDetected) {
			return err
		}
	}
}

// Create implements [migrate.Server]. Nodes that start together take turns, and the later
// ones find it done. It looks before it creates, since even IF NOT EXISTS needs the right to.
func (db *database) Create(ctx context.Context) error {
	return db.withCall(ctx, db.pool, func(c *call) error {
		var hasSchema, done bool
		err := c.send(ctx, []sqlstore.Statement{
			begin, noTimeLimits,
			stmt(`SELECT pg_advisory_xact_lock(`+migrationLocks+`, ?::int)`, db.schema.hash("")),
			stmt(`SELECT (SELECT count(*) FROM pg_catalog.pg_class WHERE relnamespace = n.oid AND relname = 'outhook_transfer')
				FROM pg_catalog.pg_namespace n WHERE nspname = ?::name`, db.schema.name).Each(func(r sqlstore.Row) {
				hasSchema = true
				done = r.Int() > 0
			}),
		})
		if err != nil || done {
			return err
		}
		script := db.schema.script(migration3) + "COMMIT"
		if !hasSchema {
			script = "CREATE SCHEMA " + pgx.Identifier{db.schema.name}.Sanitize() + ";" + script
		}
		return c.conn.Conn().PgConn().Exec(ctx, script).Close()
	})
}
