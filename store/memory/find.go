package memory

import (
	"context"
	"slices"

	"github.com/outhook/outhook/store"
)

// FindEvents implements [store.Finder].
func (s *Store) FindEvents(ctx context.Context, q store.FindQuery) ([]store.Event, error) {
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()

	candidates := s.withRarest(q.Labels)
	if q.ID != "" {
		candidates = s.withID(q.ID)
	}
	var page []store.Event
	for _, ev := range beyond(candidates, q.After, true) {
		if len(page) >= q.Limit {
			break
		}
		if (q.AllTenants || ev.Tenant == q.Tenant) && ev.has(q.Labels) {
			e := ev.Event
			e.Payload = nil
			page = append(page, copyEvent(e))
		}
	}
	return page, nil
}

// withID returns the events of all tenants that have an id.
func (s *Store) withID(id string) (events index[*event, bySeq[*event]]) {
	for tenant := range s.tenants {
		if ev := s.names[name{tenant: tenant, id: id}]; ev != nil {
			events.add(ev)
		}
	}
	return events
}

// withRarest returns the events of all tenants that have the rarest of labels.
func (s *Store) withRarest(labels []store.Label) (events index[*event, bySeq[*event]]) {
	for i, label := range labels {
		if i == 0 || len(s.labelled[label]) < len(events) {
			events = s.labelled[label]
		}
	}
	return events
}

func (ev *event) has(labels []store.Label) bool {
	return !slices.ContainsFunc(labels, func(l store.Label) bool { return !slices.Contains(ev.labels, l) })
}

func (s *Store) addLabels(ev *event) {
	for _, label := range ev.labels {
		events := s.labelled[label]
		events.add(ev)
		s.labelled[label] = events
	}
}

func (s *Store) removeLabels(ev *event) {
	for _, label := range ev.labels {
		events := s.labelled[label]
		events.remove(ev)
		if s.labelled[label] = events; len(events) == 0 {
			delete(s.labelled, label)
		}
	}
}
