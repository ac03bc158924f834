package main

import (
	"context"
	"flag"
	"strconv"
	"time"

	"github.com/outhook/outhook/delivery"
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
	Deliveries counts `json:"deliveries"`
	Failing    int    `json:"failing_endpoints"`
	Disabled   int    `json:"disabled_endpoints"`
	Suspended  bool   `json:"suspended,omitempty"`
}

func (r statusResult) write(p *page) {
	r.Deliveries.write(p)
	p.field("Failing endpoints", strconv.Itoa(r.Failing))
	p.field("Disabled endpoints", strconv.Itoa(r.Disabled))
	if r.Suspended {
		p.heading("The tenant is suspended.")
	}
}

func status(ctx context.Context, session *session, _ []string) error {
	s, err := session.search(ctx)
	if err != nil {
		return err
	}
	var r statusResult
	count := s.d.Stats
	if s.tenant != nil {
		tenant := s.d.Tenant(*s.tenant)
		if r.Suspended, err = tenant.Suspended(ctx); err != nil {
			return err
		}
		count = tenant.Stats
	}
	stats, err := count(ctx)
	if err != nil {
		return err
	}
	r.Deliveries = countsOf(stats)
	err = s.failingEndpoints(ctx).each(s.progress, func(e delivery.Endpoint) bool {
		if e.Active {
			r.Failing++
		} else {
			r.Disabled++
		}
		return true
	})
	if err != nil {
		return err
	}
	return s.print(r)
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
