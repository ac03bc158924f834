package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	oldestServer    = 13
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
	found, err := inspectServer(ctx, conn)
	if found.proxied && config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return errors.Join(err, conn.Close(ctx))
}

// server is what opening finds out about the other end.
type server struct {
	// proxied reports a pooler in between, which cannot carry LISTEN.
	proxied bool
	// fsync and synchronousCommit report that those settings are not off.
	fsync, synchronousCommit bool
}

// warn tells of the commits that the store cannot make durable.
func (s server) warn(ctx context.Context, log *slog.Logger) {
	if !s.fsync {
		log.WarnContext(ctx, "outhook: PostgreSQL has fsync off, so a power cut can lose events that were accepted")
	} else if !s.synchronousCommit {
		log.WarnContext(ctx, "outhook: PostgreSQL has synchronous_commit off; the store syncs its own commits, but a crash can lose an event with the application's transaction")
	}
}

// lookalikes speak PostgreSQL's protocol without its locks or its sequences, on which the
// order of events depends. Each is known by a part of what version() returns.
var lookalikes = []struct{ name, mark string }{
	{"YugabyteDB", "-YB-"},
	{"CockroachDB", "CockroachDB"},
	{"Greenplum", "Greenplum"},
	{"Cloudberry", "Cloudberry"},
	{"Redshift", "Redshift"},
	{"Materialize", "Materialize"},
}

// inspectServer refuses a server that cannot hold a store.
func inspectServer(ctx context.Context, conn *pgx.Conn) (server, error) {
	var version string
	if err := conn.QueryRow(ctx, "SELECT version()", pgx.QueryExecModeExec).Scan(&version); err != nil {
		return server{}, err
	}
	for _, other := range lookalikes {
		if strings.Contains(version, other.mark) {
			return server{}, fmt.Errorf("the server is %s, which is not supported: the order of events depends on PostgreSQL's own locks and sequences", other.name)
		}
	}
	var number int
	var pid uint32
	var found server
	err := conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int, pg_backend_pid(), current_setting('fsync')::bool,
		current_setting('synchronous_commit') <> 'off'`, pgx.QueryExecModeExec).Scan(&number, &pid, &found.fsync, &found.synchronousCommit)
	if err != nil {
		return server{}, err
	}
	if major := number / 10_000; major < oldestServer {
		return server{}, fmt.Errorf("the server is PostgreSQL %d, and the store needs %d or later", major, oldestServer)
	}
	found.proxied = pid != conn.PgConn().PID() // A pooler makes one up at login.
	return found, nil
}
