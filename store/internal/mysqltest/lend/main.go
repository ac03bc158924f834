// Command lend starts a private MariaDB or MySQL server, prints its URL, and removes the
// server when its input ends. It prints an empty line if neither is installed.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/outhook/outhook/store/internal/mysqltest"
)

func main() {
	err := mysqltest.Lend(func(url string) {
		fmt.Println(url)
		_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the server is no longer needed
	})
	if errors.Is(err, mysqltest.ErrNotInstalled) {
		fmt.Println()
	}
	if err != nil {
		log.Fatal(err)
	}
}
