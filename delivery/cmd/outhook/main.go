// Outhook inspects and repairs an Outhook store from a shell, reports its usage, moves it to
// another database, prints the schema's SQL, and receives webhooks for local testing.
//
// It never delivers or prunes, and only move creates tables. Run "outhook help" for its
// commands.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// The exit statuses, besides 0.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// A shell is what a process is started with.
type shell struct {
	args           []string
	getenv         func(name string) string
	stdout, stderr io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(shell{args: os.Args[1:], getenv: os.Getenv, stdout: os.Stdout, stderr: os.Stderr}.run(ctx))
}

// run runs one command and returns the exit status.
func (sh shell) run(ctx context.Context) int {
	s := &session{shell: sh, progress: newProgress(sh.stderr)}
	call, err := parse(sh.args, &s.options)
	if err == nil {
		err = call.run(ctx, s, call.args)
		err = errors.Join(err, s.close())
	}
	s.progress.clear()
	if errors.Is(err, flag.ErrHelp) {
		_, err = io.WriteString(sh.stdout, call.help())
	}
	if err == nil {
		return 0
	}

	inputs := append([]string{sh.getenv(storeVariable), sh.getenv(toVariable)}, sh.args...)
	oneLine := strings.Join(strings.Fields(withoutSecrets(err.Error(), inputs)), " ")
	status, message := exitFailure, printable(strings.TrimPrefix(oneLine, call.name+": ")) // the title has the name
	if _, misuse := errors.AsType[usageError](err); misuse {
		status, message = exitUsage, fmt.Sprintf("%s\nRun '%s --help' for usage.", message, call.title())
	} else if ctx.Err() != nil {
		status, message = exitInterrupted, "interrupted; what was done is kept, and the command can be run again"
	}
	_, _ = fmt.Fprintf(sh.stderr, "%s: %s\n", call.title(), message) // there is nowhere else to report to
	return status
}

// A usageError is a fault in the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

func misuse(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }
