package mysqltest

import (
	"crypto/rand"
	"errors"
	"os/exec"
)

// ErrNotInstalled is what [Lend] gives on a machine without a server program.
var ErrNotInstalled = errors.New("no MariaDB or MySQL server program was found")

// Lend starts a private server, passes its URL to use, and removes it. It is for
// the program in ./lend, which serves tests that cannot import this package.
func Lend(use func(url string)) error {
	for _, name := range []string{variable(programVariable), "mariadbd", "/usr/sbin/mariadbd", "mysqld", "/usr/sbin/mysqld"} {
		program, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		server, err := newServer(program, rand.Text())
		if err != nil {
			return err
		}
		use(server.URL())
		return server.remove()
	}
	return ErrNotInstalled
}
