package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"strconv"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/staff"
)

type counts struct {
	Pending   int     `json:"pending"`
	InFlight  int     `json:"in_flight"`
	Succeeded int     `json:"succeeded"`
	Dead      int     `json:"dead"`
	Cancelled int     `json:"cancelled"`
	OldestDue float64 `json:"oldest_due_seconds"`
}

func countsOf(s delivery.Stats) counts {
	return counts{s.Pending, s.InFlight, s.Succeeded, s.Dead, s.Cancelled, s.OldestDue.Seconds()}
}

func (c counts) write(p *page) {
	p.field("Pending", strconv.Itoa(c.Pending))
	if c.OldestDue > 0 {
		p.field("Longest wait", (time.Duration(c.OldestDue) * time.Second).String())
	}
	p.field("In flight", strconv.Itoa(c.InFlight))
	p.field("Succeeded", strconv.Itoa(c.Succeeded))
	p.field("Dead", strconv.Itoa(c.Dead))
	p.field("Cancelled", strconv.Itoa(c.Cancelled))
}

type statusResult struct {
	// Well reports that a node is running, and that no node or tenant is in trouble.
	Well    bool   `json:"well"`
	Summary string `json:"summary"`
	troubleList
	Nodes      []nodeRecord `json:"nodes"`
	Deliveries counts       `json:"deliveries"`
	Failing    int          `json:"failing_endpoints"`
	Disabled   int          `json:"disabled_endpoints"`
	Suspended  bool         `json:"suspended,omitempty"`
}

func (r statusResult) write(p *page) {
	p.line("%s", r.Summary)
	r.troubleList.write(p)
	writeNodes(p, r.Nodes)
	p.gap()
	r.Deliveries.write(p)
	p.field("Failing endpoints", strconv.Itoa(r.Failing))
	p.field("Disabled endpoints", strconv.Itoa(r.Disabled))
}

func defineStatus(flags *flag.FlagSet) action {
	limit := intFlag(flags, "limit", 25, 1, pageSize, "list at most `N` tenants")
	return func(ctx context.Context, session *session, _ []string) error {
		s, err := session.search(ctx)
		if err != nil {
			return err
		}
		nodes, errNodes := s.d.Nodes(ctx)
		troubles, errTroubles := s.d.Troubles(ctx, delivery.TroubleQuery{Tenant: s.tenant, Limit: *limit})
		if err := cmp.Or(errNodes, errTroubles); err != nil {
			return err
		}
		verdict := staff.Judge(nodes, troubles)
		r := statusResult{
			Well: verdict.AllWell, Summary: verdict.Headline + " " + verdict.Detail,
			troubleList: troubleListOf(troubles), Nodes: recordsOf(nodes, nodeRecordOf),
		}
		if s.tenant != nil {
			r.Summary += fmt.Sprintf(" Only the tenant %q was looked at.", *s.tenant)
		}
		if err := s.count(ctx, &r); err != nil {
			return err
		}
		return s.print(r)
	}
}

// count fills in the numbers of deliveries and endpoints.
func (s search) count(ctx context.Context, r *statusResult) error {
	count := s.d.Stats
	if s.tenant != nil {
		tenant := s.d.Tenant(*s.tenant)
		suspended, err := tenant.Suspended(ctx)
		if err != nil {
			return err
		}
		count, r.Suspended = tenant.Stats, suspended
	}
	stats, err := count(ctx)
	if err != nil {
		return err
	}
	r.Deliveries = countsOf(stats)
	return s.failingEndpoints(ctx).each(s.progress, func(e delivery.Endpoint) bool {
		if e.Active {
			r.Failing++
		} else {
			r.Disabled++
		}
		return true
	})
}

type failingResult struct {
	Endpoints []endpointRecord `json:"endpoints"`
	More      bool             `json:"more"`
}

func (r failingResult) write(p *page) {
	if len(r.Endpoints) == 0 {
		p.line("No endpoint is failing or disabled.")
		return
	}
	writeEndpoints(p, r.Endpoints)
	writeMore(p, r.More)
}

func writeMore(p *page, more bool) {
	if more {
		p.heading("There are more; raise --limit to see them.")
	}
}

func defineFailing(flags *flag.FlagSet) action {
	limit := limitFlag(flags)
	return func(ctx context.Context, session *session, _ []string) error {
		s, err := session.search(ctx)
		if err != nil {
			return err
		}
		endpoints, more, err := s.failingEndpoints(ctx).first(s.progress, *limit)
		if err != nil {
			return err
		}
		return s.print(failingResult{recordsOf(endpoints, endpointRecordOf), more})
	}
}
