package postgres

import (
	"context"
	_ "embed" // for the migrations
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

//go:embed migrations/001.sql
var migration1 string

//go:embed migrations/002.sql
var migration2 string

// migrations never change once released. Each records its own version.
var migrations = []string{migration1, migration2}

// Migration is one step of the schema. It never changes once released.
type Migration struct {
	// Version counts from 1.
	Version int
	// SQL is several statements, to be run in one transaction.
	SQL string
}

// Migrations returns every step, in order, for an application that runs its own
// and sets [Config.SkipMigrations]. The schema must exist; if it is empty, the
// names are left unqualified. [Indexes] returns what to run afterwards.
func Migrations(schema string) ([]Migration, error) {
	s, err := parseSchema(schema)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	steps := make([]Migration, len(migrations))
	for i, sql := range migrations {
		steps[i] = Migration{Version: i + 1, SQL: s.qualify(sql)}
	}
	return steps, nil
}

func (s *Store) migrate(ctx context.Context, skip bool) error {
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		version, err := s.schemaVersion(ctx, tx)
		if err != nil || version >= len(migrations) {
			return err
		}
		if skip {
			return fmt.Errorf("schema %q is at version %d and this release needs %d; run postgres.Migrations, or unset SkipMigrations",
				s.schema, version, len(migrations))
		}
		// Nodes that start together take turns, and the later ones find it done.
		if err := s.sender(tx)(ctx, s.lockMigrations()); err != nil {
			return err
		}
		if version, err = s.schemaVersion(ctx, tx); err != nil {
			return err
		}
		if err := s.createSchema(ctx, tx); err != nil {
			return err
		}
		for next := version; next < len(migrations); next++ {
			if _, err := tx.Exec(ctx, s.schema.qualify(migrations[next])); err != nil {
				return fmt.Errorf("migrating to schema version %d: %w", next+1, err)
			}
		}
		if version > 0 {
			return nil
		}
		for _, index := range laterIndexes { // The tables are new, so nobody waits for them.
			if _, err := tx.Exec(ctx, index.create(s.schema, "")); err != nil {
				return err
			}
		}
		return nil
	})
}

// createSchema looks first, since even IF NOT EXISTS needs the right to create.
func (s *Store) createSchema(ctx context.Context, tx pgx.Tx) error {
	var exists bool
	err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = $1)", string(s.schema)).Scan(&exists)
	if err == nil && !exists {
		_, err = tx.Exec(ctx, "CREATE SCHEMA "+pgx.Identifier{string(s.schema)}.Sanitize())
	}
	return err
}

// schemaVersion returns 0 for a schema without our tables, and an error for one
// that this release cannot use.
func (s *Store) schemaVersion(ctx context.Context, tx pgx.Tx) (int, error) {
	var exists bool
	err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = $1 AND tablename = 'outhook_store')",
		string(s.schema)).Scan(&exists)
	if err != nil || !exists {
		return 0, err
	}
	var found sqlstore.Schema
	err = tx.QueryRow(ctx, s.schema.qualify("SELECT version, oldest_version FROM {schema}outhook_store")).Scan(&found.Version, &found.Oldest)
	if err != nil {
		return 0, fmt.Errorf("the table outhook_store does not hold an Outhook schema version: %w", err)
	}
	return found.Version, found.Check(len(migrations))
}
