//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
)

// database is an empty SQLite file, or an empty database on a server, for one contender.
type database struct {
	store, location string
	// server and name are set unless it is a file.
	server *url.URL
	name   string
}

func newDatabase(ctx context.Context, store, server string) (*database, error) {
	if store == onSQLite {
		dir, err := os.MkdirTemp("", "outhook-bench-")
		return &database{store: store, location: filepath.Join(dir, "bench.db")}, err
	}
	u, err := url.Parse(strings.TrimSpace(server))
	if err != nil || u.Scheme == "" {
		return nil, fmt.Errorf("-%s is not a URL like %[1]s://user@host:port/database", store)
	}
	db := &database{store: store, server: u, name: "outhook_bench_" + strings.ToLower(rand.Text())}
	db.location = db.own().String()
	return db, db.admin(ctx, "CREATE DATABASE "+db.name)
}

func (db *database) own() *url.URL {
	u := *db.server
	u.Path = "/" + db.name
	return &u
}

// settle writes out what earlier runs left behind, so that this one does not
// pay for it.
func (db *database) settle(ctx context.Context) error {
	syscall.Sync()
	if db.store != onPostgres {
		return nil
	}
	return db.admin(ctx, "CHECKPOINT")
}

// size is the bytes that the tables and their indexes take.
func (db *database) size(ctx context.Context) (bytes int64, err error) {
	if db.store == onSQLite {
		file, err := os.Stat(db.location)
		if err != nil {
			return 0, err
		}
		return file.Size(), nil
	}
	query := "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
	if db.store == onMySQL {
		query = "SELECT sum(file_size) FROM information_schema.innodb_tablespaces WHERE name LIKE concat(database(), '/%')"
	}
	err = db.connected(db.own(), func(pool *sql.DB) error { return pool.QueryRowContext(ctx, query).Scan(&bytes) })
	return bytes, err
}

func (db *database) remove() error {
	switch {
	case db == nil:
		return nil
	case db.store == onSQLite:
		return os.RemoveAll(filepath.Dir(db.location))
	case db.store == onPostgres:
		return db.admin(context.Background(), "DROP DATABASE IF EXISTS "+db.name+" WITH (FORCE)")
	}
	return db.admin(context.Background(), "DROP DATABASE IF EXISTS "+db.name)
}

func (db *database) admin(ctx context.Context, statement string) error {
	return db.connected(db.server, func(pool *sql.DB) error {
		_, err := pool.ExecContext(ctx, statement)
		return err
	})
}

func (db *database) connected(u *url.URL, use func(*sql.DB) error) error {
	driver, source := "pgx", u.String()
	if db.store == onMySQL {
		cfg := mysql.NewConfig()
		cfg.Net, cfg.Addr, cfg.User, cfg.DBName = "tcp", u.Host, u.User.Username(), strings.TrimPrefix(u.Path, "/")
		cfg.Passwd, _ = u.User.Password()
		driver, source = "mysql", cfg.FormatDSN()
	}
	pool, err := sql.Open(driver, source)
	if err != nil {
		return err
	}
	return errors.Join(use(pool), pool.Close())
}
