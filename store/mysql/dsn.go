package mysql

import (
	"cmp"
	"database/sql"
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
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(maxConns)
	db.SetMaxIdleConns(maxConns)
	db.SetConnMaxLifetime(connLifetime)
	return db, nil
}

func parseDSN(dsn string) (*driver.Config, error) {
	if dsn = strings.TrimSpace(dsn); dsn == "" {
		return nil, errors.New("the DSN is empty")
	}
	var user *url.Userinfo
	if scheme, _, ok := strings.Cut(dsn, "://"); ok && !strings.ContainsAny(scheme, ":@") {
		u, err := url.Parse(dsn)
		// An @ beyond the host is the end of a password that was cut at a / or a ?.
		if err != nil || u.Scheme != "mysql" || strings.Contains(u.RawQuery+u.Fragment, "@") ||
			u.User == nil && strings.Contains(u.Path, "@") {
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
