package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
)

type changeRecord struct {
	At         time.Time           `json:"at"`
	Tenant     string              `json:"tenant"`
	EndpointID string              `json:"endpoint_id,omitempty"`
	Actor      string              `json:"actor"`
	ByCustomer bool                `json:"by_customer"`
	Kind       delivery.ChangeKind `json:"kind"`
	Fields     []fieldRecord       `json:"fields"`
}

type fieldRecord struct {
	Name   string `json:"name"`
	Old    string `json:"old"`
	New    string `json:"new"`
	Secret bool   `json:"secret,omitempty"`
}

func changeRecordOf(c delivery.Change) changeRecord {
	fields := recordsOf(c.Fields, func(f delivery.FieldChange) fieldRecord { return fieldRecord(f) })
	return changeRecord{c.At, c.Tenant, c.EndpointID, c.Actor, c.ByCustomer, c.Kind, fields}
}

// side has a column of its own, so that no name can pass for staff's.
func (c changeRecord) side() string {
	if c.ByCustomer {
		return "customer"
	}
	return "application"
}

func (f fieldRecord) text() string {
	switch {
	case f.Secret && f.Old == f.New:
		return f.Name + " (secret)"
	case f.Old == "":
		return fmt.Sprintf("%s=%q", f.Name, f.New)
	}
	return fmt.Sprintf("%s=%q (was %q)", f.Name, f.New, f.Old)
}

type changesResult struct {
	Changes []changeRecord `json:"changes"`
	More    bool           `json:"more"`
}

func (r changesResult) write(p *page) {
	if len(r.Changes) == 0 {
		p.line("No changes are on record.")
		return
	}
	p.row("TIME", "TENANT", "ENDPOINT", "BY", "ACTOR", "CHANGE", "FIELDS")
	for _, c := range r.Changes {
		fields := strings.Join(recordsOf(c.Fields, fieldRecord.text), ", ")
		p.row(timeText(c.At), tenantText(c.Tenant), cmp.Or(c.EndpointID, "-"), c.side(), cmp.Or(c.Actor, "-"), string(c.Kind), fields)
	}
	writeMore(p, r.More)
}

func defineChanges(flags *flag.FlagSet) action {
	limit := intFlag(flags, "limit", 100, 1, 100_000, "list at most `N`")
	return func(ctx context.Context, session *session, args []string) error {
		s, err := session.search(ctx)
		if err != nil {
			return err
		}
		trail, err := s.trail(ctx, args)
		if err != nil {
			return err
		}
		changes, more, err := trail.first(s.progress, *limit)
		if err != nil {
			return err
		}
		return s.print(changesResult{recordsOf(changes, changeRecordOf), more})
	}
}

// trail lists the changes of the endpoint that args names, if it names one.
func (s search) trail(ctx context.Context, args []string) (listing[delivery.Change], error) {
	list, endpointID := s.d.Changes, strings.Join(args, "")
	switch {
	case s.tenant != nil:
		list = s.d.Tenant(*s.tenant).Changes
	case len(args) > 0:
		e, err := s.endpoint(ctx, endpointID)
		if err != nil {
			return nil, err
		}
		list = s.d.Tenant(e.Tenant).Changes
	}
	return func(q delivery.PageQuery) (delivery.Page[delivery.Change], error) {
		return list(ctx, delivery.ChangeQuery{EndpointID: endpointID, After: q.After, Limit: q.Limit})
	}, nil
}
