package interop

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// needProgram skips the test if a program is not installed, except in CI.
func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		require.Empty(t, os.Getenv("CI"), "%s is not installed", name)
		t.Skipf("%s is not installed", name)
	}
}

// startNode runs a server from testdata, and returns the loopback port that it
// prints once it is listening. The server ends when its input is closed.
func startNode(t *testing.T, script string, env ...string) string {
	t.Helper()
	needProgram(t, "node")
	node := exec.Command("node", "testdata/"+script)
	node.Env, node.Stderr = append(node.Environ(), env...), os.Stderr
	stdin, err := node.StdinPipe()
	require.NoError(t, err)
	stdout, err := node.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = node.Wait()
	})
	port, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err, "the server did not start")
	return strings.TrimSpace(port)
}
