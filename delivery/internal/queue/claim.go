package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/store"
)

// LargePayload is the size above which a delivery records its payload's, so that
// it can be counted against a budget before it is loaded.
const LargePayload = 32 << 10

// deepLoad is how many deliveries a visit loads in order to end them, or to look
// past those that it cannot send.
const deepLoad = 500

// Claim is a delivery that has just been leased.
type Claim struct {
	store.Delivery
	State extra.Delivery
	// WasDue is when it fell due; its DueAt is now the end of the lease.
	WasDue time.Time
}

// Want is what an endpoint needs at its next visit, as far as this one can tell.
type Want struct {
	// Backlog reports that more deliveries are due, or may be.
	Backlog bool
	// MaxInFlight is how many requests the endpoint may have in flight.
	MaxInFlight int
	// Due and Newest ask for more due deliveries than usual, or for the newest.
	Due    int
	Newest bool
	// Bytes is the size of the large payloads at the front of the queue, and
	// MinBytes that of the first one still to go.
	Bytes, MinBytes int
	// Unsendable says why this node left a due delivery to another.
	Unsendable error
}

// Claim leases due deliveries, as far as the endpoint's state and the budget
// allow, or ends them if the endpoint is closed. Loaded is the target that the
// view was loaded for.
func (v *Visit) Claim(loaded store.Target, budget Budget, lease int64) ([]Claim, Want) {
	due := v.due(loaded)
	want := Want{MaxInFlight: v.limit(), Backlog: len(v.View.Due) == loaded.Due}
	if reason := v.closed(); reason != "" {
		for _, d := range due {
			v.kill(d, reason, &want)
		}
		want.Due = deepLoad
		return nil, want
	}

	room := min(v.room(), budget.Workers)
	// Probes alternate between the two ends of the queue, so that a run of
	// events that the receiver rejects does not hold up good ones.
	if want.Newest = v.probesNewest(); room <= 0 || want.Newest != loaded.Newest {
		want.Backlog = len(due) > 0
		return nil, want
	}

	claims, passed := make([]Claim, 0, min(room, len(due))), 0
	for _, d := range due {
		state, err := extra.Decode[extra.Delivery](d.Extra)
		if err != nil {
			v.kill(d, "the delivery's record cannot be read", &want)
			continue
		}
		if state.Generation != v.State.Generation {
			v.kill(d, reasonDeleted, &want)
			want.Due = deepLoad
			continue
		}
		if err := v.canSend(&state); err != nil {
			want.Unsendable, want.Due = err, deepLoad
			passed++
			continue
		}
		want.Bytes += state.Bytes
		if len(claims) == room || state.Bytes > budget.Bytes {
			want.Backlog, want.MinBytes = true, cmp.Or(want.MinBytes, state.Bytes)
			continue
		}
		budget.Bytes -= state.Bytes
		claims = append(claims, v.lease(d, state, lease))
	}
	if passed == len(due) && (loaded.Due >= deepLoad || len(due) < loaded.Due) {
		want.Backlog = false // another visit would find no more
	}
	if !want.Backlog {
		want.Bytes = 0
	}
	want.Newest = v.probesNewest()
	return claims, want
}

// due returns the deliveries that may be claimed, longest due first: those that
// were eligible, and the successors of those that this visit has finished.
func (v *Visit) due(loaded store.Target) []store.Delivery {
	if len(v.View.Successors) == 0 || loaded.Newest {
		return v.View.Due
	}
	finished := map[string]bool{}
	for i := range v.change.Deliveries {
		d := &v.change.Deliveries[i]
		finished[d.OrderingKey] = d.Status.Finished()
	}
	due := slices.Clone(v.View.Due)
	for _, d := range v.View.Successors {
		if finished[d.OrderingKey] && !d.DueAt.After(v.Now) {
			due = append(due, d)
		}
	}
	slices.SortFunc(due, func(a, b store.Delivery) int { return cmp.Or(a.DueAt.Compare(b.DueAt), cmp.Compare(a.Seq, b.Seq)) })
	return due
}

func (v *Visit) probesNewest() bool { return v.probing() && v.State.Probes%2 == 1 }

func (v *Visit) canSend(state *extra.Delivery) error {
	if v.CanSend == nil {
		return nil
	}
	return v.CanSend(state)
}

// kill ends a delivery unsent, which may make the next of its key eligible.
func (v *Visit) kill(d store.Delivery, reason string, want *Want) {
	v.served = true
	want.Backlog = want.Backlog || d.OrderingKey != ""
	d.LastError = reason
	v.write(&d, store.StatusDead, v.Now)
}

func (v *Visit) lease(d store.Delivery, state extra.Delivery, lease int64) Claim {
	v.served = true
	if v.probing() {
		v.State.Probes++
	}
	if v.RateLimit() > 0 {
		v.State.RateAt = v.State.RateAt.Add(v.interval())
	}
	wasDue := d.DueAt
	d.Lease = lease
	d.Attempts++
	v.write(&d, store.StatusInFlight, v.Now.Add(v.Rules.Lease))
	v.addLease(d.DueAt)
	return Claim{Delivery: d, State: state, WasDue: wasDue}
}

func (v *Visit) addLease(end time.Time) {
	if v.live == 0 || end.Before(v.firstExpiry) {
		v.firstExpiry = end
	}
	v.live++
}
