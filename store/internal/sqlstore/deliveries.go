package sqlstore

import (
	"context"
	"slices"
	"strconv"

	"github.com/outhook/outhook/store"
)

// Deliveries implements [store.Store]. It takes candidates from the index that has the
// fewest rows to pass over, and then loads and filters them.
func (s *Store) Deliveries(ctx context.Context, q store.DeliveryQuery) ([]store.Delivery, error) {
	return read(ctx, s, func(c Session) (found []store.Delivery, err error) {
		l := deliveryListing{DeliveryQuery: q, c: c, in: scope{q.Tenant, q.AllTenants, q.EndpointID}}
		if l.lowest, err = lowestSince(c, q.Since); err != nil {
			return nil, err
		}
		for p := (page{q.After, q.Descending, q.Limit}); ; p.limit = max(p.limit, min(2*p.limit, maxRefill)) {
			refs, err := l.candidates(p)
			if err != nil {
				return nil, err
			}
			deliveries, err := loadDeliveries(c, refs)
			if err != nil {
				return nil, err
			}
			found = append(found, slices.DeleteFunc(deliveries, l.excludes)...)
			if len(refs) < p.limit || len(found) >= q.Limit {
				return first(found, q.Limit), nil
			}
			p.after = refs[len(refs)-1].N
		}
	})
}

// maxRefill is how far the number of candidates grows while they do not fill a page.
const maxRefill = 200

type deliveryListing struct {
	store.DeliveryQuery
	c  Session
	in scope
	// lowest is a Seq that no match lies below.
	lowest int64
}

func (l *deliveryListing) excludes(d store.Delivery) bool {
	return l.Status != "" && d.Status != l.Status || l.EventID != "" && d.EventID != l.EventID || d.CreatedAt.Before(l.Since)
}

func (l *deliveryListing) candidates(p page) ([]Ref, error) {
	q := Query{Columns: "tenant, seq", Keys: l.in.keys()}
	switch {
	case l.ID != "" || l.EventID != "":
		refs, err := l.named()
		return cut(p, refs, Ref.number), err
	case l.Status == store.StatusInFlight:
		refs, err := inFlight(l.c, l.in)
		return cut(p, refs, Ref.number), err
	case l.Status == store.StatusPending:
		var err error
		if q, err = l.pending(); err != nil {
			return nil, err
		}
	case l.Status == store.StatusDead || l.Status == store.StatusCancelled:
		q.Index = l.in.index(UnsentByStatus, UnsentByTenant, UnsentByEndpoint)
		q.Keys = l.in.with("status", statusCode(l.Status))
	case l.Status == store.StatusSucceeded:
		// Most deliveries succeed, so an index of them would cost each more than it saves.
		q.Index = l.in.index(Deliveries, DeliveriesByTenant, DeliveriesByEndpoint)
		q.Where = SQL("(SELECT status FROM {db}outhook_outcome o WHERE o.tenant = t.tenant AND o.seq = t.seq) = ?", succeeded)
	case l.Status == "":
		q.Index = l.in.index(Deliveries, DeliveriesByTenant, DeliveriesByEndpoint)
	default:
		return nil, nil
	}
	switch {
	case l.lowest > 0 && p.descending:
		q.Where = And(q.Where, SQL("seq >= ?", l.lowest))
	case l.lowest > 0:
		p.after = max(p.after, l.lowest-1)
	case !l.Since.IsZero() && q.Index.Table != Unsent.Table:
		q.Where = And(q.Where, SQL("(SELECT created_at FROM {db}outhook_event o WHERE o.tenant = t.tenant AND o.seq = t.event_seq) >= ?", l.Since.UnixMicro()))
	}
	return fetch(l.c, readRef, p.of("seq", q))
}

// named returns all the deliveries of an id or of an event, which are few.
func (l *deliveryListing) named() ([]Ref, error) {
	if l.ID != "" {
		return fetch(l.c, readRef, Query{Index: DeliveriesByID, Columns: "tenant, seq", Keys: l.in.with("id", PackID(l.ID))})
	}
	events, err := findEvents(l.c, store.FindQuery{Tenant: l.Tenant, IDs: []string{l.EventID}, Limit: 1})
	if err != nil || len(events) == 0 {
		return nil, err
	}
	return fetch(l.c, readRef, Query{Index: DeliveriesByEvent, Columns: "tenant, seq", Keys: l.in.with("event_seq", events[0].N)})
}

// shortQueue is the most queued deliveries that a listing sorts. More than that are common
// enough to be found by reading the whole queue in order.
const shortQueue = 2000

func (l *deliveryListing) pending() (Query, error) {
	q := queueIn(l.in, "tenant, seq")
	if l.in.all {
		return q, nil
	}
	sample := q
	sample.Limit = 1
	var long bool
	l.c.Run(SQL("? OFFSET "+strconv.Itoa(shortQueue), l.c.Build(sample)).Each(func(Row) { long = true }))
	err := l.c.Flush()
	if long {
		q = Query{Index: Queue, Columns: q.Columns, Keys: l.in.keys()}
	}
	return q, err
}

// queueIn returns a query of the queued deliveries in a scope.
func queueIn(in scope, columns string) Query {
	q := Query{Index: in.index(Queue, QueueByDue, QueueByDue), Columns: columns, Keys: in.keys()}
	if !in.all && in.endpointID == "" {
		q.Where = SQL("endpoint IN (SELECT o.endpoint FROM {db}outhook_turn o WHERE o.tenant = ?)", in.tenant)
	}
	return q
}

