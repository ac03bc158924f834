package mysql

import (
	"context"
	_ "embed" // for the migrations
	"fmt"
	"strings"

	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// A migration never changes once released. Nodes that start together may run one at
// the same time, so each statement must be safe to repeat.
var (
	//go:embed migrations/001.sql
	migration1 string
	//go:embed migrations/002.sql
	migration2 string
)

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
	return []Migration{
		{Version: 1, Statements: statementsOf(d.qualify, migration1)},
		{Version: 2, Statements: statementsOf(d.qualify, migration2)},
	}, nil
}

// statementsOf splits a migration, and then makes something of each statement.
func statementsOf[T any](of func(string) T, migration string) (statements []T) {
	for text := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(migration), ";"), ";\n") {
		statements = append(statements, of(strings.TrimSpace(text)))
	}
	return statements
}

func (p *pool) tables() migrate.Database {
	return migrate.Database{Server: p, Kind: migrate.MySQL, Name: string(p.database)}
}

// Execute implements [migrate.Server].
func (p *pool) Execute(ctx context.Context, statements ...statement) error {
	return p.call(ctx, func(c *session) error {
		c.patient = true
		c.pipelined = false
		c.queued = statements
		return nil
	})
}

// Create implements [migrate.Server].
func (p *pool) Create(ctx context.Context) error {
	return p.Execute(ctx, statementsOf(func(text string) statement { return statement{Text: text} }, migration2)...)
}

// Counter implements [migrate.Server].
func (p *pool) Counter(ctx context.Context) (n int64, err error) {
	err = p.call(ctx, func(c *session) (err error) {
		n, err = c.takeNumber()
		return err
	})
	return n, err
}

// Raise implements [migrate.Server].
func (p *pool) Raise(ctx context.Context, n int64) error {
	return p.call(ctx, func(c *session) error { return c.raiseCounter(n) })
}

// sameConnection is a [migrate.Reader] that needs no other connection than a session's.
type sameConnection struct{ c *session }

func (s sameConnection) Read(_ context.Context, f func(sqlstore.Session) error) error { return f(s.c) }

// explainMissing says where the data went, if a table is missing because of a move.
func (c *session) explainMissing(err error) error {
	if !hasCode(err, codeNoTable) {
		return err
	}
	return migrate.Explain(c.ctx, sameConnection{c.anew(c.ctx)}, err)
}
