package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// visit is what the rules decided for one endpoint of a call. None of it counts
// until the store has committed.
type visit struct {
	queue.Visit
	// On this node's clock, the store read Now between began and local. It is usually
	// about local, but a slow store may have read it long before.
	began, local time.Time
	claims       []queue.Claim
	want         queue.Want
	// awaitsKey reports that the endpoint is sealed with a key that may be lost.
	awaitsKey bool
}

// toLocal moves a time from the store's clock to this node's.
func (v *visit) toLocal(t time.Time) time.Time { return v.local.Add(t.Sub(v.Now)) }

// visitAll is the store's callback. It changes nothing but the call, so the store
// may run it again.
func (c *call) visitAll(cfg *Config, lease int64, now time.Time, views []store.View) []store.Change {
	local := time.Now()
	canSend := func(contract string) error {
		_, err := cfg.Sender.Rules(contract, "")
		return err
	}
	visits, changes := make([]visit, len(views)), make([]store.Change, len(views))
	next := 0
	for i := range c.members {
		m := &c.members[i]
		m.visit = nil
		if next == len(views) || views[next].Endpoint.Key() != m.target.Key {
			continue
		}
		r := cfg.Endpoints.Read(&views[next].Endpoint)
		m.visit = &visits[next]
		*m.visit = visit{
			Visit: queue.Visit{Now: now, View: &views[next], Record: r, CanSend: canSend, RecordsNotices: c.policy.RecordsNotices(now)},
			began: c.began, local: local, awaitsKey: awaitsKey(r, c.lostKeys),
		}
		changes[next] = m.visit.decide(cfg.Sender, c.policy, m, lease)
		next++
	}
	return changes
}

// decide saves a member's results, and claims within its budget.
func (v *visit) decide(sender Sender, policy *record.Policy, m *member, lease int64) store.Change {
	lacking := v.chooseRules(sender, policy)
	if lacking != nil {
		v.want.Unsendable = lacking
		if len(m.results) == 0 {
			return store.Change{Endpoint: v.View.Endpoint}
		}
		v.Rules = m.rules
	}
	v.Settle(m.results, v.local, lacking == nil)
	if m.target.Due > 0 && lacking == nil && !v.awaitsKey {
		v.claims, v.want = v.Claim(m.target, m.budget, lease)
	}
	return v.Change()
}

var errTenantRecord = errors.New("its tenant's settings cannot be read")

// chooseRules sets the endpoint's rules, and returns why this node must leave it to
// another, if so. Any node can end the deliveries of an endpoint that is closed.
func (v *visit) chooseRules(sender Sender, policy *record.Policy) (lacking error) {
	tenant, errTenant := record.Decode[record.Tenant](v.View.Settings.Extra)
	if errTenant != nil {
		errTenant = errTenantRecord
	}
	v.Expiry = policy.Expiry(v.Now, tenant)
	v.Rules, lacking = sender.Rules(v.Record.Setup.Contract, tenant.Plan)
	if _, closed := queue.Closed(&v.View.Endpoint, v.View.Settings); closed {
		return nil
	}
	return cmp.Or(errTenant, lacking)
}
