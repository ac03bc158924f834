package delivery

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// TroubleKind is a way in which a tenant's events fail to arrive.
type TroubleKind string

// The kinds of trouble, worst first.
const (
	// TroubleSuspended is a suspended tenant, which loses every event.
	TroubleSuspended TroubleKind = "suspended"
	// TroubleUnsendable is due work whose plan or contract none of the running nodes has.
	TroubleUnsendable TroubleKind = "unsendable"
	// TroubleDisabled is an endpoint that its failures, or a status, have disabled.
	TroubleDisabled TroubleKind = "disabled"
	// TroubleBacklog is a delivery that has been due for two minutes, or at a pull endpoint
	// for two days.
	TroubleBacklog TroubleKind = "backlog"
	// TroubleFailing is an endpoint at which three or more recent attempts have failed, and
	// at least one in five. It ends about half an hour after the last failure.
	TroubleFailing TroubleKind = "failing"
	// TroubleBlocked is an endpoint that the application has blocked.
	TroubleBlocked TroubleKind = "blocked"
)

var worstFirst = []TroubleKind{TroubleSuspended, TroubleUnsendable, TroubleDisabled, TroubleBacklog, TroubleFailing, TroubleBlocked}

const (
	oldBacklog     = 2 * time.Minute
	oldPullBacklog = 48 * time.Hour
	// unclaimed is how long work has been due before it is asked whether any node can send it.
	unclaimed = 5 * time.Second

	// These bound what one call of Troubles reads.
	maxSuspensions = 1000
	maxTroubled    = 5000
	maxBacklogs    = 20_000
	maxDead        = 200
	// maxOldQueues and maxYoungQueues count the tenants whose backlogs are examined, at a few
	// queries each, and maxQueueEndpoints the endpoints that are read for each.
	maxOldQueues      = 150
	maxYoungQueues    = 50
	maxQueueEndpoints = 64
)

// Trouble is one kind of trouble of one tenant.
type Trouble struct {
	Kind TroubleKind
	// Since is when it began at the worst endpoint, or zero if that is not known.
	Since time.Time
	// Endpoints counts those that have it, of which EndpointID is the worst. A suspension has none.
	Endpoints  int
	EndpointID string
	// Failures of Attempts have lately failed at those endpoints, for [TroubleFailing].
	Failures, Attempts int
	// Plan and Contract are what the nodes lack, for [TroubleUnsendable]. Both are set if no
	// one node has the two.
	Plan, Contract string
}

// TroubledTenant is a tenant whose events are not arriving.
type TroubledTenant struct {
	ID string
	// Troubles has one for each kind, worst first.
	Troubles []Trouble
	// Pending counts its pending deliveries. Dead counts those of its newest 200 dead ones that
	// died in the last 24 hours, and MoreDead reports that there are more.
	Pending, Dead int
	MoreDead      bool
}

// TroubleQuery narrows [Dispatcher.Troubles].
type TroubleQuery struct {
	// Tenant, if it is set, selects one tenant.
	Tenant *string
	// Limit is 100 by default, and at most 1,000. Each tenant that is listed costs a few queries.
	Limit int
}

// TroubleReport says who is in trouble.
type TroubleReport struct {
	Tenants []TroubledTenant
	// Found counts the tenants that were found, with those beyond the limit.
	Found int
	// Partial reports more trouble than one call reads, so that Found and the counts of
	// endpoints may be too low.
	Partial bool
}

