package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	defaultMaxConns = 10
	// defaultConnectTimeout is for a URL without connect_timeout. The pool's own
	// default would let an address that went silent hold a place for two minutes.
	defaultConnectTimeout = 15 * time.Second
)

var errURL = errors.New("the URL is not like postgres://user:password@host:5432/database")

// parseURL never quotes what may hold a password: pgx hides only one that it
// has recognised.
func parseURL(url string) (*pgxpool.Config, error) {
	if url = strings.TrimSpace(url); url == "" {
		return nil, errors.New("the URL is empty")
	}
	if scheme, rest, ok := strings.Cut(url, "://"); ok && !strings.Contains(scheme, " ") {
		// Anything else would be read as a keyword, and sent to the default host.
		if scheme = strings.ToLower(scheme); scheme != "postgres" && scheme != "postgresql" {
			return nil, fmt.Errorf("%w: nothing may come before postgres://, not even a quote", errURL)
		}
		url = scheme + "://" + rest
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil && !strings.Contains(url, "@") && !strings.Contains(strings.ToLower(url), "password") {
		return nil, fmt.Errorf("%w: %w", errURL, err)
	}
	if err != nil || misread(config.ConnConfig, url) {
		return nil, fmt.Errorf("%w: check its port and parameters, and percent-encode the password", errURL)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultMaxConns
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = defaultConnectTimeout
	}
	return config, nil
}

// misread reports that part of a password, cut at an unescaped @ or /, was
// taken for the host or the database.
func misread(config *pgx.ConnConfig, url string) bool {
	return strings.Index(config.Host, "@") > 0 || (strings.Contains(config.Database, "@") && strings.Contains(url, "://") && !strings.Contains(url, "%40"))
}

// suitPooler turns named statements off behind a pooler, where the next
// transaction may run on a server connection that never prepared them.
func suitPooler(ctx context.Context, config *pgx.ConnConfig) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	pooled, err := proxied(ctx, conn)
	if pooled && config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return errors.Join(err, conn.Close(ctx))
}

// proxied tells a pooler by the process id that it makes up at login.
func proxied(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var pid uint32
	err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&pid)
	return pid != conn.PgConn().PID(), err
}
