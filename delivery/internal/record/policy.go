package record

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	// Forever is the retention that removes nothing.
	Forever time.Duration = math.MaxInt64
	// DefaultRetention applies while no node has set another. It is also the least time
	// that a delivery waits for its endpoint before it expires.
	DefaultRetention = 30 * 24 * time.Hour
	// DefaultTrailAge is how long the audit trail is kept while no node has set another
	// age.
	DefaultTrailAge = 366 * 24 * time.Hour
	// UsageAge is how long usage is kept.
	UsageAge = 2*DefaultTrailAge + 24*time.Hour
	// Grace is how long what is stored keeps a retention that has been shortened, and
	// how long notices are recorded after the last node with a Notify has run.
	Grace = 7 * 24 * time.Hour
	// Heartbeat is how often a running node says what it wants.
	Heartbeat = 15 * time.Second
	// Silence is how long after its last heartbeat a node counts as gone.
	Silence = 3 * Heartbeat
)

// StorePolicy names the store's [Policy].
const StorePolicy Named[Policy] = "policy"

// Policy is what the nodes of a store have asked of it. Each node goes by this, and
// not by its own settings, so that none can destroy what another wants kept.
type Policy struct {
	// Since is when the first node ran.
	Since time.Time `json:"since,omitzero"`
	// NotifyAt is when a node with a Notify last ran.
	NotifyAt time.Time `json:"notify_at,omitzero"`
	// Defaulted reports that a node without a retention ran before any had set one.
	Defaulted bool                 `json:"defaulted,omitzero"`
	Retention Retention            `json:"retention,omitzero"`
	Trail     Retention            `json:"trail,omitzero"`
	Plans     map[string]Retention `json:"plans,omitempty"`
}

// Retention is how long the store, or one plan, keeps finished events.
type Retention struct {
	// Age is zero until a node has set it. No node can shorten it before HeldUntil.
	Age       time.Duration `json:"age,omitzero"`
	HeldUntil time.Time     `json:"held_until,omitzero"`
	// Former holds the longer ages that it has had within the last Grace.
	Former []FormerAge `json:"former,omitempty"`
}

// FormerAge is an age that applied until At.
type FormerAge struct {
	Age time.Duration `json:"age"`
	At  time.Time     `json:"at"`
}

// Wishes are what one node's settings ask for.
type Wishes struct {
	// Retention and TrailAge are zero if the node sets none.
	Retention, TrailAge time.Duration
	// Plans holds the retention of each of its plans, which is Forever for one that
	// leaves it to the store's.
	Plans  map[string]time.Duration
	Notify bool
}

// With returns the policy as a node's wishes leave it. No other node can shorten them
// for the time hold, which is zero when the node stops.
func (p Policy) With(w Wishes, now time.Time, hold time.Duration) Policy {
	now = now.UTC()
	if p.Since.IsZero() || p.Since.After(now) {
		p.Since = now
	}
	if w.Notify {
		p.NotifyAt = now
	}
	switch {
	case w.Retention == 0:
		p.Defaulted = p.Retention.Age == 0
	case p.Defaulted:
		p.Defaulted = false
		p.Retention = Retention{Age: DefaultRetention}.with(w.Retention, now, hold)
	default:
		p.Retention = p.Retention.with(w.Retention, now, hold)
	}
	if w.TrailAge != 0 {
		p.Trail.Age = cmp.Or(p.Trail.Age, DefaultTrailAge)
		p.Trail = p.Trail.with(w.TrailAge, now, hold)
	}
	plans := make(map[string]Retention, len(w.Plans))
	maps.Copy(plans, p.Plans)
	for name, age := range w.Plans {
		plans[name] = plans[name].with(age, now, hold)
	}
	p.Plans = plans
	return p
}

