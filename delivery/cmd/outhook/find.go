package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
)

type findQuery struct {
	labels          map[string]string
	id, key, origin string
	// word is an id or an idempotency key.
	word string
}

func (q *findQuery) addLabel(pair string) error {
	name, value, ok := strings.Cut(pair, "=")
	name = strings.TrimSpace(name)
	if _, repeated := q.labels[name]; !ok || repeated {
		return usageError("give each label once, as NAME=VALUE")
	}
	q.labels[name] = value
	return nil
}

// addTerm tells from an argument's form what it is. The flags are for the rest.
func (q *findQuery) addTerm(term string) error {
	field := &q.word
	switch name, _, isPair := strings.Cut(term, "="); {
	case strings.Contains(name, "://"):
		field = &q.origin
	case isPair:
		return q.addLabel(term)
	}
	if *field != "" {
		return misuse("give one id or one URL")
	}
	*field = term
	return nil
}

func (q *findQuery) onlyEvents() bool { return len(q.labels) > 0 || q.key != "" }

func defineFind(flags *flag.FlagSet) action {
	q, limit := findQuery{labels: map[string]string{}}, limitFlag(flags)
	flags.Func("label", "find events with the label `NAME=VALUE`; it can be repeated", q.addLabel)
	flags.StringVar(&q.id, "id", "", "find what has this `ID`")
	flags.StringVar(&q.key, "key", "", "find events with this idempotency `KEY`")
	flags.StringVar(&q.origin, "origin", "", "find endpoints at this origin, or at this `HOST` and its subdomains")
	return func(ctx context.Context, session *session, terms []string) error {
		for _, term := range terms {
			if err := q.addTerm(term); err != nil {
				return err
			}
		}
		q.id, q.origin = strings.TrimSpace(q.id), strings.TrimSpace(q.origin)
		switch {
		case q.word != "" && q.id != "":
			return misuse("give one id or one URL")
		case strings.TrimSpace(q.word) == "" && q.id == "" && q.origin == "" && !q.onlyEvents():
			return misuse("give a label, an id, a key or a URL to search for")
		case q.origin != "" && q.onlyEvents():
			return misuse("events have labels and keys, and endpoints have origins; search for one or the other")
		}
		s, err := session.search(ctx)
		if err != nil {
			return err
		}
		r, err := s.find(ctx, q, *limit)
		if err != nil {
			return err
		}
		return s.print(r)
	}
}

type findResult struct {
	Events     []eventRecord    `json:"events"`
	Deliveries []deliveryRecord `json:"deliveries"`
	Endpoints  []endpointRecord `json:"endpoints"`
	More       bool             `json:"more"`
}

// find takes a word for an id and for an idempotency key, since either may look like anything.
func (s search) find(ctx context.Context, q findQuery, limit int) (findResult, error) {
	q.id = cmp.Or(q.id, strings.TrimSpace(q.word))
	r := findResult{Events: []eventRecord{}, Deliveries: []deliveryRecord{}, Endpoints: []endpointRecord{}}
	err := s.findRecords(ctx, q, limit, &r)
	if q.word == "" || q.key != "" || q.origin != "" {
		return r, err
	}
	if bad, ok := errors.AsType[*delivery.InputError](err); err != nil && (!ok || bad.Field != "ID") {
		return r, err
	}
	err = s.findEvents(ctx, delivery.EventQuery{IdempotencyKey: q.id, Labels: q.labels}, limit, &r)
	return r, err
}

func (s search) findRecords(ctx context.Context, q findQuery, limit int, r *findResult) error {
	if q.origin == "" {
		err := s.findEvents(ctx, delivery.EventQuery{ID: q.id, IdempotencyKey: q.key, Labels: q.labels}, limit, r)
		if err != nil || q.onlyEvents() {
			return err
		}
	}
	endpoints, more, err := s.endpoints(ctx, q.id, q.origin).first(s.progress, limit)
	r.Endpoints, r.More = recordsOf(endpoints, endpointRecordOf), r.More || more
	if err != nil || q.origin != "" {
		return err
	}
	deliveries, more, err := s.deliveries(ctx, q.id).first(s.progress, limit)
	r.Deliveries, r.More = recordsOf(deliveries, deliveryRecordOf), r.More || more
	return err
}

// findEvents adds the events that r lacks, each with how it ended.
func (s search) findEvents(ctx context.Context, q delivery.EventQuery, limit int, r *findResult) error {
	earlier := r.Events
	events, more, err := s.events(ctx, q).only(func(e delivery.StoredEvent) bool {
		return !slices.ContainsFunc(earlier, func(found eventRecord) bool { return found.Tenant == e.Tenant && found.ID == e.ID })
	}).first(s.progress, limit-len(earlier))
	if err != nil {
		return err
	}
	r.More = r.More || more
	for i, e := range events {
		s.progress.report("reading deliveries: event %d of %d", i+1, len(events))
		outcome, err := s.outcome(ctx, e)
		if err != nil {
			return err
		}
		r.Events = append(r.Events, eventRecordOf(e, outcome))
	}
	return nil
}

// outcome counts an event's deliveries by status.
func (s search) outcome(ctx context.Context, e delivery.StoredEvent) (map[delivery.Status]int, error) {
	outcome := map[delivery.Status]int{}
	return outcome, listing[delivery.Delivery](func(q delivery.PageQuery) (delivery.Page[delivery.Delivery], error) {
		return s.d.Tenant(e.Tenant).Deliveries(ctx, delivery.DeliveryQuery{EventID: e.ID, After: q.After, Limit: q.Limit})
	}).each(s.progress, func(d delivery.Delivery) bool {
		outcome[d.Status]++
		return true
	})
}

func (r findResult) write(p *page) {
	if len(r.Events)+len(r.Deliveries)+len(r.Endpoints) == 0 {
		p.line("Nothing was found.")
	}
	if len(r.Events) > 0 {
		writeEvents(p, r.Events)
	}
	if len(r.Deliveries) > 0 {
		p.gap()
		writeDeliveries(p, r.Deliveries)
	}
	if len(r.Endpoints) > 0 {
		p.gap()
		writeEndpoints(p, r.Endpoints)
	}
	writeMore(p, r.More)
}