// Troubles lists, for operators, the tenants that are in trouble, worst first. They are in the
// order of their worst [TroubleKind]. Within a kind, the oldest backlog, the highest share of
// failures and the latest disabling come first. If there are more than the limit, each kind gets
// an equal part of it, so that many of one hide no other.
//
// An endpoint that waits for its owner, because it is turned off, paused or unverified, is no
// trouble. While no node is running, work that waits is a backlog.
//
// A call reads at most 1,000 suspensions, 5,000 failing or disabled endpoints and 20,000 backlogs,
// and examines the backlogs of 200 tenants.
func (d *Dispatcher) Troubles(ctx context.Context, q TroubleQuery) (TroubleReport, error) {
	limit, err := cleanLimit(q.Limit)
	if q.Tenant != nil {
		err = cmp.Or(err, d.Tenant(*q.Tenant).err)
	}
	if err != nil {
		return TroubleReport{}, err
	}
	s := survey{d: d, only: q.Tenant, found: map[string][]Trouble{}}
	for _, find := range []func(context.Context) error{s.findBacklogs, s.findSuspensions, s.findFailures} {
		if err := find(ctx); err != nil {
			return TroubleReport{}, err
		}
	}
	report := TroubleReport{Tenants: s.worst(limit), Found: len(s.found), Partial: s.partial}
	for i := range report.Tenants {
		if err := s.measure(ctx, &report.Tenants[i]); err != nil {
			return TroubleReport{}, err
		}
	}
	return report, nil
}

// CanSend reports whether the node is running, and has a plan and a contract. Every node has
// those with the empty name.
func (n Node) CanSend(plan, contract string) bool {
	return !n.Gone && (plan == "" || slices.Contains(n.Plans, plan)) && (contract == "" || slices.Contains(n.Contracts, contract))
}

// survey is one call of Troubles.
type survey struct {
	d    *Dispatcher
	only *string
	// now is the store's.
	now   time.Time
	nodes []Node
	// found has each tenant's troubles, one for each endpoint.
	found   map[string][]Trouble
	partial bool
}

func (s *survey) covers(tenant string) bool { return s.only == nil || *s.only == tenant }

func (s *survey) add(tenant string, t Trouble) { s.found[tenant] = append(s.found[tenant], t) }

// byKind merges the troubles of a tenant's endpoints into the worst of each kind.
func byKind(troubles []Trouble) (merged []Trouble) {
	slices.SortStableFunc(troubles, compareTroubles)
	for i, t := range troubles {
		if i == 0 || t.Kind != troubles[i-1].Kind {
			merged = append(merged, t)
			continue
		}
		worst := &merged[len(merged)-1]
		worst.Endpoints += t.Endpoints
		worst.Failures += t.Failures
		worst.Attempts += t.Attempts
	}
	return merged
}

// compareTroubles puts the worse first.
func compareTroubles(a, b Trouble) int {
	switch {
	case a.Kind != b.Kind:
		return slices.Index(worstFirst, a.Kind) - slices.Index(worstFirst, b.Kind)
	case a.Kind == TroubleFailing:
		return cmp.Or(cmp.Compare(b.Failures*a.Attempts, a.Failures*b.Attempts), cmp.Compare(b.Failures, a.Failures))
	case a.Kind == TroubleBacklog || a.Kind == TroubleUnsendable:
		return a.Since.Compare(b.Since)
	}
	return b.Since.Compare(a.Since) // what has been off for months is likely to be abandoned
}

func (s *survey) findSuspensions(ctx context.Context) error {
	q := store.TenantQuery{Suspended: true, Limit: maxSuspensions + 1}
	if s.only != nil {
		q.From, q.Limit = *s.only, 1
	}
	tenants, err := s.d.store.Tenants(ctx, q)
	s.partial = s.partial || len(tenants) > maxSuspensions
	for _, t := range tenants[:min(len(tenants), maxSuspensions)] {
		if s.covers(t.ID) {
			s.add(t.ID, Trouble{Kind: TroubleSuspended, Since: record.TenantOf(t.Settings).SuspendedAt})
		}
	}
	return err
}

func (s *survey) findFailures(ctx context.Context) error {
	q := store.EndpointQuery{AllTenants: s.only == nil, Troubled: true, Limit: maxTroubled / 5}
	if s.only != nil {
		q.Tenant = *s.only
	}
	for range maxTroubled / q.Limit {
		page, err := s.d.store.Endpoints(ctx, q)
		for i := range page {
			s.addFailures(&page[i])
		}
		if err != nil || len(page) < q.Limit {
			return err
		}
		q.After = page[len(page)-1].Key()
		if q.AllTenants && page[0].Tenant == q.After.Tenant {
			// A tenant that fills a page must leave room for the others. No id lies between the two.
			q.After, s.partial = store.Key{Tenant: q.After.Tenant + "\x01"}, true
		}
	}
	s.partial = true
	return nil
}

