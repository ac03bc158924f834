package mysql

import (
	"cmp"
	"context"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// loaded is a held endpoint and what an update has read of its queue.
type loaded struct {
	*held
	target *store.Target
	view   store.View
	// eligible is the front of that lane, due or not. Asked is how many rows of it
	// were asked for, which is one more than the view can have.
	eligible []store.Delivery
	asked    int
}

// load returns a view of each target that is held, in order.
func load(ctx context.Context, c *session, h holdings, targets []store.Target) ([]*loaded, error) {
	if err := h.elect(ctx, c); err != nil {
		return nil, err
	}
	var visits []*loaded
	byKey := make(map[store.Key]*loaded, len(h))
	for i := range targets {
		if e := h[targets[i].Key]; e != nil {
			v := &loaded{held: e, target: &targets[i], view: store.View{Endpoint: e.Endpoint}, asked: 1}
			if !v.target.Newest {
				v.asked += max(0, v.target.Due)
			}
			visits, byKey[e.Key()] = append(visits, v), v
		}
	}

	settings := map[string]store.Settings{}
	c.queue(readSettings(distinct(visits, func(v *loaded) string { return v.Tenant }), func(t store.TenantSettings) { settings[t.Tenant] = t.Settings })...)
	c.queue(unions(slices.Concat(column(visits, (*loaded).frontQueries)...), deliveryFields, func(d store.Delivery) {
		if v := byKey[endpointOf(&d)]; d.Status == store.StatusInFlight {
			v.view.InFlight = append(v.view.InFlight, d)
		} else {
			v.eligible = append(v.eligible, d)
		}
	})...)
	for _, v := range visits {
		c.queue(v.otherQueries(c)...)
	}
	if err := c.send(ctx); err != nil {
		return nil, err
	}

	var successors []statement
	for _, v := range visits {
		v.view.Settings = settings[v.Tenant]
		v.chooseDue(c)
		successors = append(successors, v.successorQueries()...)
	}
	return visits, c.send(ctx, unions(successors, deliveryFields, func(d store.Delivery) {
		v := byKey[endpointOf(&d)]
		v.view.Successors = append(v.view.Successors, d)
	})...)
}

// frontQueries read what is in flight, and the front of what is eligible.
func (v *loaded) frontQueries() (queries []statement) {
	if v.floor.expiry != never {
		queries = append(queries, stmt(`SELECT `+deliveryColumns+` FROM ?`, v.inLane(sqlstore.InFlight, v.floor.expiry)))
	}
	if v.floor.due != never {
		queries = append(queries, stmt(`SELECT `+deliveryColumns+` FROM ? ORDER BY due_at, seq LIMIT ?`, v.inLane(sqlstore.Eligible, v.floor.due), v.asked))
	}
	return queries
}

// otherQueries read the newest and the named deliveries.
func (v *loaded) otherQueries(c *session) []statement {
	// The lock keeps Prune from removing a delivery as it is replayed.
	queries := chunked(v.target.Named, func(seqs []int64) statement {
		return collect(stmt(`SELECT `+deliveryColumns+` FROM {db}outhook_deliveries FORCE INDEX (PRIMARY)
			WHERE tenant = ? AND endpoint_id = ? AND seq IN ? FOR UPDATE`, v.Tenant, v.ID, tuple(seqs...)), &v.view.Named, deliveryFields)
	})
	if due := v.target.Due; v.target.Newest && due > 0 {
		queries = append(queries, collect(stmt(`SELECT `+deliveryColumns+` FROM ? AND due_at <= ? ORDER BY due_at DESC, seq DESC LIMIT ?`,
			v.inLane(sqlstore.Eligible, v.floor.due), c.now.UnixMicro(), max(due, sqlstore.NewestAmong)), &v.view.Due, deliveryFields))
	}
	return queries
}

func (v *loaded) chooseDue(c *session) {
	slices.SortFunc(v.eligible, func(a, b store.Delivery) int { return cmp.Or(a.DueAt.Compare(b.DueAt), cmp.Compare(a.Seq, b.Seq)) })
	due := v.view.Due
	if v.target.Newest {
		slices.SortFunc(due, func(a, b store.Delivery) int { return cmp.Compare(b.Seq, a.Seq) })
	} else {
		due = slices.DeleteFunc(slices.Clone(v.eligible), func(d store.Delivery) bool { return d.DueAt.After(c.now) })
	}
	v.view.Due = due[:min(len(due), max(0, v.target.Due))]
}

func (v *loaded) successorQueries() []statement {
	if !v.target.Successors {
		return nil
	}
	return column(sqlstore.OrderingKeys(v.view.InFlight), func(key string) statement {
		return stmt(`SELECT `+deliveryColumns+` FROM {db}outhook_deliveries FORCE INDEX (by_order)
			WHERE ordering_key = ? AND tenant = ? AND endpoint_id = ? AND lane = 2 ORDER BY event_seq LIMIT 1`, key, v.Tenant, v.ID)
	})
}
