package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// server is what a store learns about its database when it opens.
type server struct {
	database database
	vitess   bool
	// pipelined reports that the pool can send several statements at once.
	pipelined bool
	// enter sets up a session for one of our transactions, and leave puts it back
	// as the application had it.
	enter []statement
	leave statement
}

// database is the name of the database, or the keyspace, that holds the tables.
type database string

// qualify fills in each {db} of a statement. Tables are named in full, since the
// application's transaction may have another current database.
func (d database) qualify(sql string) string {
	prefix := ""
	if d != "" {
		prefix = "`" + strings.ReplaceAll(string(d), "`", "``") + "`."
	}
	return strings.ReplaceAll(sql, "{db}", prefix)
}

func parseDatabase(name string) (database, error) {
	if name = strings.TrimSpace(name); len([]rune(name)) > 64 || strings.ContainsRune(name, 0) {
		return "", errors.New("the name of the database is longer than 64 characters, or contains NUL")
	}
	return database(name), nil
}

func (s *Store) inspect(ctx context.Context, name string) error {
	named, err := parseDatabase(name)
	if err != nil {
		return err
	}
	return s.call(ctx, func(c *session) error {
		var version, current string
		var autocommit bool
		err := c.send(ctx, stmt(`SELECT VERSION(), COALESCE(DATABASE(), ''), @@autocommit`).into(&version, &current, &autocommit))
		if err != nil {
			return err
		}
		if s.vitess = strings.Contains(version, "Vitess"); s.vitess {
			current, _, _ = strings.Cut(current, "@") // as in keyspace@primary
		}
		if s.database = cmp.Or(named, database(current)); s.database == "" {
			return errors.New("no database is named; put one after the DSN's slash, or set Config.Database")
		}
		if !autocommit {
			return errors.New("the pool's connections have autocommit off; add autocommit=1 to the DSN")
		}
		// This is a syntax error unless the driver has both of the settings.
		_, refused := c.to.ExecContext(ctx, `SELECT ?; SELECT 1`, 1)
		s.pipelined = refused == nil
		if s.vitess {
			return s.inspectVitess(ctx, c)
		}
		return s.inspectTimeouts(ctx, c)
	})
}

// readCommitted takes no locks on the gaps between rows, and lets each statement
// see what the last holder of a lock wrote.
const readCommitted = "TRANSACTION ISOLATION LEVEL READ COMMITTED"

// inspectTimeouts has each transaction bound how long it waits for a lock, and
// how long it keeps its own if this node freezes or is cut off.
func (s *Store) inspectTimeouts(ctx context.Context, c *session) error {
	const set = `SET innodb_lock_wait_timeout = %d, wait_timeout = %d, net_read_timeout = %d, net_write_timeout = %d`
	var lock, idle, read, write int64
	err := c.send(ctx, stmt(`SELECT @@innodb_lock_wait_timeout, @@wait_timeout, @@net_read_timeout, @@net_write_timeout`).
		into(&lock, &idle, &read, &write))
	s.enter = []statement{stmt(fmt.Sprintf(set, 1, 5, 5, 5)), stmt("SET " + readCommitted)}
	s.leave = stmt(fmt.Sprintf(set, lock, idle, read, write))
	return err
}

// clock is the database's time in microseconds, whatever the session's zone.
const clock = `TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6))`

var errReadOnly = errors.New("mysql: the server is read-only")

// onShardOf selects values from the server that holds a tenant. Vitess's gateway
// would answer a SELECT without a table by itself.
func (c *session) onShardOf(tenant, values string) statement {
	if c.vitess {
		return stmt(`SELECT `+values+`, COUNT(*) FROM {db}outhook_store WHERE tenant = ?`, tenant)
	}
	return stmt(`SELECT ` + values + `, 0`)
}

// readClock sets the session's time and its counters' step. It fails on a
// read-only server, which would otherwise let a privileged user write.
func (c *session) readClock(tenant string) statement {
	return c.onShardOf(tenant, clock+`, @@global.read_only OR @@global.innodb_read_only, @@auto_increment_increment`).each(func(row scanner) error {
		var readOnly bool
		if err := row.Scan((*micros)(&c.now), &readOnly, &c.step, new(int)); err != nil {
			return err
		}
		if c.vitess {
			c.step = 1 // its sequences do the counting
		}
		if readOnly {
			return errReadOnly
		}
		return nil
	})
}

// readTime is readClock for a call that a read-only server can answer.
func (c *session) readTime(tenant string, now *time.Time) statement {
	return c.onShardOf(tenant, clock).into((*micros)(now), new(int))
}
