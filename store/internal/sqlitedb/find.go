package sqlitedb

import (
	"context"
	"fmt"
	"math"

	"github.com/outhook/outhook/store"
)

// FindEvents implements [store.Finder].
func (s *Store) FindEvents(ctx context.Context, fq store.FindQuery) ([]store.Event, error) {
	return read(ctx, s, func(r *session) ([]store.Event, error) {
		seqs, args, err := r.selectFound(fq)
		if err != nil {
			return nil, err
		}
		return all(r, `SELECT `+eventHeadColumns+`, NULL FROM outhook_events e WHERE seq IN (`+seqs+`) ORDER BY seq DESC`, args, eventFields)
	})
}

// selectFound returns the SQL that selects the seqs of a search's page.
func (s *session) selectFound(fq store.FindQuery) (seqs string, args []any, err error) {
	var q query
	labels := index{table: "outhook_labels", name: "outhook_labels_all"}
	if !fq.AllTenants {
		q.and("tenant = ?", fq.Tenant)
		labels.name = "outhook_labels_tenant"
	}
	p := pageAfter(fq.After, true, fq.Limit)
	if len(fq.Labels) == 0 {
		q.and("id = ?", fq.ID)
		seqs, args = index{table: eventsTable, name: "outhook_events_id"}.sorted(q, p)
		return seqs, args, nil
	}

	q.and("event_seq <= ?", p.high)
	rarest, err := s.rarest(fq.Labels, labels, q)
	for _, l := range fq.Labels {
		if l == rarest {
			q.and("name = ? AND value = ?", l.Name, l.Value)
		} else {
			q.and("EXISTS (SELECT 1 FROM outhook_labels o WHERE o.event_seq = outhook_labels.event_seq AND o.name = ? AND o.value = ?)", l.Name, l.Value)
		}
	}
	return fmt.Sprintf("SELECT event_seq%s ORDER BY event_seq DESC LIMIT %d", labels.from(q), p.limit), q.args, err
}

// commonLabel is how many of a label's events are counted to judge how rare it is.
const commonLabel = 2000

// rarest returns the label whose events are the fewest to pass over.
func (s *session) rarest(labels []store.Label, x index, scope query) (store.Label, error) {
	rarest, fewest := labels[0], math.MaxInt
	if len(labels) == 1 {
		return rarest, nil
	}
	for _, l := range labels {
		q, n := scope, 0
		q.and("name = ? AND value = ?", l.Name, l.Value)
		if err := s.one(fmt.Sprintf("SELECT count(*) FROM (SELECT 1%s LIMIT %d)", x.from(q), commonLabel), q.args, &n); err != nil {
			return rarest, err
		}
		if n < fewest {
			rarest, fewest = l, n
		}
	}
	return rarest, nil
}
