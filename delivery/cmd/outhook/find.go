package main

import (
	"context"
	"flag"
	"strings"

	"github.com/outhook/outhook/delivery"
)

type findQuery struct {
	labels     map[string]string
	id, origin string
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
	field := &q.id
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

func defineFind(flags *flag.FlagSet) action {
	q, limit := findQuery{labels: map[string]string{}}, limitFlag(flags)
	flags.Func("label", "find events with the label `NAME=VALUE`; it can be repeated", q.addLabel)
	flags.StringVar(&q.id, "id", "", "find what has this `ID`")
	flags.StringVar(&q.origin, "origin", "", "find endpoints at this origin, or at this `HOST` and its subdomains")
	return func(ctx context.Context, session *session, terms []string) error {
		for _, term := range terms {
			if err := q.addTerm(term); err != nil {
				return err
			}
		}
		q.id, q.origin = strings.TrimSpace(q.id), strings.TrimSpace(q.origin)
		switch {
		case q.id == "" && q.origin == "" && len(q.labels) == 0:
			return misuse("give a label, an id or a URL to search for")
		case q.origin != "" && len(q.labels) > 0:
			return misuse("events have labels and endpoints have origins; search for one or the other")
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

func (s search) find(ctx context.Context, q findQuery, limit int) (findResult, error) {
	var (
		events     []delivery.StoredEvent
		deliveries []delivery.Delivery
		endpoints  []delivery.Endpoint

		moreEvents, moreDeliveries, moreEndpoints bool
		err                                       error
	)
	if q.origin == "" {
		events, moreEvents, err = s.events(ctx, q.id, q.labels).first(s.progress, limit)
	}
	if err == nil && len(q.labels) == 0 {
		endpoints, moreEndpoints, err = s.endpoints(ctx, q.id, q.origin).first(s.progress, limit)
	}
	if err == nil && len(q.labels) == 0 && q.origin == "" {
		deliveries, moreDeliveries, err = s.deliveries(ctx, q.id).first(s.progress, limit)
	}
	return findResult{
		Events: recordsOf(events, eventRecordOf), Deliveries: recordsOf(deliveries, deliveryRecordOf), Endpoints: recordsOf(endpoints, endpointRecordOf),
		More: moreEvents || moreDeliveries || moreEndpoints,
	}, err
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
