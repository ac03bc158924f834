package mysql

import (
	"errors"
	"net/url"
	"strings"

	driver "github.com/go-sql-driver/mysql"
)

// errDSN quotes nothing, since the driver's own errors may show part of a password.
var errDSN = errors.New("the DSN is not like user:password@tcp(host:3306)/database or mysql://user:password@host:3306/database; " +
	"check its parameters too, and percent-encode the password in a URL")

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
