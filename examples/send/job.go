package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/sqlite"
)

const batchSize = 500

// job is one input on its way to one URL. It has an endpoint of its own, which
// counts its progress.
type job struct {
	options
	id      string
	records []record
	// lines are the records' line numbers, by event id.
	lines map[string]int
	// stored has the ids of the events that need no enqueueing, and elsewhere counts
	// those that another input delivered.
	stored    map[string]bool
	elsewhere int

	dispatcher *delivery.Dispatcher
	tenant     *delivery.Tenant
	out        *log.Logger
}

// jobID depends on every record, so that a job sends only what its own input has.
func jobID(o options, records []record) string {
	sum := sha256.New()
	sum.Write(fmt.Appendf(nil, "%q %q", o.url, o.eventType))
	for _, r := range records {
		sum.Write([]byte{'\n'})
		sum.Write(r.data)
	}
	return fmt.Sprintf("job_%x", sum.Sum(nil)[:16])
}

func send(ctx context.Context, o options, records []record, out *log.Logger) (err error) {
	if err := os.MkdirAll(filepath.Dir(o.db), 0o700); err != nil {
		return err
	}
	st, err := sqlite.Open(ctx, o.db, sqlite.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	d, err := delivery.New(st, o.config(out.Writer()))
	if err != nil {
		return err
	}
	j := &job{options: o, id: jobID(o, records), records: records, dispatcher: d, tenant: d.Tenant("send"), out: out}
	if err := j.prepare(ctx); err != nil {
		return explain(err)
	}

	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- d.Run(running) }()
	defer func() {
		stop()
		err = errors.Join(err, <-stopped)
	}()
	if err := j.enqueue(ctx); err != nil {
		return explain(err)
	}
	return j.wait(ctx)
}

// prepare makes this job the only one that is sent, and gives the records that
// died in an earlier run another chance.
func (j *job) prepare(ctx context.Context) error {
	// The secret comes after, since a later run may bring another.
	if _, err := j.tenant.CreateEndpoint(ctx, delivery.EndpointSpec{ID: j.id, URL: j.url}); err != nil {
		return err
	}
	update := delivery.EndpointUpdate{Active: new(true), Paused: new(false)}
	if j.secret != "" {
		update.Secret = &j.secret
	}
	endpoint, err := j.tenant.UpdateEndpoint(ctx, j.id, update)
	if err != nil {
		return err
	}
	jobs, err := j.pauseOthers(ctx)
	if err != nil {
		return err
	}
	if err := j.recall(ctx, jobs, endpoint.URL); err != nil {
		return err
	}
	before, err := j.tenant.EndpointStats(ctx, j.id)
	if err != nil {
		return err
	}
	before.Succeeded += j.elsewhere

	switch {
	case before == delivery.Stats{}:
		j.out.Printf("sending a new input; progress is kept in %s", j.db)
	case before.Succeeded == len(j.records):
		j.out.Printf("%s shows that this input was delivered before; to send it again, name a new -db", j.db)
		return nil
	default:
		j.out.Printf("resuming from %s: %d delivered before, %d dead to try again", j.db, before.Succeeded, before.Dead)
	}
	if endpoint.Secret == "" {
		j.out.Print("the requests are unsigned; set WEBHOOK_SECRET to sign them")
	}
	_, err = j.tenant.Recover(ctx, delivery.RecoverRequest{EndpointID: j.id})
	return err
}

// pauseOthers keeps the rest of an abandoned job from going out with this one. It
// returns the endpoints of all jobs.
func (j *job) pauseOthers(ctx context.Context) (jobs []delivery.Endpoint, err error) {
	for q := (delivery.PageQuery{}); ; {
		page, err := j.tenant.Endpoints(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, e := range page.Items {
			if e.ID != j.id && !e.Paused {
				if err := j.tenant.PauseEndpoint(ctx, e.ID); err != nil {
					return nil, err
				}
			}
		}
		jobs, q.After = append(jobs, page.Items...), page.Next
		if !page.More {
			return jobs, nil
		}
	}
}

// enqueue stores the records that no earlier run has stored.
func (j *job) enqueue(ctx context.Context) error {
	progress, offered := time.Tick(progressEvery), 0
	for batch := range slices.Chunk(j.records, batchSize) {
		var events []delivery.Event
		var lines []int
		for i, r := range batch {
			if !j.stored[r.eventID] {
				events, lines = append(events, j.event(r, offered+i)), append(lines, r.line)
			}
		}
		receipts, err := j.dispatcher.EnqueueBatch(ctx, events)
		if err != nil {
			return err
		}
		for i, receipt := range receipts {
			j.lines[receipt.EventID] = lines[i]
		}
		offered += len(batch)
		if ticked(progress) {
			j.out.Printf("enqueued %d of %d", offered, len(j.records))
		}
	}
	return nil
}

func (j *job) event(r record, place int) delivery.Event {
	e := delivery.Event{
		Tenant: j.tenant.ID(), EndpointID: j.id, ID: r.eventID, Type: j.eventType, Data: r.data,
		IdempotencyKey: fmt.Sprint(j.id, ":", place),
	}
	if j.ordered {
		e.OrderingKey = j.id
	}
	return e
}
