package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// server is what a store learns about its database when it opens.
type server struct {
	database        database
	vitess, mariaDB bool
	// multiStatements reports that the pool can send several statements at once.
	multiStatements bool
	// enter starts one of our transactions, and leave puts the session back as the
	// application had it.
	enter []statement
	leave statement
	// txPrefix goes before each of our statements in the application's transaction.
	txPrefix string
	// lockTimeout is how long the application's transactions wait for a lock.
	lockTimeout time.Duration
	// unsynced names the settings that keep commits from being synced.
	unsynced []string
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

// readCommitted takes no locks on the gaps between rows, and lets each statement
// see what the last holder of a lock wrote.
const readCommitted = "TRANSACTION ISOLATION LEVEL READ COMMITTED"

// inspect learns about the server, and refuses one that would break a promise.
func (p *pool) inspect(ctx context.Context, name string) error {
	named, err := parseDatabase(name)
	if err != nil {
		return err
	}
	return p.call(ctx, func(c *session) error {
		var version, current string
		var autocommit bool
		err := c.send(sqlstore.SQL(`SELECT VERSION(), DATABASE(), @@autocommit`).Each(func(row sqlstore.Row) {
			version, current, autocommit = row.Text(), row.Text(), row.Int() != 0
		}))
		if err != nil {
			return err
		}
		p.vitess = strings.Contains(version, "Vitess")
		p.mariaDB = strings.Contains(version, "MariaDB")
		if p.vitess {
			current, _, _ = strings.Cut(current, "@") // as in keyspace@primary
		}
		p.database = cmp.Or(named, database(current))
		switch {
		case strings.Contains(version, "TiDB"):
			return errors.New("TiDB is not supported: the store relies on SKIP LOCKED taking locks, as InnoDB's does")
		case p.database == "":
			return errors.New("no database is named; put one after the DSN's slash, or set Config.Database")
		case !autocommit:
			return errors.New("the pool's connections have autocommit off; add autocommit=1 to the DSN")
		}
		// This is a syntax error unless the driver has both of the settings.
		_, refused := c.to.ExecContext(ctx, `SELECT ?; SELECT 1`, 1)
		p.multiStatements = refused == nil

		settings, err := readSettings(c)
		if err != nil {
			return err
		}
		p.adopt(settings)
		if err := settings.refusal(); err != nil || !p.vitess {
			return err
		}
		return p.inspectVitess(c)
	})
}

// settings are the session's variables, of those that the server has and the store needs.
type settings map[string]string

func readSettings(c *session) (settings, error) {
	s := settings{}
	return s, c.send(sqlstore.SQL(`SHOW VARIABLES WHERE variable_name IN ('innodb_lock_wait_timeout', 'wait_timeout', 'net_read_timeout',
		'net_write_timeout', 'sql_safe_updates', 'innodb_snapshot_isolation', 'innodb_flush_log_at_trx_commit', 'log_bin', 'sync_binlog', 'binlog_format',
		'wsrep_on', 'wsrep_auto_increment_control', 'group_replication_single_primary_mode')`).Each(func(row sqlstore.Row) {
		name := row.Text()
		s[name] = row.Text()
	}))
}

// isOn reads a switch, which may be a number or, as MariaDB 12's read_only is, one of several words.
func isOn(value string) bool { return value != "" && value != "0" && !strings.EqualFold(value, "OFF") }

func (s settings) number(name string) int64 {
	n, _ := strconv.ParseInt(s[name], 10, 64) // the server gives digits
	return n
}

// refusal says why the store cannot keep its promises with these settings.
func (s settings) refusal() error {
	switch {
	case isOn(s["wsrep_on"]) && isOn(s["wsrep_auto_increment_control"]):
		return errors.New("a Galera cluster with several writers is not supported, since a lock holds only on the node that took it; " +
			"send all writes to one node, and set wsrep_auto_increment_control=OFF to say so")
	case s["group_replication_single_primary_mode"] == "OFF":
		return errors.New("a replication group with several primaries is not supported, since a lock holds only on the member that took it")
	case isOn(s["log_bin"]) && s["binlog_format"] == "STATEMENT":
		return errors.New("binlog_format=STATEMENT cannot record a transaction at READ COMMITTED; set it to ROW or MIXED")
	}
	return nil
}

// unsynced lists what lets a commit return before it is on disk.
func (s settings) unsynced() (names []string) {
	if flush := s["innodb_flush_log_at_trx_commit"]; flush == "0" || flush == "2" {
		names = append(names, "innodb_flush_log_at_trx_commit")
	}
	if isOn(s["log_bin"]) && s["sync_binlog"] != "1" {
		names = append(names, "sync_binlog")
	}
	return names
}

// adopt has each transaction bound how long it waits for a lock, and how long it keeps
// its own if this node freezes or is cut off.
func (v *server) adopt(s settings) {
	const timeouts = `SET innodb_lock_wait_timeout = %d, wait_timeout = %d, net_read_timeout = %d, net_write_timeout = %d`
	lock := s.number("innodb_lock_wait_timeout")
	ours := fmt.Sprintf(timeouts, 1, 5, 5, 5)
	theirs := fmt.Sprintf(timeouts, lock, s.number("wait_timeout"), s.number("net_read_timeout"), s.number("net_write_timeout"))
	if v.mariaDB {
		// Its safe updates refuse any DELETE that names an index. Its snapshot isolation
		// ends a transaction that meets a newer row.
		ours += ", sql_safe_updates = OFF"
		theirs += ", sql_safe_updates = " + s["sql_safe_updates"]
		v.txPrefix = "SET STATEMENT sql_safe_updates = OFF FOR "
		if _, ok := s["innodb_snapshot_isolation"]; ok {
			v.txPrefix = "SET STATEMENT sql_safe_updates = OFF, innodb_snapshot_isolation = OFF FOR "
		}
	}
	v.enter = []statement{{Text: ours}, {Text: "SET " + readCommitted}, {Text: "START TRANSACTION"}}
	v.leave = statement{Text: theirs}
	v.lockTimeout = time.Duration(max(lock, 1)) * time.Second
	v.unsynced = s.unsynced()
}

// shareLock ends a query that locks its rows for sharing.
func (v *server) shareLock() string {
	if v.mariaDB {
		return " LOCK IN SHARE MODE"
	}
	return " FOR SHARE"
}
