//go:build unix

package main

import (
	"context"
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

func usage() (u syscall.Rusage) {
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // fails only for a bad argument
	return u
}

func cpuTime() time.Duration {
	u := usage()
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func peakMegabytes() float64 {
	if runtime.GOOS == "darwin" {
		return float64(usage().Maxrss) / 1e6
	}
	return float64(usage().Maxrss) * 1024 / 1e6
}

func writeAllocations(path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(pprof.Lookup("allocs").WriteTo(f, 0), f.Close())
}

// walPerEvent is how much PostgreSQL writes to its log for each event of a drain, with
// the whole pages that follow a checkpoint.
func (t *trial) walPerEvent(ctx context.Context, s system, r *receiver) (float64, error) {
	conn, err := pgx.Connect(ctx, t.Database)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close(ctx) }()
	const position = "SELECT (pg_current_wal_insert_lsn() - '0/0')::float8"
	var before, after float64
	errBefore := conn.QueryRow(ctx, position).Scan(&before)
	_, err = t.rate(ctx, s, r)
	errAfter := conn.QueryRow(ctx, position).Scan(&after)
	return (after - before) / float64(t.Events), errors.Join(errBefore, err, errAfter)
}
