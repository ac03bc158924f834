package mysqltest

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// StartPair starts a primary and a read-only replica that follows it. They have
// the same users, and are removed when the test ends.
func StartPair(t testing.TB) (primary, replica *Server) {
	t.Helper()
	SkipOnVitess(t, "it needs servers of its own")
	password := rand.Text()
	start := func(id int) *Server {
		return startServer(t, password, fmt.Sprint("--server-id=", id), "--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=1",
			"--log-bin-trust-function-creators", "--skip-slave-start")
	}
	primary, replica = start(1), start(2)
	replica.follow(t, primary)
	return primary, replica
}

// HandOver has a primary and its replica change places, and loses no commit of
// [Server.AppURL]'s user. The old primary keeps its sessions.
func (s *Server) HandOver(t testing.TB, replica *Server) {
	t.Helper()
	replica.catchUp(t, s) // so that little is left once writes are refused
	Exec(t, s.URL(), "SET GLOBAL read_only = ON")
	replica.catchUp(t, s)
	Exec(t, replica.URL(), "STOP REPLICA", "RESET REPLICA ALL")
	s.follow(t, replica)
	Exec(t, replica.URL(), "SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1, GLOBAL read_only = OFF")
}

// follow starts replicating from a server that holds the same rows. A replica
// does not flush each commit, so that it keeps up.
func (s *Server) follow(t testing.TB, primary *Server) {
	t.Helper()
	file, position := primary.logPosition(t)
	options := fmt.Sprintf(`SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'outhook', SOURCE_PASSWORD = '%s',
		SOURCE_CONNECT_RETRY = 1, SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %d`, primary.port, primary.password, file, position)
	change := "CHANGE REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY = 1, SOURCE_RETRY_COUNT = 1000, " + options
	if s.mariaDB {
		change = "CHANGE MASTER TO " + strings.ReplaceAll(options, "SOURCE_", "MASTER_")
	}
	Exec(t, s.URL(), "SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 2, GLOBAL read_only = ON", change, "START REPLICA")
}

func (s *Server) catchUp(t testing.TB, primary *Server) {
	t.Helper()
	file, position := primary.logPosition(t)
	var waited sql.NullInt64
	wait := fmt.Sprintf("SELECT MASTER_POS_WAIT(?, ?, %.0f)", 5*patience.Seconds())
	s.queryRow(t, wait, []any{file, position}, &waited)
	require.True(t, waited.Valid && waited.Int64 >= 0, "the replica did not catch up: %v", waited)
}

func (s *Server) logPosition(t testing.TB) (file string, position int64) {
	t.Helper()
	query, row := "SHOW BINLOG STATUS", []any{&file, &position, new(string), new(string)}
	if !s.mariaDB {
		query, row = "SHOW BINARY LOG STATUS", append(row, new(string))
	}
	s.queryRow(t, query, nil, row...)
	return file, position
}

// queryRow keeps no connection, since the server may be killed before the test ends.
func (s *Server) queryRow(t testing.TB, query string, args []any, row ...any) {
	t.Helper()
	db := Pool(t, s.URL())
	require.NoError(t, db.QueryRowContext(t.Context(), query, args...).Scan(row...))
	require.NoError(t, db.Close())
}
