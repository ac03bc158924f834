package formats_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// releaseOfFormat2 is a commit.
	releaseOfFormat2 = "093612b"
	repository       = "../../.."
)

// buildReleased builds testdata/released against the source of an earlier release.
func buildReleased(t *testing.T) (program string) {
	if os.Getenv("OUTHOOK_TEST_RELEASED") == "" {
		t.Skip("set OUTHOOK_TEST_RELEASED=1 to build an earlier release, which needs git, tar and commit " + releaseOfFormat2)
	}
	dir := t.TempDir()
	run := func(in string, command ...string) {
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir = in
		cmd.Env = append(os.Environ(), "GOWORK=off")
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	run(repository, "git", "archive", "-o", filepath.Join(dir, "source.tar"), releaseOfFormat2, "delivery", "retrypolicy", "signing", "store", "go.mod", "go.sum")
	run(dir, "tar", "xf", "source.tar")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), read(t, "released/main.go"), 0o600))
	run(dir, "go", "build", "-buildvcs=false", "-o", "released.exe", ".")
	return filepath.Join(dir, "released.exe")
}

// releasedNode is a running testdata/released.
type releasedNode struct {
	calls   io.Writer
	answers *bufio.Scanner
}

// startReleased also returns the outcome of opening the store.
func startReleased(t *testing.T, program string, db database) (releasedNode, string) {
	cmd := exec.Command(program, string(db))
	cmd.Stderr = t.Output()
	calls := must(cmd.StdinPipe())
	n := releasedNode{calls, bufio.NewScanner(must(cmd.StdoutPipe()))}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, calls.Close())
		assert.NoError(t, cmd.Wait())
	})
	n.answers.Scan()
	return n, n.answers.Text()
}

func (n releasedNode) call(line string) string {
	must(fmt.Fprintln(n.calls, line))
	n.answers.Scan()
	return n.answers.Text()
}

func TestAnEarlierReleaseFailsOnAnUpgradedStoreAndAllThatItAcceptedIsThere(t *testing.T) {
	program := buildReleased(t)
	onEach(t, kinds, func(t *testing.T, kind string) {
		db := newDatabase(t, kind)
		old, opened := startReleased(t, program, db)
		require.Equal(t, "ok", opened)
		for _, call := range []string{"subscribe shop", "enqueue first", "deliver"} {
			require.Equal(t, "ok", old.call(call), call)
		}

		// The node enqueues until the upgrade stops it.
		accepted := []string{"first"}
		refusal := make(chan string)
		go func() {
			for {
				id := fmt.Sprint("event-", len(accepted))
				if answer := old.call("enqueue " + id); answer != "ok" {
					refusal <- answer
					return
				}
				accepted = append(accepted, id)
			}
		}()
		s := db.mustOpen(t)
		const missing = `no such (table|column)|does not exist|doesn't exist|Unknown column`
		assert.Regexp(t, missing, <-refusal)
		upgraded := contentsOf(t, s)
		var queued []string
		for _, d := range upgraded.Deliveries {
			queued = append(queued, d.EventID)
		}
		assert.Equal(t, accepted, queued)
		t.Log(len(accepted), "events were accepted")

		for _, call := range []string{"subscribe other", "enqueue late", "deliver", "suspend", "pause shop", "prune", "erase", "settings late"} {
			assert.Regexp(t, missing, old.call(call), call)
		}
		_, opened = startReleased(t, program, db)
		assert.Contains(t, opened, "needs a release that knows version")
		assert.Equal(t, upgraded, contentsOf(t, s))
	})
}
