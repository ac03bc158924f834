//go:build unix

package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"maragu.dev/goqite"
	"maragu.dev/goqite/jobs"
)

type goqiteSystem struct {
	trial   *trial
	db      *sql.DB
	queue   *goqite.Queue
	runner  *jobs.Runner
	stop    context.CancelFunc
	running sync.WaitGroup
}

func openGoqite(ctx context.Context, t *trial, r *receiver) (system, error) {
	// The module ships its schema as a file, for its users to run.
	dir, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "maragu.dev/goqite").Output()
	if err != nil {
		return nil, fmt.Errorf("finding goqite's schema (run the benchmark from its own directory): %w", err)
	}
	schema, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema_sqlite.sql"))
	if err != nil {
		return nil, err
	}
	db, err := openPeerSQLite(t.Database)
	if err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, string(schema)); err != nil {
		return nil, err
	}
	s := &goqiteSystem{trial: t, db: db, queue: goqite.New(goqite.NewOpts{DB: db, Name: "webhooks"}), stop: func() {}}
	s.runner = jobs.NewRunner(jobs.NewRunnerOpts{Queue: s.queue, Limit: t.Workers, PollInterval: time.Millisecond})
	p := newPoster(r)
	s.runner.Register("webhook", func(ctx context.Context, body []byte) error { return p.post(ctx, 1, body) })
	return s, nil
}

func (s *goqiteSystem) enqueue(ctx context.Context, n int) error {
	_, err := jobs.Create(ctx, s.queue, "webhook", goqite.Message{Body: s.trial.payload(n)})
	return err
}

func (s *goqiteSystem) start(ctx context.Context) error {
	ctx, s.stop = context.WithCancel(ctx)
	s.running.Go(func() { s.runner.Start(ctx) })
	return nil
}

// finish waits for the table to empty, as goqite deletes a finished job.
func (s *goqiteSystem) finish(ctx context.Context) error {
	for {
		var left bool
		if err := s.db.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM goqite)").Scan(&left); err != nil || !left {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

func (s *goqiteSystem) close(context.Context) error {
	s.stop()
	s.running.Wait()
	return s.db.Close()
}
