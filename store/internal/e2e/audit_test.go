package e2e

import (
	"bytes"
	"context"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

// outcome is how a workload ended, with every promise kept.
type outcome struct {
	tally
	succeeded, dead, pulled int
	// lost counts attempts whose lease ran out or that got no answer.
	lost int
}

// audit compares the store with what was acknowledged and received. It holds
// one tenant's records at a time, and then removes them.
func (l *ledger) audit(t *testing.T, s store.Store, d *delivery.Dispatcher) outcome {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	var o outcome
	everyones := usageByTenant(t, d.Usage)
	for i := range l.w.Tenants {
		tenant := d.Tenant(tenantName(i))
		numbers := l.auditFeed(t, tenant, i)
		used := delivery.Usage{Events: len(numbers)}
		for endpoint := range l.w.FanOut {
			o.lost += l.auditEndpoint(t, tenant, endpoint, numbers, &used)
		}
		o.succeeded += used.Succeeded
		o.dead += used.Dead
		if l.w.pulls(i) {
			l.auditPulls(t, tenant, numbers, &used)
			o.pulled += len(numbers)
		}
		require.Empty(t, l.counts.broken, "broken promises, with seed %d", l.w.Seed)
		l.auditTrail(t, tenant, i)
		require.Equal(t, used, everyones[tenant.ID()], "the usage of %s among all tenants'", tenant.ID())
		auditUsage(t, s, tenant, slices.Collect(maps.Keys(numbers)), used)
	}
	l.auditRate()
	for c, spare := range l.spare {
		// A node that takes a silence for its own fault spends no attempt on it.
		assert.GreaterOrEqual(t, spare, 0, "attempt %d of %s was answered, and sent again", c.Attempt, c.DeliveryID)
	}
	o.tally = l.counts
	require.Empty(t, o.broken, "broken promises, with seed %d", l.w.Seed)
	require.Equal(t, len(l.slots), o.succeeded+o.dead)
	return o
}

// auditFeed returns the number of each stored event, by id.
func (l *ledger) auditFeed(t *testing.T, tenant *delivery.Tenant, first int) map[string]int {
	numbers, stored := map[string]int{}, map[int]bool{}
	eachItem(t, "", func(after string) (delivery.Page[delivery.StoredEvent], error) {
		return tenant.Feed(t.Context(), delivery.FeedQuery{After: after, Limit: 1000})
	}, func(e *delivery.StoredEvent) {
		n, err := strconv.Atoi(e.IdempotencyKey)
		require.NoError(t, err)
		l.check(!stored[n], n, "it is in the feed twice")
		l.check(n < l.w.Lanes || stored[n-l.w.Lanes], n, "it is in the feed without the event before it")
		l.check(l.eventIDs[n] == digestOf(e.ID), n, "it is stored under another id than was acknowledged")
		l.check(bytes.Equal(e.Data, l.w.data(n)), n, "its payload has changed")
		numbers[e.ID], stored[n] = n, true
	})
	for n := first; n < l.w.Events; n += l.w.Tenants {
		l.check(stored[n], n, "it was acknowledged and is not stored")
	}
	return numbers
}

// attemptLog sums up one delivery's attempts.
type attemptLog struct {
	count, permanent, successes int
	// cutOff counts those that an outage of the sender's spent.
	cutOff      int
	misnumbered bool
}

// auditEndpoint adds to used, and returns how many attempts were lost.
func (l *ledger) auditEndpoint(t *testing.T, tenant *delivery.Tenant, endpoint int, numbers map[string]int, used *delivery.Usage) (lost int) {
	id, policy := strconv.Itoa(endpoint), quickRetries(l.w.Attempts)
	logs := map[string]attemptLog{}
	eachItem(t, "", func(after string) (delivery.Page[delivery.Attempt], error) {
		return tenant.Attempts(t.Context(), delivery.AttemptQuery{EndpointID: id, OldestFirst: true, After: after, Limit: 1000})
	}, func(a *delivery.Attempt) {
		log := logs[a.DeliveryID]
		log.count++
		used.Attempts++
		l.check(!strings.Contains(a.Error, string(proxyDown)), -1, "the proxy's outage spent an attempt")
		log.misnumbered = log.misnumbered || a.Number != log.count
		switch {
		case a.Error == "":
			log.successes++
		case strings.Contains(a.Error, string(resolverDown)):
			log.cutOff++
		case a.Status == 0:
			lost++
		case policy.Classify(a.Status) == retrypolicy.Permanent:
			log.permanent++
		}
		logs[a.DeliveryID] = log
	})

	found := map[int]int{}
	eachItem(t, "", func(after string) (delivery.Page[delivery.Delivery], error) {
		return tenant.Deliveries(t.Context(), delivery.DeliveryQuery{EndpointID: id, After: after, Limit: 1000})
	}, func(d *delivery.Delivery) {
		n, ok := numbers[d.EventID]
		require.True(t, ok, "delivery %s has no event", d.ID)
		found[n]++
		s, log := l.slot(n, endpoint), logs[d.ID]
		l.check(d.Attempts <= policy.MaxAttempts && log.permanent <= policy.MaxPermanent, n, "its budget was exceeded")
		l.check(log.count == d.Attempts && !log.misnumbered, n, "its log does not hold each attempt once")
		l.check(bits.Len32(s.attempts)-1 <= d.Attempts, n, "an attempt was sent and not counted")
		switch d.Status {
		case delivery.StatusSucceeded:
			used.Succeeded++
			l.check(s.accepted && log.successes == 1, n, "it succeeded without exactly one logged acceptance")
		case delivery.StatusDead:
			used.Dead++
			l.check(log.cutOff < d.Attempts, n, "it died of the resolver's outage")
			l.check(d.LastError != "" && log.successes == 0, n, "it is dead without a reason")
			l.check(d.Attempts == policy.MaxAttempts || log.permanent == policy.MaxPermanent, n, "it is dead with attempts to spare")
		default:
			l.check(false, n, "it is stuck as "+string(d.Status))
		}
	})
	for _, n := range numbers {
		l.check(found[n] == 1, n, "it does not have exactly one delivery for each endpoint")
	}
	return lost
}

// auditPulls checks that each event was pulled, and acknowledged once.
func (l *ledger) auditPulls(t *testing.T, tenant *delivery.Tenant, numbers map[string]int, used *delivery.Usage) {
	found := 0
	eachItem(t, "", func(after string) (delivery.Page[delivery.Delivery], error) {
		return tenant.Deliveries(t.Context(), delivery.DeliveryQuery{EndpointID: pullEndpoint, After: after, Limit: 1000})
	}, func(d *delivery.Delivery) {
		found++
		l.check(d.Status == delivery.StatusSucceeded && d.Attempts == 1, numbers[d.EventID], "it was not acknowledged exactly once")
	})
	assert.Len(t, numbers, found, "deliveries of the pull endpoint")
	for _, n := range numbers {
		l.check(l.pulled[n], n, "its consumer missed it")
	}
	used.Succeeded += found
	used.Attempts += found
}

// trailOf returns a tenant's changes, oldest first.
func trailOf(t *testing.T, tenant *delivery.Tenant, endpointID string) (changes []delivery.Change) {
	eachItem(t, "", func(after string) (delivery.Page[delivery.Change], error) {
		return tenant.Changes(t.Context(), delivery.ChangeQuery{EndpointID: endpointID, After: after, Limit: 1000})
	}, func(c *delivery.Change) { changes = append(changes, *c) })
	slices.Reverse(changes)
	return changes
}

// auditTrail checks that each creation and each edit left one record, however often it was tried.
func (l *ledger) auditTrail(t *testing.T, tenant *delivery.Tenant, first int) {
	var want []delivery.Change
	for endpoint := range l.w.FanOut {
		want = append(want, delivery.Change{EndpointID: strconv.Itoa(endpoint), Kind: delivery.ChangeCreated})
	}
	if l.w.pulls(first) {
		want = append(want, delivery.Change{EndpointID: pullEndpoint, Kind: delivery.ChangeCreated})
	}
	description := delivery.FieldChange{Name: "Description"}
	for n := first; n < l.w.Events; n += l.w.Tenants {
		if l.w.edits(n) {
			description.Old, description.New = description.New, strconv.Itoa(n)
			want = append(want, delivery.Change{EndpointID: "0", Actor: editor(n), Kind: delivery.ChangeUpdated, Fields: []delivery.FieldChange{description}})
		}
	}
	var got []delivery.Change
	for _, c := range trailOf(t, tenant, "") {
		if c.Kind == delivery.ChangeCreated {
			c.Fields = nil
		}
		got = append(got, delivery.Change{EndpointID: c.EndpointID, Actor: c.Actor, Kind: c.Kind, Fields: c.Fields})
	}
	require.Equal(t, want, got, "the trail of %s", tenant.ID())
}

// usageByTenant adds up the days of a listing.
func usageByTenant(t *testing.T, list func(context.Context, delivery.UsageQuery) (delivery.Page[delivery.Usage], error)) map[string]delivery.Usage {
	sums := map[string]delivery.Usage{}
	eachItem(t, "", func(after string) (delivery.Page[delivery.Usage], error) {
		return list(t.Context(), delivery.UsageQuery{After: after, Limit: 20})
	}, func(u *delivery.Usage) {
		sum := sums[u.Tenant]
		sum.Events += u.Events
		sum.Succeeded += u.Succeeded
		sum.Dead += u.Dead
		sum.Attempts += u.Attempts
		sums[u.Tenant] = sum
	})
	return sums
}

func usageOf(t *testing.T, tenant *delivery.Tenant) delivery.Usage {
	return usageByTenant(t, tenant.Usage)[tenant.ID()]
}

// auditUsage checks a tenant's usage, and again once some of its events have been erased
// and retention has removed the rest.
func auditUsage(t *testing.T, s store.Store, tenant *delivery.Tenant, eventIDs []string, want delivery.Usage) {
	require.Equal(t, want, usageOf(t, tenant), "the usage of %s", tenant.ID())
	require.NoError(t, errorOf(tenant.EraseEvents(t.Context(), delivery.EventSelector{IDs: eventIDs[:1+len(eventIDs)/10]})))
	// A node would keep the longer retention for seven days, so this asks the store.
	prune := store.PruneRequest{Tenant: tenant.ID(), Limit: 500, Expired: func(time.Time, store.Candidate) bool { return true }}
	for more := true; more; {
		result, err := s.Prune(t.Context(), prune)
		require.NoError(t, err)
		more = len(result.Examined) > 0
	}
	require.NoError(t, errorOf(s.Sweep(t.Context(), store.SweepRequest{Limit: 500})))
	require.Empty(t, deliveries(t, tenant))
	require.Equal(t, want, usageOf(t, tenant), "the usage of %s without its events", tenant.ID())
}

// auditRate checks that at most rate × T plus the cap arrived in any T seconds.
func (l *ledger) auditRate() {
	for _, arrivals := range l.paced {
		for i := range arrivals {
			for j := i; j < len(arrivals); j++ {
				// The store's clock and this one may tick a little apart.
				span := arrivals[j].Sub(arrivals[i]) + time.Millisecond
				l.check(float64(j-i+1) <= l.w.RateLimit*span.Seconds()+float64(l.w.limit(0)), -1, "a rate limit was exceeded")
			}
		}
	}
}
