package mysql

import (
	"context"
	_ "embed" // for the migrations
	"fmt"
	"strings"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

//go:embed migrations/001.sql
var migration1 string

// migrations never change once released. Nodes that start together may run one
// at the same time, so each statement must be safe to repeat.
var migrations = []string{migration1}

// Migration is one step of the schema. It never changes once released.
type Migration struct {
	// Version counts from 1.
	Version int
	// Statements are to be run one at a time, in order, and have no closing
	// semicolon. If one fails, all of them can be run again.
	Statements []string
}

// Migrations returns every step, in order, for an application that runs its own
// and sets [Config.SkipMigrations]. If database is empty, the names are left
// unqualified.
func Migrations(database string) ([]Migration, error) {
	d, err := parseDatabase(database)
	if err != nil {
		return nil, fmt.Errorf("mysql: %w", err)
	}
	steps := make([]Migration, len(migrations))
	for i, sql := range migrations {
		steps[i] = Migration{Version: i + 1, Statements: column(statementsOf(sql), d.qualify)}
	}
	return steps, nil
}

func statementsOf(migration string) []string {
	return column(strings.Split(strings.TrimSuffix(strings.TrimSpace(migration), ";"), ";\n"), strings.TrimSpace)
}

func (s *Store) migrate(ctx context.Context, skip bool) error {
	return s.call(ctx, func(c *session) error {
		found, err := c.schema(ctx)
		if err == nil {
			err = found.Check(len(migrations))
		}
		if err != nil || found.Version >= len(migrations) {
			return err
		}
		if skip {
			return fmt.Errorf("database %q is at version %d and this release needs %d; run mysql.Migrations, or unset SkipMigrations",
				c.database, found.Version, len(migrations))
		}
		c.patient = true
		for version := found.Version; version < len(migrations); version++ {
			for _, sql := range statementsOf(migrations[version]) {
				if err := c.send(ctx, stmt(sql)); err != nil {
					return fmt.Errorf("migrating to schema version %d: %w", version+1, err)
				}
			}
		}
		return nil
	})
}

// schema returns version 0 for a database without our tables.
func (c *session) schema(ctx context.Context) (found sqlstore.Schema, err error) {
	err = c.send(ctx, stmt(`SELECT version, oldest_version FROM {db}outhook_store WHERE tenant = ''`).into(&found.Version, &found.Oldest))
	if err != nil && !hasCode(err, codeNoTable) {
		return found, fmt.Errorf("reading the schema version from outhook_store: %w", err)
	}
	return found, nil
}
