package mysqltest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/testserver"
)

// A Server is a private MySQL or MariaDB on 127.0.0.1. Restart and Crash must
// not be called concurrently.
type Server struct {
	program  string
	options  []string
	password string
	mariaDB  bool
	home     *testserver.Dir
	port     int
	process  *testserver.Process
}

// StartServer starts a server for this test alone, with durable commits and any
// further options, and removes it when the test ends. It never uses
// OUTHOOK_TEST_MYSQL, and it skips the test on Vitess.
func StartServer(t testing.TB, options ...string) *Server {
	t.Helper()
	SkipOnVitess(t, "it needs a server of its own")
	return startServer(t, rand.Text(), options...)
}

func startServer(t testing.TB, password string, options ...string) *Server {
	t.Helper()
	s, err := newServer(serverProgram(t), password, options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.remove()) })
	return s
}

// URL returns the URL of the server's database, which starts empty. It stays
// the same across restarts.
func (s *Server) URL() string { return s.urlOf("outhook") }

// AppURL is URL for a user who has rights on that database alone.
func (s *Server) AppURL() string { return s.urlOf("app") }

func (s *Server) urlOf(user string) string {
	return fmt.Sprintf("mysql://%s:%s@127.0.0.1:%d/webhooks", user, s.password, s.port)
}

// Restart shuts the server down cleanly, ending every session, and returns once
// it accepts connections again.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	require.NoError(t, s.process.Stop(syscall.SIGTERM))
	require.NoError(t, s.start(s.port))
}

// Crash kills the server, and returns once it has recovered from its log and
// accepts connections again.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	s.process.Kill()
	require.NoError(t, s.start(s.port))
}

// EndSessions ends those of [Server.URL]'s user, so that new ones get the global settings.
func (s *Server) EndSessions(t testing.TB) {
	t.Helper()
	var kills string
	s.queryRow(t, `SELECT GROUP_CONCAT('KILL ', id) FROM information_schema.processlist WHERE user = 'outhook' AND id <> CONNECTION_ID()`, nil, &kills)
	for kill := range strings.SplitSeq(kills, ",") {
		_ = execute(s.URL(), kill) // the session may have ended by itself
	}
}

// NeedMariaDB skips a test unless private servers are MariaDB.
func NeedMariaDB(t testing.TB, why string) {
	t.Helper()
	mariaDB, err := isMariaDB(serverProgram(t))
	require.NoError(t, err)
	if !mariaDB {
		t.Skip("only on MariaDB: " + why)
	}
}

func isMariaDB(program string) (bool, error) {
	version, err := exec.Command(program, "--version").Output()
	if err != nil {
		return false, fmt.Errorf("%s --version: %w", program, err)
	}
	return bytes.Contains(version, []byte("MariaDB")), nil
}

func serverProgram(t testing.TB) string {
	t.Helper()
	if named := variable(programVariable); named != "" {
		return named
	}
	for _, name := range []string{"mariadbd", "/usr/sbin/mariadbd", "mysqld", "/usr/sbin/mysqld"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	advice := "no MariaDB or MySQL server program was found: install one (apt-get install mariadb-server, or brew install mariadb); " +
		"most tests can instead use the server whose URL is in " + serverVariable
	if os.Getenv("CI") != "" {
		t.Fatal(advice)
	}
	t.Skip(advice)
	return ""
}

func newServer(program, password string, options ...string) (*Server, error) {
	home, err := testserver.NewOwnDir()
	if err != nil {
		return nil, err
	}
	s := &Server{program: program, options: options, password: password, home: home}
	if err = s.initialise(); err == nil {
		s.port, err = testserver.OnFreePort(s.start)
	}
	if err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

// commonOptions are those of every run.
func (s *Server) commonOptions() []string {
	options := []string{"--no-defaults", "--datadir=" + filepath.Join(s.home.Path, "data"), "--tmpdir=" + s.home.Path}
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	return options
}

func (s *Server) initialise() error {
	// Passwords keep the machine's other users out of a privileged session.
	err := s.home.WriteFile("init.sql", fmt.Sprintf(`SET sql_log_bin = 0;
ALTER USER root@localhost IDENTIFIED BY '%[1]s';
CREATE USER IF NOT EXISTS outhook@'127.0.0.1' IDENTIFIED BY '%[1]s';
GRANT ALL ON *.* TO outhook@'127.0.0.1' WITH GRANT OPTION;
CREATE DATABASE IF NOT EXISTS webhooks;
CREATE USER IF NOT EXISTS app@'127.0.0.1' IDENTIFIED BY '%[1]s';
GRANT ALL ON webhooks.* TO app@'127.0.0.1';
`, s.password))
	if err != nil {
		return err
	}
	if s.mariaDB, err = isMariaDB(s.program); err != nil {
		return err
	}
	if s.mariaDB {
		return s.home.Run("mariadb-install-db", append(s.commonOptions(), "--skip-test-db")...)
	}
	return s.home.Run(s.program, append(s.commonOptions(), "--initialize-insecure", "--innodb-redo-log-capacity=8M")...)
}

func (s *Server) start(port int) (err error) {
	s.process, err = s.home.Serve("ready for connections", syscall.SIGKILL, s.program, slices.Concat(s.commonOptions(), []string{
		"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(port), "--socket=socket", "--loose-mysqlx=OFF", "--skip-name-resolve",
		"--init-file=" + filepath.Join(s.home.Path, "init.sql"), "--max-connections=400", "--innodb-file-per-table=OFF", "--max-allowed-packet=16M",
	}, s.options)...)
	return err
}

func (s *Server) remove() error {
	if s.process != nil {
		s.process.Kill()
	}
	return os.RemoveAll(s.home.Path)
}
