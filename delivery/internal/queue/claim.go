package queue

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/record"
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
	State record.Delivery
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

// Claim leases due deliveries, as far as the endpoint's state and the budget allow,
// or ends those that will never be sent. Loaded is the target that the view was
// loaded for.
func (v *Visit) Claim(loaded store.Target, budget Budget, lease int64) ([]Claim, Want) {
	due := v.due(loaded)
	want := Want{MaxInFlight: v.limit(), Backlog: len(v.View.Due) == loaded.Due || v.View.Incomplete}
	if why, ended := v.ending(); ended {
		for _, d := range due {
			v.kill(d, why, &want)
		}
		want.Due = deepLoad
		return nil, want
	}
	if v.parked() {
		return nil, v.expire(loaded, want)
	}
	room := min(v.room(), budget.Workers)
	// Probes alternate between the two ends of the queue, so that a run of
	// events that the receiver rejects does not hold up good ones.
	want.Newest = v.probesNewest()
	if room <= 0 || want.Newest != loaded.Newest {
		want.Backlog = len(due) > 0 || v.View.Incomplete
		return nil, want
	}
	claims, passed := make([]Claim, 0, min(room, len(due))), 0
	for _, d := range due {
		state, ours := v.stateOf(d, &want)
		if !ours {
			continue
		}
		if err := v.canSend(state.Contract); err != nil {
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
		want.Backlog = v.View.Incomplete // or else another visit would find no more
	}
	if !want.Backlog {
		want.Bytes = 0
	}
	want.Newest = v.probesNewest()
	return claims, want
}

// ending says why all of the endpoint's due deliveries end, if they do. A pause keeps
// the queue of one whose secrets cannot be read, so that they can be repaired.
func (v *Visit) ending() (why Ending, ended bool) {
	why, ended = Closed(&v.change.Endpoint, v.View.Settings)
	if !ended && v.Record.Err != nil && !v.change.Endpoint.Paused {
		return Ending{store.CauseSender, record.ErrUnreadable.Error()}, true
	}
	return why, ended
}

// expire ends the deliveries that have waited too long for a parked endpoint, and
// finds out when the next will have.
func (v *Visit) expire(loaded store.Target, want Want) Want {
	if loaded.Newest {
		return Want{MaxInFlight: want.MaxInFlight, Backlog: true}
	}
	oldest := v.Now
	for _, d := range v.View.Due {
		if _, ours := v.stateOf(d, &want); !ours {
			continue
		}
		if v.Now.Sub(d.DueAt) < v.Expiry {
			oldest, want.Backlog = d.DueAt, false
			break
		}
		why := Ending{store.CauseExpired, fmt.Sprintf("expired: it waited for its endpoint for %d days", v.Expiry/(24*time.Hour))}
		v.kill(d, why, &want)
		v.noticeDead(&v.Dead[len(v.Dead)-1])
		want.Due = deepLoad
	}
	uncovered := slices.ContainsFunc(v.Dead, func(d store.Delivery) bool { return d.OrderingKey != "" })
	want.Backlog = want.Backlog || uncovered || v.View.Incomplete
	if !want.Backlog {
		// The policy may shorten meanwhile, so no wait is longer than its grace.
		v.parkedUntil = Earlier(oldest.Add(v.Expiry), v.Now.Add(record.Grace))
	}
	return want
}

// stateOf decodes a due delivery's state. It ends the delivery, and reports false, if
// that is damaged or belongs to a deleted endpoint.
func (v *Visit) stateOf(d store.Delivery, want *Want) (state record.Delivery, ours bool) {
	state, err := v.Record.DecodeDelivery(d.Extra)
	switch {
	case err != nil:
		v.kill(d, Ending{store.CauseSender, "the delivery's record cannot be read"}, want)
	case state.Generation != v.Record.Setup.Generation && !errors.Is(v.Record.Err, record.ErrUnreadable):
		v.kill(d, Deleted, want)
		want.Due = deepLoad
	default:
		ours = true
	}
	return state, ours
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

func (v *Visit) probesNewest() bool { return v.probing() && v.pace.Probes%2 == 1 }

func (v *Visit) canSend(contract string) error {
	if v.CanSend == nil {
		return nil
	}
	return v.CanSend(contract)
}

// kill ends a delivery unsent, which may make the next of its key eligible.
func (v *Visit) kill(d store.Delivery, why Ending, want *Want) {
	want.Backlog = want.Backlog || d.OrderingKey != ""
	v.end(&d, store.StatusDead, why)
}

func (v *Visit) lease(d store.Delivery, state record.Delivery, lease int64) Claim {
	if v.probing() {
		v.pace.Probes++
	}
	if v.RateLimit() > 0 {
		v.pace.RateAt = v.pace.RateAt.Add(v.interval())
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

// FailingSince is when the endpoint's present run of failures began, or zero.
func (v *Visit) FailingSince() time.Time { return v.pace.FailingSince }