// leasingIn returns a query of the endpoints in a scope that have deliveries in flight.
func leasingIn(in scope, columns string) Query {
	return Query{Index: in.index(TurnsByTurn, TurnsByID, Turns), Columns: columns, Keys: in.keys(), Where: SQL("turn < ? AND in_flight > 0", Never)}
}

// inFlight returns the deliveries in flight, whose number the workers bound.
func inFlight(c Session, in scope) ([]Ref, error) {
	var refs []Ref
	q := leasingIn(in, "tenant, leases")
	q.Row = func(r Row) {
		tenant := r.Text()
		for _, l := range readLeases(r) {
			if !l.erased {
				refs = append(refs, Ref{tenant, l.seq})
			}
		}
	}
	c.Select(q)
	err := c.Flush()
	return refs, err
}

// loadDeliveries returns those that exist, in the order given.
func loadDeliveries(c Session, refs []Ref) ([]store.Delivery, error) {
	whole := make(map[int64]store.Delivery, len(refs))
	for torn, tries := refs, 0; len(torn) > 0 && tries < maxRereads; tries++ {
		var err error
		if torn, err = readDeliveries(c, torn, whole); err != nil {
			return nil, err
		}
	}
	deliveries := make([]store.Delivery, 0, len(whole))
	for _, ref := range refs {
		if d, ok := whole[ref.N]; ok {
			deliveries = append(deliveries, d)
		}
	}
	return deliveries, nil
}

// readDeliveries reads the parts of deliveries in the order in which a delivery passes
// through them. It returns those that a replay or a removal moved meanwhile.
func readDeliveries(c Session, refs []Ref, into map[int64]store.Delivery) (torn []Ref, err error) {
	keys := refKeys("seq", refs...)
	fixed, err := fetch(c, readFixed, Query{Index: Deliveries, Columns: deliveryColumns, Keys: keys})
	if err != nil {
		return nil, err
	}
	endpointIDs, leases := map[int64]string{}, map[int64]lease{}
	c.Select(Query{Index: Turns, Columns: "endpoint, endpoint_id, leases", Keys: refKeys("endpoint", each(fixed, (*entry).endpointRef)...), Row: func(r Row) {
		endpoint := r.Int()
		endpointIDs[endpoint] = r.Text()
		for _, l := range readLeases(r) {
			leases[l.seq] = l
		}
	}})
	states := make(map[int64]*entry, len(fixed))
	keep := func(e *entry) { states[e.Seq] = e }
	c.Select(Query{Index: Queue, Columns: queueColumns, Keys: keys, Row: func(r Row) { keep(readQueued(r)) }})
	c.Select(Query{Index: Outcomes, Columns: "seq, tenant, endpoint, status, " + stateColumns + ", 0, NULL", Keys: keys, Row: func(r Row) { keep(readOutcome(r)) }})
	heads := selectHeads(c, each(fixed, (*entry).eventRef))
	if err := c.Flush(); err != nil {
		return nil, err
	}
	for _, f := range fixed {
		endpointID, adopted := endpointIDs[f.endpoint]
		head, named := heads[f.EventSeq]
		e := states[f.Seq]
		if !adopted || !named {
			continue
		}
		if e == nil {
			torn = append(torn, f.ref())
			continue
		}
		e.complete(f)
		e.EndpointID = endpointID
		head.name(&e.Delivery)
		into[e.Seq] = e.Delivery
		if l, ok := leases[e.Seq]; ok && e.Status == store.StatusPending && l.place == e.place() {
			into[e.Seq] = l.over(e.Delivery)
		}
	}
	return torn, nil
}

// Attempts implements [store.Store].
func (s *Store) Attempts(ctx context.Context, q store.AttemptQuery) ([]store.Attempt, error) {
	in, p := scope{tenant: q.Tenant, endpointID: q.EndpointID}, page{q.After, q.Descending, q.Limit}
	return read(ctx, s, func(c Session) ([]store.Attempt, error) {
		last := Query{Index: OutcomesByAttempt, Keys: in.keys(), Columns: `attempt_seq, seq, attempt,
			(SELECT o.id FROM {db}outhook_delivery o WHERE o.tenant = t.tenant AND o.seq = t.seq) AS delivery_id,
			(SELECT o.endpoint_id FROM {db}outhook_turn o WHERE o.tenant = t.tenant AND o.endpoint = t.endpoint) AS endpoint_id`}
		earlier := Query{Index: AttemptsByEndpoint, Keys: last.Keys, Columns: last.Columns}
		if q.DeliveryID != "" {
			refs, err := fetch(c, readRef, Query{Index: DeliveriesByID, Columns: "tenant, seq", Keys: in.with("id", PackID(q.DeliveryID))})
			if err != nil || len(refs) == 0 {
				return nil, err
			}
			last = Query{Index: Outcomes, Keys: refKeys("seq", refs[0]), Columns: last.Columns, Where: SQL("attempt_seq > 0")}
			earlier = Query{Index: Attempts, Keys: last.Keys, Columns: last.Columns}
		}
		var attempts []store.Attempt
		selectTogether(c, func(r Row) {
			seq, deliverySeq, a := r.Int(), r.Int(), readAttempt(r)
			a.Seq = seq
			a.DeliverySeq = deliverySeq
			a.DeliveryID = unpackID(r.Bytes())
			a.EndpointID = r.Text()
			a.Tenant = q.Tenant
			attempts = append(attempts, a)
		}, p.of("attempt_seq", last), p.of("attempt_seq", earlier))
		err := c.Flush()
		return cut(p, attempts, func(a store.Attempt) int64 { return a.Seq }), err
	})
}
