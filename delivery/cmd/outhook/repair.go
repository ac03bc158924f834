package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/staff"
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
		if err = s.acting(d.Tenant).Replay(ctx, d.ID); err != nil {
			break
		}
		r.Queued = append(r.Queued, d.ID)
		s.progress.report("queued %d of %d", len(r.Queued), len(deliveries))
	}
	return cmp.Or(s.print(r), err)
}

// endpoint finds the endpoint that a command is to change.
func (s search) endpoint(ctx context.Context, id string) (delivery.Endpoint, error) {
	return theOne(s, "endpoint", id, s.endpoints(ctx, id, ""), endpointTenant)
}

type endpointResult struct {
	Endpoint endpointRecord `json:"endpoint"`
}

func (r endpointResult) write(p *page) {
	p.line("Endpoint %s of tenant %s is %s.", r.Endpoint.ID, tenantText(r.Endpoint.Tenant), r.Endpoint.state())
}

// An endpointMethod changes one of a tenant's endpoints.
type endpointMethod func(t *delivery.Tenant, ctx context.Context, id string) error

// changing defines a command that changes the endpoint which its argument names.
func changing(method endpointMethod) func(*flag.FlagSet) action {
	return plain(func(ctx context.Context, session *session, args []string) error {
		s, err := session.search(ctx)
		if err != nil {
			return err
		}
		return s.change(ctx, args[0], method)
	})
}

func (s search) change(ctx context.Context, id string, method endpointMethod) error {
	e, err := s.endpoint(ctx, id)
	if err != nil {
		return err
	}
	t := s.acting(e.Tenant)
	if err := method(t, ctx, e.ID); err != nil {
		return withAdvice(err)
	}
	if e, err = t.Endpoint(ctx, e.ID); err != nil {
		return err
	}
	return s.print(endpointResult{endpointRecordOf(e)})
}

func withAdvice(err error) error {
	if errors.Is(err, delivery.ErrBlocked) {
		return fmt.Errorf("%w; only 'outhook unblock' ends a block", err)
	}
	return err
}

type freedResult struct {
	Tenant     string `json:"tenant"`
	EndpointID string `json:"deleted_endpoint_id"`
}

func (r freedResult) write(p *page) {
	p.line("Endpoint %s of tenant %s is deleted, and its URL is no longer blocked.", r.EndpointID, tenantText(r.Tenant))
}

func unblock(ctx context.Context, session *session, args []string) error {
	s, err := session.search(ctx)
	if err != nil {
		return err
	}
	id := strings.TrimSpace(args[0])
	if s.tenant != nil {
		deleted, err := staff.DeletedBlocks(ctx, s.d, *s.tenant)
		if err != nil {
			return err
		}
		if slices.Contains(deleted, id) {
			return s.unblockDeleted(ctx, id)
		}
	}
	return s.change(ctx, id, (*delivery.Tenant).UnblockEndpoint)
}

func (s search) unblockDeleted(ctx context.Context, id string) error {
	if err := s.acting(*s.tenant).UnblockEndpoint(ctx, id); err != nil {
		return err
	}
	return s.print(freedResult{*s.tenant, id})
}
