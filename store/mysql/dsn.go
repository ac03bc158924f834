package mysql

import (
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"net/url"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"
)

const (
	maxConns    = 10
	dialTimeout = 10 * time.Second
	// connLifetime lets the pool follow a name that has moved to another server.
	connLifetime = 5 * time.Minute
)

// errDSN quotes nothing, since the driver's own errors may show part of a password.
var errDSN = errors.New("the DSN is not like user:password@tcp(host:3306)/database or mysql://user:password@host:3306/database; " +
	"check its parameters too, and percent-encode the password in a URL")

func openPool(config *driver.Config) (*sql.DB, error) {
	config.InterpolateParams, config.MultiStatements = true, true
	config.Timeout = cmp.Or(config.Timeout, dialTimeout)
	config.Logger = &driver.NopLogger{} // errors are returned, and the dispatcher logs them
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(atReadCommitted{connector})
	db.SetMaxOpenConns(maxConns)
	db.SetMaxIdleConns(maxConns)
	db.SetConnMaxLifetime(connLifetime)
	return db, nil
}

// atReadCommitted makes that the level of each new session, as Vitess needs. No
// parameter of the DSN has the same name on all three servers.
type atReadCommitted struct{ sqldriver.Connector }

func (c atReadCommitted) Connect(ctx context.Context) (sqldriver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	if _, err := conn.(sqldriver.ExecerContext).ExecContext(ctx, "SET SESSION "+readCommitted, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func parseDSN(dsn string) (*driver.Config, error) {
	if dsn = strings.TrimSpace(dsn); dsn == "" {
		return nil, errors.New("the DSN is empty")
	}
	var user *url.Userinfo
	if scheme, _, ok := strings.Cut(dsn, "://"); ok && !strings.ContainsAny(scheme, ":@") {
		u, err := url.Parse(dsn)
		// An @ beyond the host is the end of a password that was cut at a / or a ?,
		// unless it is Vitess's keyspace@primary.
		if err != nil || u.Scheme != "mysql" || strings.Contains(strings.TrimSuffix(u.EscapedPath(), "@primary")+u.RawQuery+u.Fragment, "@") {
			return nil, errDSN
		}
		user, dsn = u.User, "tcp("+u.Host+")/"+url.PathEscape(strings.TrimPrefix(u.Path, "/"))+"?"+strings.ReplaceAll(u.RawQuery, "/", "%2F")
	}
	config, err := driver.ParseDSN(dsn)
	if err != nil || strings.ContainsAny(config.Net, ":@") {
		return nil, errDSN
	}
	if user != nil {
		config.User = user.Username()
		config.Passwd, _ = user.Password()
	}
	return config, nil
}
