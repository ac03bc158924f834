package sqlstore

import (
	"context"
	"fmt"
	"slices"

	"github.com/outhook/outhook/store"
)

// Update implements [store.Store]. It takes three round trips, to lock, load and write,
// and one more for each time that ordering keys need heads. Going on to the next delivery of
// a key takes two.
func (s *Store) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	u, err := write(ctx, s, func(tx Tx) (*update, error) {
		u := &update{round: newRound(tx), store: s}
		return u, u.run(req)
	})
	if err != nil {
		return store.UpdateResult{}, err
	}
	for _, key := range u.orphans {
		_ = s.adopt(ctx, key) // the marks stay, so the next update tries again
	}
	return store.UpdateResult{Events: u.events}, nil
}

// update is one run of an Update.
type update struct {
	*round
	store *Store
	// views are in the order of the targets.
	views    []*view
	byRef    map[Ref]*view
	settings map[string]store.Settings
	lines    map[orderingKey]*line
	// orphans have marks, but no endpoint.
	orphans []store.Key
	events  map[int64]store.Event
}

func (u *update) run(req store.UpdateRequest) error {
	if err := u.lockTargets(req.Targets); err != nil {
		return err
	}
	if err := u.load(); err != nil {
		return err
	}
	changes, err := req.Apply(u.now, each(u.views, func(v *view) store.View { return v.View }))
	if err != nil {
		return err
	}
	if len(changes) != len(u.views) {
		return fmt.Errorf("the callback returned %d changes for %d views", len(changes), len(u.views))
	}
	w := newChangeWriter(u.round)
	for i, v := range u.views {
		if err := w.change(v, &changes[i]); err != nil {
			return err
		}
	}
	w.queue()
	if err := u.save(); err != nil {
		return err
	}
	u.rememberLeases()
	// Payloads come after the commit, so that a node that stalls over large ones holds no
	// lock. Retention leaves an event that is in flight.
	if len(w.claimed) > 0 {
		u.events = make(map[int64]store.Event, len(w.claimed))
		u.tx.AfterCommit(eventsQuery(w.claimed, true, u.events))
	}
	return nil
}

// lockTargets waits for the locks that it must have and only then tries those that are
// optional, so two updates cannot deadlock.
func (u *update) lockTargets(targets []store.Target) error {
	refs := each(targets, func(t store.Target) Ref { return EndpointRef(t.Key) })
	var needed, optional []Ref
	var clockOf string
	for i := range targets {
		clockOf = targets[i].Tenant
		if targets[i].IfFree {
			optional = append(optional, refs[i])
		} else {
			needed = append(needed, refs[i])
		}
	}
	u.lock(Wait, needed...)
	u.lock(SkipLocked, optional...)
	u.selectMarks(refs)
	u.guessSuccessors(targets, refs)
	u.settings = selectSettings(u.tx, tenantKeys(each(refs, func(r Ref) string { return r.Tenant })...))
	u.tx.ReadClock(clockOf, &u.now)
	if err := u.tx.Flush(); err != nil {
		return err
	}

	u.byRef = make(map[Ref]*view, len(u.held))
	for i, ref := range refs {
		switch v := u.held[ref]; {
		case v != nil && v.id == targets[i].ID:
			u.byRef[ref] = &view{visit: v, target: &targets[i]}
			u.views = append(u.views, u.byRef[ref])
		case v == nil && len(u.marks[ref]) > 0:
			u.orphans = append(u.orphans, targets[i].Key)
		}
	}
	u.takeMarks()
	// Most of those that seem to be orphans are only locked by someone else.
	u.tx.Select(Query{Index: Turns, Columns: "tenant, endpoint_id", Keys: refKeys("endpoint", each(u.orphans, EndpointRef)...), Row: func(r Row) {
		exists := readKey(r)
		u.orphans = slices.DeleteFunc(u.orphans, func(key store.Key) bool { return key == exists })
	}})
	return nil
}

// adopt gives a deleted endpoint to marks that have none, so that their deliveries end. A
// mark has no endpoint if that was erased or swept while the mark's transaction was open.
func (s *Store) adopt(ctx context.Context, key store.Key) error {
	keys := refKeys("endpoint", EndpointRef(key))
	return s.driver.Write(ctx, func(tx Tx) error {
		var exists, marked bool
		tx.Lock(Tenants, tenantKeys(key.Tenant))
		tx.Select(Query{Index: Turns, Columns: "endpoint", Keys: keys, Row: func(Row) { exists = true }})
		tx.Select(Query{Index: Marks, Columns: "seq", Keys: keys, Order: "seq", Limit: 1, Row: func(Row) { marked = true }})
		now, err := readClock(tx, key.Tenant)
		if err == nil && marked && !exists {
			insertEndpoints(tx, store.Endpoint{Tenant: key.Tenant, ID: key.ID, CreatedAt: now, DeletedAt: now})
		}
		return err
	})
}
