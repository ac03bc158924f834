package webtest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
)

// missing ends a test that lacks a program: with a failure in CI, and otherwise a skip.
func missing(t *testing.T, advice string) {
	t.Helper()
	require.Empty(t, os.Getenv("CI"), advice)
	t.Skip(advice)
}

// start builds and starts one of the library's programs, and returns the first line
// that it prints. When the test ends, stop must make the program end.
func start(t *testing.T, pkg string, stop func(*os.Process, io.Closer) error, args ...string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "program")
	out, err := exec.Command("go", "build", "-C", "../../../..", "-o", binary, pkg).CombinedOutput()
	require.NoError(t, err, "%s", out)
	program := exec.Command(binary, args...)
	program.Stderr = os.Stderr
	stdin, err := program.StdinPipe()
	require.NoError(t, err)
	stdout, err := program.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, program.Start())
	t.Cleanup(func() {
		_ = stop(program.Process, stdin) // it may have ended already
		_ = program.Wait()
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err, "%s did not start", pkg)
	return strings.TrimSpace(line)
}

// A database opens stores on a private server, which lives as long as the test.
type database func(t *testing.T) (open func() delivery.Store)

func onPostgres(t *testing.T) func() delivery.Store {
	url := lend(t, "pgtest", "PostgreSQL is not installed")
	return func() delivery.Store {
		st, err := postgres.Open(t.Context(), url, postgres.Config{})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, st.Close()) })
		return st
	}
}

func onMySQL(t *testing.T) func() delivery.Store {
	url := lend(t, "mysqltest", "neither MariaDB nor MySQL is installed")
	return func() delivery.Store {
		st, err := mysql.Open(t.Context(), url, mysql.Config{})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, st.Close()) })
		return st
	}
}

// lend returns the URL of a private server from one of the stores' test packages.
func lend(t *testing.T, pkg, advice string) string {
	t.Helper()
	url := start(t, "./store/internal/"+pkg+"/lend", func(_ *os.Process, stdin io.Closer) error { return stdin.Close() })
	if url == "" {
		missing(t, advice)
	}
	return url
}

// startExample runs examples/portal, and returns its origin.
func startExample(t *testing.T) string {
	t.Helper()
	line := start(t, "./examples/portal", func(p *os.Process, _ io.Closer) error { return p.Signal(os.Interrupt) }, "-port", "0")
	return strings.TrimSuffix(strings.Fields(line)[1], "/portal/")
}
