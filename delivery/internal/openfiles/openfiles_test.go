//go:build linux

package openfiles

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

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
