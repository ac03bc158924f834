package pgtest

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/testserver"
)

func TestServersEndWhenTheTestProcessIsKilled(t *testing.T) {
	const roleVariable = "PGTEST_BE_KILLED"
	if os.Getenv(roleVariable) != "" {
		Bouncer(t, StartCluster(t).URL())
		fmt.Println("started")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	serverBinDir(t)
	bouncerPath(t)

	tmp, err := testserver.NewDir()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(tmp.Path)) })
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(child.Environ(), roleVariable+"=1", "TMPDIR="+tmp.Path)
	_, err = child.StdinPipe()
	require.NoError(t, err)
	out, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	var word string
	_, err = fmt.Fscan(out, &word)
	require.NoError(t, err)
	require.Equal(t, "started", word)

	servers := childrenOf(t, child.Process.Pid)
	require.Len(t, servers, 2)
	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())

	for _, pid := range servers {
		require.Eventually(t, func() bool {
			status, err := os.ReadFile("/proc/" + pid + "/status")
			return err != nil || bytes.Contains(status, []byte("(zombie)"))
		}, patience, 5*time.Millisecond)
	}
}

func childrenOf(t *testing.T, parent int) (pids []string) {
	t.Helper()
	entries, err := os.ReadDir("/proc")
	require.NoError(t, err)
	for _, entry := range entries {
		status, _ := os.ReadFile("/proc/" + entry.Name() + "/status")
		if bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", parent)) {
			pids = append(pids, entry.Name())
		}
	}
	return pids
}
