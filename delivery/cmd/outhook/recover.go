package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/staff"
)

func defineRecover(flags *flag.FlagSet) action {
	var r staff.Recovery
	timeFlag(flags, &r.FailedSince, "failed-since", "only those that died since this `TIME`")
	timeFlag(flags, &r.Since, "since", "only those that were enqueued since this `TIME`")
	flags.BoolVar(&r.Enable, "enable", false, "enable the endpoint first, or with --all those that failures disabled since that time; it ends no block")
	all := flags.Bool("all", false, "every endpoint; it only counts, unless you add --yes")
	yes := flags.Bool("yes", false, "go ahead with --all")
	dryRun := flags.Bool("dry-run", false, "count them, and change nothing")
	return func(ctx context.Context, session *session, args []string) error {
		if *all == (len(args) > 0) {
			return misuse("give either the argument ENDPOINT or --all")
		}
		s, err := session.search(ctx)
		if err != nil {
			return err
		}
		if *all {
			return s.recoverAll(ctx, r, *dryRun || !*yes)
		}
		return s.recoverOne(ctx, args[0], r, *dryRun)
	}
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

func (s search) recoverOne(ctx context.Context, id string, r staff.Recovery, dryRun bool) error {
	e, err := s.endpoint(ctx, id)
	if err != nil {
		return err
	}
	t, req := s.acting(e.Tenant), delivery.RecoverRequest{EndpointID: e.ID, Since: r.Since, FailedSince: r.FailedSince}
	total, errCount := t.CountRecoverable(ctx, req)
	suspended, errSuspended := t.Suspended(ctx)
	switch err := cmp.Or(errCount, errSuspended); {
	case err != nil:
		return err
	case dryRun:
		return s.print(recoverResult{endpointRecordOf(e), total, true})
	case suspended:
		return fmt.Errorf("the tenant %q is suspended, so nothing can be sent", e.Tenant)
	case e.Blocked:
		return withAdvice(fmt.Errorf("endpoint %q is %w: %s", e.ID, delivery.ErrBlocked, e.DisabledReason))
	case r.Enable:
		if err := t.EnableEndpoint(ctx, e.ID); err != nil {
			return withAdvice(err)
		}
	}
	req.Progress = func(r delivery.RecoverResult) { s.progress.report("queued %d of %d", r.Queued, max(total, r.Queued)) }
	recovered, err := t.Recover(ctx, req)
	switch {
	case errors.Is(err, delivery.ErrDisabled) && !e.Active && !r.Enable:
		return fmt.Errorf("%w; once its receiver works, add --enable", err)
	case err != nil:
		return fmt.Errorf("after queueing %d: %w", recovered.Queued, err)
	}
	if e, err = t.Endpoint(ctx, e.ID); err != nil {
		return err
	}
	return s.print(recoverResult{endpointRecordOf(e), recovered.Queued, false})
}

type recoverAllResult struct {
	staff.Outcome
	DryRun bool `json:"dry_run"`
}

func (r recoverAllResult) write(p *page) {
	queued, enabled := "Queued", "Enabled"
	if r.DryRun {
		queued, enabled = "Would queue", "Would enable"
	}
	p.line("%s %s again.", queued, r.Queued)
	if r.Enabled.Endpoints > 0 {
		p.line("%s %s of those first.", enabled, counted(r.Enabled.Endpoints, "endpoint", "endpoints"))
	}
	if r.NotEnabled.Endpoints > 0 {
		p.line("Left out, unless you add --enable: %s that failures have disabled.", r.NotEnabled)
	}
	if r.Closed.Endpoints > 0 {
		p.line("Left out: %s (%s).", r.Closed, staff.WhyClosed)
	}
	if r.DryRun && r.Queued.Deliveries > 0 {
		p.line("Nothing was changed. To go ahead, add --yes.")
	}
}

func (s search) recoverAll(ctx context.Context, r staff.Recovery, dryRun bool) error {
	r.Tenant, r.Progress = s.tenant, func(text string) { s.progress.report("%s", text) }
	if dryRun {
		outcome, err := r.Count(ctx, s.d)
		if err != nil {
			return err
		}
		return s.print(recoverAllResult{outcome, true})
	}
	outcome, err := r.Run(ctx, s.d, s.acting)
	if err != nil {
		return fmt.Errorf("after queueing %s: %w", outcome.Queued, err)
	}
	return s.print(recoverAllResult{outcome, false})
}
