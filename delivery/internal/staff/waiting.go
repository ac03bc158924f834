package staff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// maxAhead is how many of an endpoint's deliveries are searched for one that holds an ordering key.
const maxAhead = 10_000

// A wait is what is known about a pending delivery.
type wait struct {
	delivery.Delivery
	now      time.Time
	clock    func(time.Time) string
	endpoint delivery.Endpoint
	nodes    []delivery.Node
	// contract is the one that it was queued under.
	plan, contract string
	suspended      bool
	// behind is the id of the delivery that holds its ordering key, if any.
	behind string
}

// WhyWaiting returns a sentence for each thing that holds a pending delivery back, and none
// for a delivery with another status. Clock writes a time.
func WhyWaiting(ctx context.Context, d *delivery.Dispatcher, pending delivery.Delivery, clock func(time.Time) string) ([]string, error) {
	if pending.Status != delivery.StatusPending {
		return nil, nil
	}
	t := d.Tenant(pending.Tenant)
	e, err := t.Endpoint(ctx, pending.EndpointID)
	if errors.Is(err, delivery.ErrNotFound) || e.CreatedAt.After(pending.CreatedAt) {
		return []string{"Its endpoint was deleted, so it dies when it falls due."}, nil
	}
	now, errNow := record.Now(ctx, d.Store())
	nodes, errNodes := d.Nodes(ctx)
	plan, errPlan := t.Plan(ctx)
	suspended, errSuspended := t.Suspended(ctx)
	stored, errStored := d.Store().Deliveries(ctx, store.DeliveryQuery{Tenant: t.ID(), ID: pending.ID, Limit: 1})
	behind, errBehind := holderOfKey(ctx, t, pending)
	if err := cmp.Or(err, errNow, errNodes, errPlan, errSuspended, errStored, errBehind); err != nil || len(stored) == 0 {
		return nil, err
	}
	w := wait{
		Delivery: pending, now: now, clock: clock, endpoint: e, nodes: nodes,
		plan: plan, contract: record.DeliveryOf(&stored[0]).Contract, suspended: suspended, behind: behind,
	}
	reasons := slices.DeleteFunc([]string{w.onEndpoint(), w.onNodes(), w.onKey(), w.onTime()}, func(reason string) bool { return reason == "" })
	if len(reasons) == 0 {
		return []string{w.onTurn()}, nil
	}
	return reasons, nil
}

// holderOfKey returns the id of the delivery with d's ordering key that must finish first.
func holderOfKey(ctx context.Context, t *delivery.Tenant, d delivery.Delivery) (string, error) {
	if d.OrderingKey == "" {
		return "", nil
	}
	for _, status := range []delivery.Status{delivery.StatusInFlight, delivery.StatusPending} {
		q := delivery.DeliveryQuery{EndpointID: d.EndpointID, Status: status, OldestFirst: true, Limit: pageSize}
		for range maxAhead / pageSize {
			page, err := t.Deliveries(ctx, q)
			i := slices.IndexFunc(page.Items, func(other delivery.Delivery) bool { return other.OrderingKey == d.OrderingKey })
			switch {
			case err != nil || i >= 0 && page.Items[i].ID == d.ID:
				return "", err
			case i >= 0:
				return page.Items[i].ID, nil
			}
			if !page.More {
				break
			}
			q.After = page.Next
		}
	}
	return "", nil
}

func (w *wait) onEndpoint() string {
	switch e := &w.endpoint; {
	case w.suspended:
		return "Its tenant is suspended, so it dies when it falls due."
	case e.Blocked:
		return "Its endpoint is blocked, so it dies when it falls due."
	case !e.Active:
		return "Its endpoint is disabled, so it dies when it falls due."
	case e.Paused:
		return "Its endpoint is paused."
	case e.Unverified:
		return "Its endpoint has not been verified."
	case e.Pull && e.PulledAt.IsZero():
		return "It waits to be pulled, and its endpoint has never been polled."
	case e.Pull:
		return fmt.Sprintf("It waits to be pulled and acknowledged. Its endpoint was last polled at %s.", w.clock(e.PulledAt))
	case e.HeldUntil.After(w.now):
		return fmt.Sprintf("Its endpoint is held until %s, by its failures or by its receiver's Retry-After.", w.clock(e.HeldUntil))
	}
	return ""
}

func (w *wait) onNodes() string {
	anyHas := func(plan, contract string) bool {
		return slices.ContainsFunc(w.nodes, func(n delivery.Node) bool { return n.CanSend(plan, contract) })
	}
	if w.endpoint.Pull {
		return ""
	}
	if !anyHas("", "") {
		return "No node is running."
	}
	for _, need := range [][2]string{{w.plan, ""}, {"", w.endpoint.Contract}, {"", w.contract}, {w.plan, w.endpoint.Contract}, {w.plan, w.contract}} {
		if !anyHas(need[0], need[1]) {
			return "No running node has " + needs(need[0], need[1]) + "."
		}
	}
	return ""
}

func (w *wait) onKey() string {
	if w.behind == "" {
		return ""
	}
	return fmt.Sprintf("The delivery %s has the same ordering key, and must finish first.", w.behind)
}

func (w *wait) onTime() string {
	switch {
	case w.LastCause == delivery.CauseSender:
		return fmt.Sprintf("A fault on the sender's side held it back: %s.", w.LastError)
	case !w.NextRetryAt.After(w.now):
		return ""
	case w.Attempts == 0:
		return fmt.Sprintf("It is scheduled for %s.", w.clock(w.NextRetryAt))
	}
	return fmt.Sprintf("Its last attempt failed, and the next is due at %s.", w.clock(w.NextRetryAt))
}

// onTurn explains a delivery that nothing holds but the pace of its endpoint or of the nodes.
func (w *wait) onTurn() string {
	const due = "It is due, and waits for its turn"
	if rate := w.endpoint.RateLimit; rate > 0 {
		return fmt.Sprintf("%s under its endpoint's rate limit of %g a second.", due, rate)
	}
	for _, n := range w.nodes {
		if fault := Fault(n); fault != "" && !n.Gone {
			return fmt.Sprintf("%s. The node on %s has a fault. %s", due, n.Host, fault)
		}
	}
	return due + ", under the cap on its endpoint's requests in flight and any limits of its plan."
}
