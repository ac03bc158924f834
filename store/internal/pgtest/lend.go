package pgtest

import (
	"errors"
	"path/filepath"
)

// ErrNotInstalled is what [Lend] gives on a machine without a server program.
var ErrNotInstalled = errors.New("no PostgreSQL server program was found: " + installPostgres)

// Lend starts a private cluster with fsync on, passes its URL to use, and removes it.
// It is for the program in ./lend, which serves tests that cannot import this package.
func Lend(use func(url string)) error {
	servers := installed("postgres")
	if len(servers) == 0 {
		return ErrNotInstalled
	}
	path, err := filepath.EvalSymlinks(servers[0].path)
	if err != nil {
		return err
	}
	cluster, err := newCluster(filepath.Dir(path))
	if err != nil {
		return err
	}
	use(cluster.URL())
	return cluster.remove()
}
