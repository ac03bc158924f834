package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// visit is what the rules decided for one endpoint of a call. None of it counts
// until the store has committed.
type visit struct {
	queue.Visit
	record *endpoint.Record
	// local is this node's time at about Now.
	local  time.Time
	claims []queue.Claim
	want   queue.Want
	// keyUnknown reports that the endpoint is sealed with a key that may be lost.
	keyUnknown bool
}

// visitAll is the store's callback. It changes nothing but the call, so the store
// may run it again.
func (c *call) visitAll(cfg *Config, lease int64, now time.Time, views []store.View) []store.Change {
	local := time.Now()
	canSend := func(d *extra.Delivery) error {
		_, err := cfg.Rules(d.Contract, "")
		return cmp.Or(err, endpoint.CheckFeatures(d.Requires))
	}
	visits, changes := make([]visit, len(views)), make([]store.Change, len(views))
	next := 0
	for i := range c.members {
		m := &c.members[i]
		if m.visit = nil; next == len(views) || views[next].Endpoint.Key() != m.target.Key {
			continue
		}
		record := cfg.Endpoints.Read(&views[next].Endpoint)
		m.visit = &visits[next]
		*m.visit = visit{
			Visit:  queue.Visit{Now: now, View: &views[next], State: record.State, URL: record.Credentials.URL, CanSend: canSend},
			record: record, local: local, keyUnknown: undecided(record, c.lostKeys),
		}
		changes[next] = m.visit.decide(cfg, m, lease)
		next++
	}
	return changes
}

// decide saves a member's results, and claims within its budget.
func (v *visit) decide(cfg *Config, m *member, lease int64) store.Change {
	var lacking error
	if v.Rules, lacking = rulesFor(cfg, v.record, v.View); lacking != nil {
		v.want.Unsendable = lacking
		if len(m.results) == 0 {
			return store.Change{Endpoint: v.View.Endpoint}
		}
		v.Rules = m.rules
	}
	v.Settle(m.results, v.local, lacking == nil)
	if m.target.Due > 0 && lacking == nil && !v.keyUnknown {
		if v.record.Err != nil {
			v.Unreadable = endpoint.ErrUnreadable.Error()
		}
		v.claims, v.want = v.Claim(m.target, m.budget, lease)
	}
	return v.Change(v.encodeState())
}

// encodeState encodes no more of the record than the visit has changed.
func (v *visit) encodeState() []byte {
	switch {
	case v.Noticed:
		return extra.Encode(v.View.Endpoint.Extra, v.State)
	case v.State.Pace != v.record.State.Pace:
		return v.record.EncodeWithPace(v.State.Pace)
	}
	return v.View.Endpoint.Extra
}

var errTenantRecord = errors.New("its tenant's settings cannot be read")

// rulesFor returns an endpoint's rules, or why this node must leave it to another.
// Any node can end the deliveries of an endpoint that is closed.
func rulesFor(cfg *Config, record *endpoint.Record, view *store.View) (*queue.Rules, error) {
	tenant, errTenant := extra.Decode[extra.Tenant](view.Settings.Extra)
	if errTenant != nil {
		errTenant = errTenantRecord
	}
	rules, err := cfg.Rules(record.State.Contract, tenant.Plan)
	if queue.Closed(&view.Endpoint, view.Settings) != "" {
		return rules, nil
	}
	return rules, cmp.Or(errTenant, err, endpoint.CheckFeatures(record.State.Requires), endpoint.CheckFeatures(tenant.Requires))
}