func (r Retention) with(age time.Duration, now time.Time, hold time.Duration) Retention {
	// A hold that ends later than any can is from before the clock stepped back.
	if held := r.HeldUntil.Sub(now); age < r.Age && held > 0 && held <= Silence {
		return r
	}
	former := slices.DeleteFunc(slices.Clone(r.Former), func(f FormerAge) bool {
		return now.Sub(f.At) >= Grace || f.Age <= r.Age
	})
	if age < r.Age {
		former = append(former, FormerAge{Age: r.Age, At: now})
	}
	return Retention{Age: age, HeldUntil: now.Add(hold), Former: former}
}

// RecordsNotices reports whether any node has lately had a Notify.
func (p *Policy) RecordsNotices(now time.Time) bool { return now.Sub(p.NotifyAt) < Grace }

// StoreRetention is the retention of all tenants. Until a node sets one it is the
// default, but only after a Grace in which a node with a longer one can say so.
func (p *Policy) StoreRetention(now time.Time) Retention {
	switch {
	case p.Retention.Age != 0:
		return p.Retention
	case now.Sub(p.Since) < Grace:
		return Retention{Age: Forever}
	}
	return Retention{Age: DefaultRetention}
}

// TrailAge is how long the audit trail is kept, or zero for ever.
func (p *Policy) TrailAge(now time.Time) time.Duration {
	return cmp.Or(p.Trail.longest(now), DefaultTrailAge) % Forever
}

// longest is the age that applies to what has been stored for longer than the Grace.
func (r Retention) longest(now time.Time) time.Duration {
	age := r.Age
	for _, f := range r.Former {
		if now.Sub(f.At) < Grace {
			age = max(age, f.Age)
		}
	}
	return age
}

// TenantRetention is the retention of a tenant's plan, which counts the plans that
// the tenant has left as former ages. The store's applies as well.
func (p *Policy) TenantRetention(t Tenant) Retention {
	r := p.planRetention(t.Plan)
	r.Former = slices.Clone(r.Former)
	for _, left := range t.Left {
		earlier := p.planRetention(left.Plan)
		r.Former = append(append(r.Former, earlier.Former...), FormerAge{Age: earlier.Age, At: left.At})
	}
	return r
}

func (p *Policy) planRetention(plan string) Retention {
	r := p.Plans[plan]
	r.Age = cmp.Or(r.Age, Forever)
	return r
}

// Expiry is how long a tenant's delivery waits for its endpoint.
func (p *Policy) Expiry(now time.Time, t Tenant) time.Duration {
	return max(DefaultRetention, min(p.StoreRetention(now).longest(now), p.TenantRetention(t).longest(now)))
}

// Until is when an event may be removed. Age is not Forever.
func (r Retention) Until(created, finished time.Time) time.Time {
	until := finished.Add(r.Age)
	for _, f := range r.Former {
		kept := slices.MinFunc([]time.Time{finished.Add(f.Age), f.At.Add(Grace)}, time.Time.Compare)
		if created.Before(f.At) && kept.After(until) {
			until = kept
		}
	}
	return until
}

// StorePruning names the store's [Pruning].
const StorePruning Named[Pruning] = "pruning"

// Pruning is how far retention has got: in the whole store, and in the tenant at
// which a RunOnce ran out of time.
type Pruning struct {
	Store    Progress `json:"store,omitzero"`
	Tenant   string   `json:"tenant,omitzero"`
	InTenant Progress `json:"in_tenant,omitzero"`
}

// Progress is retention's place among the events of the store, or of one tenant.
type Progress struct {
	// Age is the retention that it was made under, at the time At.
	Age time.Duration `json:"age,omitzero"`
	At  time.Time     `json:"at,omitzero"`
	// Events up to the place After have been examined in this round, and those up to
	// Reached in any.
	After   int64 `json:"after,omitzero"`
	Reached int64 `json:"reached,omitzero"`
	// The event that follows After is not old enough before NextAt.
	NextAt time.Time `json:"next_at,omitzero"`
	// This round began at Began. It has had to keep Kept events, of which none can go
	// before KeptUntil.
	Began     time.Time `json:"began,omitzero"`
	Kept      int       `json:"kept,omitzero"`
	KeptUntil time.Time `json:"kept_until,omitzero"`
}