func (s *survey) addFailures(e *store.Endpoint) {
	pace := record.PaceOf(e)
	recent := queue.RecentAt(pace.Recent, s.now)
	t := Trouble{Since: pace.DisabledAt, Endpoints: 1, EndpointID: e.ID}
	switch {
	case e.DisabledCause == CauseBlocked:
		t.Kind = TroubleBlocked
	case e.DisabledReason != "":
		t.Kind = TroubleDisabled
	case e.Paused || recent.Failures == 0:
		return
	default:
		t.Kind, t.Since = TroubleFailing, recent.Since
		t.Failures, t.Attempts = recent.Failures, recent.Attempts
	}
	s.add(e.Tenant, t)
}

func (s *survey) findBacklogs(ctx context.Context) (err error) {
	if s.nodes, err = s.d.Nodes(ctx); err != nil {
		return err
	}
	due, err := s.d.store.Backlogs(ctx, store.BacklogQuery{Age: unclaimed, Limit: maxBacklogs})
	if err != nil {
		return err
	}
	s.now, s.partial = due.Now, len(due.Backlogs) == maxBacklogs
	var tenants []string
	byTenant := map[string][]store.Backlog{}
	for _, b := range due.Backlogs {
		if byTenant[b.Tenant] == nil && s.covers(b.Tenant) {
			tenants = append(tenants, b.Tenant)
		}
		byTenant[b.Tenant] = append(byTenant[b.Tenant], b)
	}
	firstYoung, _ := slices.BinarySearchFunc(tenants, s.now.Add(-oldBacklog), func(tenant string, t time.Time) int {
		return cmp.Or(byTenant[tenant][0].DueAt.Compare(t), -1)
	})
	old, young := tenants[:firstYoung], tenants[firstYoung:]
	if len(old) > maxOldQueues {
		// The oldest may all be waiting for their owners, so the latest are examined too.
		old, s.partial = slices.Concat(old[:maxOldQueues/2], old[len(old)-maxOldQueues/2:]), true
	}
	for _, tenant := range slices.Concat(old, young[:min(len(young), maxYoungQueues)]) {
		if err := s.examine(ctx, tenant, byTenant[tenant]); err != nil {
			return err
		}
	}
	return nil
}

// examine finds the trouble among one tenant's backlogs, which are oldest first.
func (s *survey) examine(ctx context.Context, tenant string, backlogs []store.Backlog) error {
	oldest := backlogs[0].ID
	settings, errSettings := s.d.store.Settings(ctx, store.SettingsRequest{Tenant: tenant})
	setups, errSetups := s.setups(ctx, tenant, backlogs)
	first, errFirst := s.d.store.Deliveries(ctx, store.DeliveryQuery{Tenant: tenant, EndpointID: oldest, Status: StatusPending, Limit: 1})
	if err := cmp.Or(errSettings, errSetups, errFirst); err != nil || settings.Suspended {
		return err
	}
	plan := record.TenantOf(settings).Plan
	for _, b := range backlogs {
		setup, read := setups[b.ID]
		if !read {
			setup = setups[oldest] // its tenant has too many to read
		}
		if setup == nil {
			continue
		}
		t := s.backlogTrouble(plan, setup, s.now.Sub(b.DueAt))
		if b.ID == oldest && len(first) > 0 && !setup.Pull {
			// A delivery also needs the contract that it was queued under.
			t = cmp.Or(s.unsendable(plan, setup.Contract), s.unsendable("", record.DeliveryOf(&first[0]).Contract), t)
		}
		if t.Kind != "" {
			t.Since, t.Endpoints, t.EndpointID = b.DueAt.UTC(), 1, b.ID
			s.add(tenant, t)
		}
	}
	return nil
}

