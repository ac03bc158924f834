package e2e

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

// customers are two more tenants, whom a fleet serves beside its workload. The
// endpoints of one break and are mended, and the other erases events.
type customers struct {
	*fleet
	store          sqlStore
	d              *delivery.Dispatcher
	rc             *receiver
	notices        *inbox
	flaky, private *delivery.Tenant

	changes int
	// kept are the events that no erasure selected.
	kept []string
}

var flakyEndpoints = numbered("flaky", 2)

// personal is in each event that is erased, and in its label.
const personal = "<personal>"

// perErasure is how many events each erasure removes, and how many it keeps.
const perErasure = 5

func newCustomers(f *fleet, notices *inbox) *customers {
	c := &customers{fleet: f, rc: newReceiver(f.t, goneIfAsked), notices: notices}
	c.connect()
	for tenant, ids := range map[*delivery.Tenant][]string{c.flaky: flakyEndpoints, c.private: {"shop"}} {
		for _, id := range ids {
			_, err := tenant.CreateEndpoint(f.t.Context(), delivery.EndpointSpec{ID: id, URL: c.rc.url + "/" + id, Secret: secret, Contract: strict})
			require.NoError(f.t, err)
		}
	}
	return c
}

func (c *customers) connect() {
	c.store = c.db.open(c.t)
	c.d = dispatcher(c.t, c.store, c.w.config())
	c.flaky, c.private = c.d.Tenant("flaky"), c.d.Tenant("private")
}

// countChanges counts the records in a tenant's trail by their kind.
func countChanges(t *testing.T, tenant *delivery.Tenant, endpointID string) map[delivery.ChangeKind]int {
	counts := map[delivery.ChangeKind]int{}
	for _, c := range trailOf(t, tenant, endpointID) {
		counts[c.Kind]++
	}
	return counts
}

// insist repeats a call that the last fault may have broken.
func (c *customers) insist(what string, call func(context.Context) error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	c.await(what, func(tally) bool {
		err := call(ctx)
		require.NoError(c.t, ctx.Err(), "gave up waiting until %s: %v", what, err)
		return err == nil
	})
}

// awaitFlaky waits until the last change has had its effect. Only a write is sure
// to reach the new primary after a failover, so one comes first.
func (c *customers) awaitFlaky() {
	c.insist("the store takes writes", c.flaky.Unsuspend)
	c.await("the flaky endpoints have answered", func(tally) bool {
		s, err := c.flaky.Stats(c.t.Context())
		return err == nil && s.Pending+s.InFlight == 0
	})
}

// breakOrMend has the flaky endpoints disabled, and the next time recover. It does
// not wait for that, so the next faults meet the notices on their way.
func (c *customers) breakOrMend() {
	c.awaitFlaky()
	for _, id := range flakyEndpoints {
		c.insist("an endpoint is enabled", func(ctx context.Context) error { return c.flaky.EnableEndpoint(ctx, id) })
	}
	e := event("flaky", fmt.Sprint([]string{"refuse", "accept"}[c.changes%2], c.changes))
	c.insist("an event is enqueued", func(ctx context.Context) error { return errorOf(c.d.Enqueue(ctx, e)) })
	c.changes++
}

func (c *customers) checkNotices() (count int) {
	c.awaitFlaky()
	for _, id := range flakyEndpoints {
		story := storyInLog(c.t, c.flaky, id)
		require.Len(c.t, story, c.changes)
		c.await("every notice is taken", func(tally) bool { return len(c.notices.firstTaken(id)) >= len(story) })
		assert.Equal(c.t, story, c.notices.firstTaken(id))
		count += len(story)
		trail := countChanges(c.t, c.flaky, id)
		assert.Equal(c.t, (c.changes+1)/2, trail[delivery.ChangeDisabled], "records of disabling")
		assert.Equal(c.t, c.changes/2, trail[delivery.ChangeEnabled], "records of enabling")
	}
	return count
}

// erase enqueues events on one ordering key, and erases every other one as they are sent.
func (c *customers) erase() {
	labels := map[string]string{"user": fmt.Sprint(personal, len(c.kept))}
	var batch []delivery.Event
	for range perErasure {
		doomed, kept := event("private", fmt.Sprint("doomed", len(c.kept))), event("private", fmt.Sprint("kept", len(c.kept)))
		doomed.Data, doomed.Body, doomed.ContentType, doomed.Labels = nil, bytes.Repeat([]byte(personal), 1+len(c.kept)%7*100), "text/plain", labels
		doomed.OrderingKey, kept.OrderingKey = "order", "order"
		batch, c.kept = append(batch, doomed, kept), append(c.kept, kept.ID)
	}
	c.insist("events are enqueued", func(ctx context.Context) error { return errorOf(c.d.EnqueueBatch(ctx, batch)) })
	c.insist("events are erased", func(ctx context.Context) error {
		return errorOf(c.private.EraseEvents(ctx, delivery.EventSelector{Labels: labels}))
	})
}

// checkErasure closes the last store on the database, so the fleet must have stopped.
func (c *customers) checkErasure() (erased int) {
	c.insist("the store takes writes", c.private.Unsuspend)
	stored, _ := readFeed(c.t, c.private, "")
	assert.Equal(c.t, c.kept, stored)
	var firstSent []string
	for _, id := range c.rc.got() {
		if strings.HasPrefix(id, "kept") && !slices.Contains(firstSent, id) {
			firstSent = append(firstSent, id)
		}
	}
	assert.Equal(c.t, c.kept, firstSent, "the rest of the ordering key goes on")
	assert.Equal(c.t, len(c.kept)/perErasure, countChanges(c.t, c.private, "")[delivery.ChangeEventsErased], "records of erasure")
	used, accepted := usageOf(c.t, c.private), slices.Compact(slices.Sorted(slices.Values(c.rc.got())))
	accepted = slices.DeleteFunc(accepted, func(id string) bool { return strings.HasPrefix(id, "accept") }) // the other tenant's
	assert.Equal(c.t, 2*len(c.kept), used.Events, "usage counts what was erased")
	assert.GreaterOrEqual(c.t, used.Succeeded, len(c.kept))
	assert.LessOrEqual(c.t, used.Succeeded, len(accepted))
	require.NoError(c.t, c.store.Close())
	assert.Zero(c.t, bytes.Count(c.db.contents(c.t), []byte(personal)), "what was erased")
	return len(c.kept)
}
