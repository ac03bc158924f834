//go:build unix

package main

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

// openPeerSQLite is as durable as Outhook's store, on one connection.
func openPeerSQLite(path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", path+"?_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=busy_timeout(5000)")
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

func openRiverOnSQLite(ctx context.Context, t *trial, r *receiver) (system, error) {
	db, err := openPeerSQLite(t.Database)
	if err != nil {
		return nil, err
	}
	return openRiver(ctx, t, r, riversqlite.New(db))
}

func openRiverOnPostgres(ctx context.Context, t *trial, r *receiver) (system, error) {
	config, err := pgxpool.ParseConfig(t.Database)
	if err != nil {
		return nil, err
	}
	config.MaxConns = 32
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	return openRiver(ctx, t, r, riverpgxv5.New(pool))
}

// webhookArgs holds the payload as text, since jsonb would rewrite its bytes.
type webhookArgs struct {
	Tenant  string `json:"tenant"`
	Payload string `json:"payload"`
}

func (webhookArgs) Kind() string { return "webhook" }

type riverSystem[Tx any] struct {
	trial   *trial
	client  *river.Client[Tx]
	started bool
}

func openRiver[Tx any](ctx context.Context, t *trial, r *receiver, driver riverdriver.Driver[Tx]) (system, error) {
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	workers, p := river.NewWorkers(), newPoster(r)
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[webhookArgs]) error {
		return p.post(ctx, job.ID, []byte(job.Args.Payload))
	}))
	client, err := river.NewClient(driver, &river.Config{
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: t.Workers}},
		FetchCooldown:     time.Millisecond,
		FetchPollInterval: time.Millisecond,
		Workers:           workers,
		Logger:            quiet,
	})
	s := &riverSystem[Tx]{trial: t, client: client}
	if err == nil && t.drains() {
		err = s.fill(ctx)
	}
	return s, err
}

func (s *riverSystem[Tx]) args(n int) webhookArgs {
	return webhookArgs{Tenant: tenant(n % s.trial.Tenants), Payload: string(s.trial.payload(n))}
}

func (s *riverSystem[Tx]) fill(ctx context.Context) error {
	jobs := make([]river.InsertManyParams, s.trial.Events)
	for n := range jobs {
		jobs[n].Args = s.args(n)
	}
	for batch := range slices.Chunk(jobs, 1000) {
		if _, err := s.client.InsertManyFast(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func (s *riverSystem[Tx]) enqueue(ctx context.Context, n int) error {
	_, err := s.client.Insert(ctx, s.args(n), nil)
	return err
}

func (s *riverSystem[Tx]) start(ctx context.Context) error {
	s.started = true
	return s.client.Start(ctx)
}

// finish stops the client, which saves its completions without waiting for its
// next batch.
func (s *riverSystem[Tx]) finish(ctx context.Context) error { return s.client.Stop(ctx) }

func (s *riverSystem[Tx]) close(ctx context.Context) error {
	if !s.started {
		return nil
	}
	left, err := s.client.JobList(ctx, river.NewJobListParams().First(1).States(
		rivertype.JobStateAvailable, rivertype.JobStateRunning, rivertype.JobStateRetryable, rivertype.JobStateDiscarded))
	if err == nil && len(left.Jobs) > 0 {
		err = errors.New("not every job is saved as completed")
	}
	return err
}
