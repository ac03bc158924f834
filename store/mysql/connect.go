package mysql

import (
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	driver "github.com/go-sql-driver/mysql"
)

const (
	maxConns    = 10
	dialTimeout = 10 * time.Second
	// connLifetime lets the pool follow a name that has moved to another server.
	connLifetime = 5 * time.Minute
)

func openDB(config *driver.Config) *sql.DB {
	config.InterpolateParams = true
	config.MultiStatements = true
	config.Timeout = cmp.Or(config.Timeout, dialTimeout)
	db := sql.OpenDB(connector{config})
	db.SetMaxOpenConns(maxConns)
	db.SetMaxIdleConns(maxConns)
	db.SetConnMaxLifetime(connLifetime)
	return db
}

// connector makes the connections of the store's own pool.
type connector struct{ config *driver.Config }

func (connector) Driver() sqldriver.Driver { return &driver.MySQLDriver{} }

// Connect starts a session at READ COMMITTED, as Vitess needs. No parameter of the
// DSN has the same name on all three servers.
func (c connector) Connect(ctx context.Context) (sqldriver.Conn, error) {
	conn := &loggedConn{}
	config := c.config.Clone()
	config.Logger = conn
	inner, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	opened, err := inner.Connect(ctx)
	if err != nil {
		return nil, conn.explain(err)
	}
	conn.driverConn = opened.(driverConn)
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	if _, err := conn.ExecContext(ctx, "SET SESSION "+readCommitted, nil); err != nil {
		return nil, errors.Join(conn.explain(err), conn.Close())
	}
	return conn, nil
}

// driverConn is what the driver's connections can do.
type driverConn interface {
	sqldriver.Conn
	sqldriver.ConnPrepareContext
	sqldriver.ExecerContext
	sqldriver.QueryerContext
	sqldriver.NamedValueChecker
	sqldriver.Pinger
	sqldriver.SessionResetter
	sqldriver.Validator
}

// loggedConn is a connection and the last thing that the driver has logged about it.
// The driver returns only "invalid connection", and logs the cause.
type loggedConn struct {
	driverConn
	logged atomic.Pointer[string]
}

// Print implements [driver.Logger].
func (c *loggedConn) Print(v ...any) { c.logged.Store(new(fmt.Sprint(v...))) }

func (c *loggedConn) explain(err error) error {
	if cause := c.logged.Load(); cause != nil && errors.Is(err, driver.ErrInvalidConn) {
		return fmt.Errorf("%w: %s", err, *cause)
	}
	return err
}

// withCause adds to the error of a connection that has broken what is known of why.
func withCause(conn *sql.Conn, err error) error {
	if !errors.Is(err, driver.ErrInvalidConn) {
		return err
	}
	explained := fmt.Errorf("%w: the driver has written the cause to the pool's logger", err)
	_ = conn.Raw(func(raw any) error { // it fails only if the connection is closed already
		if logged, ok := raw.(*loggedConn); ok {
			explained = logged.explain(err)
		}
		return nil
	})
	return explained
}
