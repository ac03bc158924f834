//go:build unix

package httpsend

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunningOutOfFileDescriptorsIsTheSendersFault(t *testing.T) {
	// The limit is the whole process's, so the test needs one of its own.
	if os.Getenv("OUTHOOK_FEW_FILES") == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(child.Environ(), "OUTHOOK_FEW_FILES=1")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 64}))
	r := newRig(t, overPlainHTTP, answerNoContent)
	assert.Equal(t, 16, r.pool.maxIdle)

	for {
		f, err := os.Open(os.DevNull)
		if err != nil {
			break
		}
		t.Cleanup(func() { _ = f.Close() })
	}
	_, err := r.post(t.Context(), r.server.URL)
	require.ErrorIs(t, err, syscall.EMFILE)
	assert.True(t, IsSenderFault(err))
}
