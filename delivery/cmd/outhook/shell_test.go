//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// asCommand makes the test binary be the command, so that tests see a real process.
const asCommand = "OUTHOOK_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

// A terminal runs the command in a directory of its own, with no variables but env.
type terminal struct {
	t   *testing.T
	dir string
	env []string
}

func newTerminal(t *testing.T, env ...string) terminal { return terminal{t, t.TempDir(), env} }

type outcome struct {
	status         int
	stdout, stderr string
}

func (term terminal) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(term.t.Context(), must(os.Executable()), args...)
	// By default, a program with the race detector sleeps for a second as it ends.
	cmd.Dir, cmd.Env = term.dir, append([]string{asCommand + "=1", "GORACE=atexit_sleep_ms=0"}, term.env...)
	return cmd
}

func (term terminal) run(args ...string) outcome {
	var stdout, stderr bytes.Buffer
	cmd := term.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(term.t, cmd.Start())
	_ = cmd.Wait() // the status is in the outcome
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// ok returns the output of a command that must succeed.
func (term terminal) ok(args ...string) string {
	term.t.Helper()
	out := term.run(args...)
	require.Zero(term.t, out.status, "%q: %s", args, out.stderr)
	return out.stdout
}

// fails returns the error of a command that must end with a status, and print no result.
func (term terminal) fails(status int, args ...string) string {
	term.t.Helper()
	out := term.run(args...)
	require.Equal(term.t, status, out.status, "%q: %s", args, out.stderr)
	require.Empty(term.t, out.stdout)
	return out.stderr
}

// read returns a command's result, from its JSON.
func read[R result](term terminal, args ...string) (r R) {
	term.t.Helper()
	require.NoError(term.t, json.Unmarshal([]byte(term.ok(append(args, "--json")...)), &r))
	return r
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