// setups reads the endpoint with a tenant's oldest backlog, and some of its others. The
// setup is nil for one that is disabled or waits for its owner.
func (s *survey) setups(ctx context.Context, tenant string, backlogs []store.Backlog) (map[string]*record.Setup, error) {
	endpoints, err := s.d.store.Endpoints(ctx, store.EndpointQuery{Tenant: tenant, ID: backlogs[0].ID, Limit: 1})
	if err == nil && len(backlogs) > 1 {
		var others []store.Endpoint
		others, err = s.d.store.Endpoints(ctx, store.EndpointQuery{Tenant: tenant, Limit: maxQueueEndpoints})
		endpoints = append(endpoints, others...)
	}
	setups := map[string]*record.Setup{}
	for _, e := range endpoints {
		setups[e.ID] = nil
		if setup := record.DecodeOrZero[record.Setup](e.Extra); e.DisabledReason == "" && !setup.Unverified {
			setups[e.ID] = &setup
		}
	}
	return setups, err
}

// backlogTrouble returns the kind of trouble that a backlog of some age is, or zero.
func (s *survey) backlogTrouble(plan string, setup *record.Setup, age time.Duration) Trouble {
	var backlog Trouble
	if age >= oldPullBacklog || age >= oldBacklog && !setup.Pull {
		backlog.Kind = TroubleBacklog
	}
	if setup.Pull {
		return backlog // no node sends it
	}
	return cmp.Or(s.unsendable(plan, setup.Contract), backlog)
}

// unsendable says what the running nodes lack, if there are any and they do.
func (s *survey) unsendable(plan, contract string) Trouble {
	anyHas := func(plan, contract string) bool {
		return slices.ContainsFunc(s.nodes, func(n Node) bool { return n.CanSend(plan, contract) })
	}
	switch {
	case anyHas(plan, contract) || !anyHas("", ""):
		return Trouble{}
	case !anyHas(plan, "") && anyHas("", contract):
		contract = ""
	case anyHas(plan, "") && !anyHas("", contract):
		plan = ""
	}
	return Trouble{Kind: TroubleUnsendable, Plan: plan, Contract: contract}
}

// worst returns up to limit of the tenants that were found, taking those of each kind in turn.
func (s *survey) worst(limit int) []TroubledTenant {
	tenants := make([]TroubledTenant, 0, len(s.found))
	for id, troubles := range s.found {
		tenants = append(tenants, TroubledTenant{ID: id, Troubles: byKind(troubles)})
	}
	worse := func(a, b TroubledTenant) int {
		return cmp.Or(compareTroubles(a.Troubles[0], b.Troubles[0]), cmp.Compare(a.ID, b.ID))
	}
	slices.SortFunc(tenants, worse)

	places, counts := make(map[string]int, len(tenants)), map[TroubleKind]int{}
	for _, t := range tenants {
		counts[t.Troubles[0].Kind]++
		places[t.ID] = counts[t.Troubles[0].Kind]
	}
	slices.SortStableFunc(tenants, func(a, b TroubledTenant) int { return places[a.ID] - places[b.ID] })
	return slices.SortedFunc(slices.Values(tenants[:min(len(tenants), limit)]), worse)
}

// measure counts what a tenant's trouble holds up, and what it has cost. Usage would count
// all that died, but costs more the longer no node has run.
func (s *survey) measure(ctx context.Context, t *TroubledTenant) error {
	counts, errCounts := s.d.store.Count(ctx, store.CountQuery{Tenant: t.ID, Unfinished: true})
	dead, errDead := s.d.store.Deliveries(ctx, store.DeliveryQuery{Tenant: t.ID, Status: StatusDead, Descending: true, Limit: maxDead + 1})
	dead = slices.DeleteFunc(dead, func(d store.Delivery) bool { return s.now.Sub(d.UpdatedAt) > 24*time.Hour })
	t.Pending, t.Dead, t.MoreDead = counts.Pending, min(len(dead), maxDead), len(dead) > maxDead
	return cmp.Or(errCounts, errDead)
}
