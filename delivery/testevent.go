package delivery

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/eventtype"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// testHeader marks the requests of SendTest.
const testHeader = "Webhook-Test"

// TestRequest describes a test event.
type TestRequest struct {
	EndpointID string
	// Type defaults to "webhook.test", which every catalogue allows.
	Type string
	// Data defaults to the type's [EventType.Example], or else to {"test":true}.
	Data any
}

// SendTest sends one request to an endpoint now, and returns the receiver's
// answer: a failure is in the Attempt, not the error. Nothing is stored or
// counted, but a success ends the pause before a failing endpoint's next probe.
//
// The request has the header "webhook-test: true". It ignores the endpoint's pause,
// disabling, cap, rate and subscription. SendTest gives [ErrDisabled] for a suspended
// tenant, and a customer [ErrBlocked] for a blocked endpoint.
func (t *Tenant) SendTest(ctx context.Context, r TestRequest) (Attempt, error) {
	if r.Type = cmp.Or(strings.TrimSpace(r.Type), eventtype.Test); r.Data == nil {
		r.Data = t.d.catalog.example(r.Type)
	}
	event, _, err := t.d.prepare(&Event{Tenant: t.id, Type: r.Type, Data: r.Data})
	if err != nil {
		return Attempt{}, err
	}
	job, c, err := t.unqueuedJob(ctx, r.EndpointID, &event)
	if err != nil {
		return Attempt{}, err
	}
	s := t.d.newSending(job, c.Timeout)
	s.test = true
	result := s.run(ctx)
	if result.Blame == queue.Interrupted {
		return Attempt{}, ctx.Err()
	}
	if result.Error == "" && !job.Endpoint.State.ProbeAt.IsZero() {
		t.probeNow(ctx, job.EndpointID)
	}
	return attemptFor(job, &result), nil
}

// probeNow ends the pause before the next probe. If that fails, the pause runs its
// course, which is no reason to keep a test's answer from the caller.
func (t *Tenant) probeNow(ctx context.Context, id string) {
	_, err := t.d.endpoints.Edit(ctx, []store.Key{t.key(id)}, func(e *endpoint.Edit) error {
		e.Record.State.ProbeAt = time.Time{}
		return nil
	})
	if err != nil {
		t.d.cfg.Logger.WarnContext(ctx, "outhook: ending the pause between probes failed", "tenant", t.id, "endpoint", id, "error", err)
	}
}
