package webtest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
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

// startPostgres returns the URL of a private server.
func startPostgres(t *testing.T) string {
	t.Helper()
	url := start(t, "./store/internal/pgtest/lend", func(_ *os.Process, stdin io.Closer) error { return stdin.Close() })
	if url == "" {
		missing(t, "PostgreSQL is not installed")
	}
	return url
}

// startExample runs examples/portal, and returns its origin.
func startExample(t *testing.T) string {
	t.Helper()
	line := start(t, "./examples/portal", func(p *os.Process, _ io.Closer) error { return p.Signal(os.Interrupt) }, "-port", "0")
	return strings.TrimSuffix(strings.Fields(line)[1], "/portal/")
}
