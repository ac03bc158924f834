package mysql

import (
	"context"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Update implements [store.Store]. It takes three round trips, to lock, load and
// write, and up to three more for ordering keys.
func (s *Store) Update(ctx context.Context, req store.UpdateRequest) (result store.UpdateResult, err error) {
	err = s.call(ctx, func(c *session) error {
		c.begin()
		h, err := s.lockTargets(ctx, c, req.Targets)
		if err != nil {
			return err
		}
		visits, err := load(ctx, c, h, req.Targets)
		if err != nil {
			return err
		}
		changes, err := sqlstore.Apply(req, c.now, column(visits, func(v *loaded) store.View { return v.view }))
		if err != nil {
			return err
		}
		edited, claimed := write(c, visits, changes)
		if err := h.settle(ctx, c, edited); err != nil {
			return err
		}
		// Payloads come after the commit, so that a node that stalls over large
		// ones holds no lock. Retention leaves an event that is in flight.
		c.commit()
		result.Events, err = loadEvents(ctx, c, claimed)
		return err
	})
	if err != nil {
		return store.UpdateResult{}, err
	}
	return result, nil
}

// lockTargets waits for the locks that it must have and only then tries those
// that are optional, so two updates cannot deadlock.
func (s *Store) lockTargets(ctx context.Context, c *session, targets []store.Target) (holdings, error) {
	var needed, optional []store.Key
	var tenant string
	for _, t := range targets {
		if tenant = t.Tenant; t.IfFree {
			optional = append(optional, t.Key)
		} else {
			needed = append(needed, t.Key)
		}
	}
	h, keys := holdings{}, slices.Concat(needed, optional)
	c.queue(h.lock(s, needed, "FOR UPDATE")...)
	c.queue(h.lock(s, optional, "FOR UPDATE SKIP LOCKED")...)
	c.queue(c.readClock(tenant))
	unheld, err := h.takeMarkers(ctx, c, keys)
	if err == nil && len(unheld) > 0 {
		err = restoreEndpoints(ctx, c, unheld)
	}
	return h, err
}

// restoreEndpoints is for markers whose endpoint was erased or pruned while their
// transaction was open. It gives them a deleted one, so that their deliveries
// end. The markers stay, so the next update finds it.
func restoreEndpoints(ctx context.Context, c *session, marked []store.Key) error {
	var rows []statement
	err := c.send(ctx, unions(column(marked, func(k store.Key) statement {
		return stmt(`SELECT tenant, endpoint_id FROM {db}outhook_markers FORCE INDEX (by_endpoint) WHERE tenant = ? AND endpoint_id = ?
			AND NOT EXISTS (SELECT 1 FROM {db}outhook_endpoints WHERE tenant = ? AND id = ?) LIMIT 1`, k.Tenant, k.ID, k.Tenant, k.ID)
	}), keyFields, func(k store.Key) {
		rows = append(rows, endpointRow(&store.Endpoint{Tenant: k.Tenant, ID: k.ID, CreatedAt: c.now, DeletedAt: c.now}, front{never, never}))
	})...)
	c.queue(inserts(insertEndpoints+` ON DUPLICATE KEY UPDATE turn = turn`, rows)...)
	return err
}

func keyFields(k *store.Key) []any { return []any{&k.Tenant, &k.ID} }

var replaceDeliveries = insertDeliveries + overwriting(`lane, outcome, `+deliveryState)

// write queues the changes to deliveries and attempts. It returns the endpoints
// as changed, and the events of the deliveries that were put in flight.
func write(c *session, visits []*loaded, changes []store.Change) (edited map[store.Key]*store.Endpoint, claimed []ref) {
	edited = make(map[store.Key]*store.Endpoint, len(visits))
	var deliveries, attempts []statement
	for i, v := range visits {
		change := &changes[i]
		edited[v.Key()] = &change.Endpoint
		v.advance(change.Deliveries)
		for j := range change.Deliveries {
			d := &change.Deliveries[j]
			deliveries = append(deliveries, deliveryRow(d))
			if d.Status == store.StatusInFlight {
				claimed = append(claimed, ref{d.Tenant, d.EventSeq})
			}
		}
		for _, a := range change.Attempts {
			a.Seq = 0
			attempts = append(attempts, attemptRow(&a))
		}
	}
	c.queue(inserts(replaceDeliveries, deliveries)...)
	c.queue(inserts(insertAttempts, attempts)...)
	return edited, claimed
}

// advance brings the floor and the keys up to date with the deliveries that are
// being written. It usually knows the new front, which spares a query.
func (v *loaded) advance(written []store.Delivery) {
	next := front{never, never}
	isWritten := make(map[int64]bool, len(written))
	for i := range written {
		d := &written[i]
		isWritten[d.Seq] = true
		switch sqlstore.LaneOf(d.Status, d.OrderingKey) {
		case sqlstore.InFlight:
			next.expiry = min(next.expiry, d.DueAt.UnixMicro())
		case sqlstore.Eligible:
			next.due = min(next.due, d.DueAt.UnixMicro())
		}
	}
	for i := range v.view.InFlight {
		if d := &v.view.InFlight[i]; !isWritten[d.Seq] {
			next.expiry = min(next.expiry, d.DueAt.UnixMicro())
		}
	}
	switch i := slices.IndexFunc(v.eligible, func(d store.Delivery) bool { return !isWritten[d.Seq] }); {
	case i >= 0:
		next.due, v.exact = min(next.due, v.eligible[i].DueAt.UnixMicro()), true
	case len(v.eligible) < v.asked:
		v.exact = true
	default:
		next.due = min(next.due, v.floor.due)
	}
	v.floor, v.keys = next, sqlstore.OrderingKeys(written)
}
