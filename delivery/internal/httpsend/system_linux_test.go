package httpsend

import (
	"bytes"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAMachineWithoutANetworkBlamesItself(t *testing.T) {
	url := os.Getenv("OUTHOOK_OFFLINE_URL")
	if url == "" {
		// The child gets an empty network of its own, in which even loopback is down.
		var out bytes.Buffer
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(child.Environ(), "OUTHOOK_OFFLINE_URL="+newRig(t, overPlainHTTP, answerNoContent).server.URL)
		child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET}
		child.Stdout = &out
		if err := child.Start(); err != nil {
			t.Skipf("this system gives no network namespace: %v", err)
		}
		require.NoError(t, child.Wait(), "%s", &out)
		return
	}
	client, err := New(Config{AllowHTTP: true, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	require.NoError(t, err)
	_, err = client.Send(t.Context(), &Request{URL: url})
	require.ErrorIs(t, err, syscall.ENETUNREACH)
	assert.True(t, IsSenderFault(err))
}

func TestAShareIsAQuarterOfTheLimitUpTo4096(t *testing.T) {
	var original syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &original))
	t.Cleanup(func() { assert.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &original)) })
	for files, share := range map[uint64]int{3: 1, 1024: 256, 16_384: 4096, 20_000: 4096} {
		if files <= original.Max {
			require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: files, Max: original.Max}))
			assert.Equal(t, share, Share(), "of %d files", files)
		}
	}
}
