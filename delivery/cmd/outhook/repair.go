package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"

	"github.com/outhook/outhook/delivery"
)

type replayResult struct {
	Queued []string `json:"queued"`
}

func (r replayResult) write(p *page) {
	for _, id := range r.Queued {
		p.line("Queued %s again.", id)
	}
}

// replay finds every delivery first, so that a mistyped id changes nothing.
func replay(ctx context.Context, session *session, ids []string) error {
	s, err := session.search(ctx)
	if err != nil {
		return err
	}
	var deliveries []delivery.Delivery
	for _, id := range ids {
		d, err := theOne(s, "delivery", id, s.deliveries(ctx, id), deliveryTenant)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(deliveries, func(found delivery.Delivery) bool { return found.ID == d.ID }) {
			deliveries = append(deliveries, d)
		}
	}
	r := replayResult{Queued: []string{}}
	for _, d := range deliveries {
		if err = s.d.Tenant(d.Tenant).Replay(ctx, d.ID); err != nil {
			break
		}
		r.Queued = append(r.Queued, d.ID)
		s.progress.report("queued %d of %d", len(r.Queued), len(deliveries))
	}
	return cmp.Or(s.print(r), err)
}

// endpoint opens the store and finds the endpoint that a command is to change.
func (s *session) endpoint(ctx context.Context, id string) (*delivery.Tenant, delivery.Endpoint, error) {
	found, err := s.search(ctx)
	if err != nil {
		return nil, delivery.Endpoint{}, err
	}
	e, err := theOne(found, "endpoint", id, found.endpoints(ctx, id, ""), endpointTenant)
	return found.d.Tenant(e.Tenant), e, err
}

type recoverResult struct {
	Endpoint endpointRecord `json:"endpoint"`
	Queued   int            `json:"queued"`
	DryRun   bool           `json:"dry_run"`
}

func (r recoverResult) write(p *page) {
	verb := "Queued"
	if r.DryRun {
		verb = "Would queue"
	}
	p.line("%s %s again.", verb, counted(r.Queued, "dead delivery", "dead deliveries"))
	endpointResult{r.Endpoint}.write(p)
}

func defineRecover(flags *flag.FlagSet) action {
	var req delivery.RecoverRequest
	timeFlag(flags, &req.FailedSince, "failed-since", "only those that died since this `TIME`")
	timeFlag(flags, &req.Since, "since", "only those that were enqueued since this `TIME`")
	enable := flags.Bool("enable", false, "enable the endpoint first, even if the application blocked it")
	dryRun := flags.Bool("dry-run", false, "count them, and change nothing")
	return func(ctx context.Context, s *session, args []string) error {
		t, e, err := s.endpoint(ctx, args[0])
		if err != nil {
			return err
		}
		req.EndpointID = e.ID
		total, err := t.CountRecoverable(ctx, req)
		switch {
		case err != nil:
			return err
		case *dryRun:
			return s.print(recoverResult{endpointRecordOf(e), total, true})
		case *enable:
			if e, err = t.UpdateEndpoint(ctx, e.ID, delivery.EndpointUpdate{Active: new(true)}); err != nil {
				return err
			}
		}
		req.Progress = func(r delivery.RecoverResult) { s.progress.report("queued %d of %d", r.Queued, max(total, r.Queued)) }
		recovered, err := t.Recover(ctx, req)
		switch {
		case errors.Is(err, delivery.ErrDisabled) && !e.Active:
			return fmt.Errorf("%w; once its receiver works, add --enable", err)
		case err != nil:
			return fmt.Errorf("after queueing %d: %w", recovered.Queued, err)
		}
		return s.print(recoverResult{endpointRecordOf(e), recovered.Queued, false})
	}
}

type endpointResult struct {
	Endpoint endpointRecord `json:"endpoint"`
}

func (r endpointResult) write(p *page) {
	p.line("Endpoint %s of tenant %s is %s.", r.Endpoint.ID, tenantText(r.Endpoint.Tenant), r.Endpoint.state())
}

func pause(ctx context.Context, s *session, args []string) error {
	return setPaused(ctx, s, args[0], true)
}

func resume(ctx context.Context, s *session, args []string) error {
	return setPaused(ctx, s, args[0], false)
}

func setPaused(ctx context.Context, s *session, id string, paused bool) error {
	t, e, err := s.endpoint(ctx, id)
	if err != nil {
		return err
	}
	if e, err = t.UpdateEndpoint(ctx, e.ID, delivery.EndpointUpdate{Paused: &paused}); err != nil {
		return err
	}
	return s.print(endpointResult{endpointRecordOf(e)})
}
