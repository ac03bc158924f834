package queue

import (
	"cmp"
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/store"
)

// Never is the NotBefore of an endpoint that only an edit can wake.
var Never = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

// LargePayload is the size above which a delivery records its payload's, so that
// it can be counted against a budget before it is loaded.
const LargePayload = 32 << 10

// sweep is how many deliveries of a closed endpoint die in one visit.
const sweep = 500

// Claim is a delivery that has just been leased.
type Claim struct {
	store.Delivery
	State extra.Delivery
	// WasDue is when it fell due; its DueAt is now the end of the lease.
	WasDue time.Time
}

// Claim leases due deliveries, as far as the endpoint's state allows and pool
// has workers, or ends them if the endpoint is closed. Loaded is the target
// that the view was loaded for.
func (v *Visit) Claim(loaded store.Target, pool *Pool, lease int64) []Claim {
	if reason := v.closed(); reason != "" {
		for _, d := range v.View.Due {
			v.kill(d, reason)
		}
		if len(v.View.Due) > 0 && len(v.View.Due) == loaded.Due {
			v.Want.Due = sweep
		}
		return nil
	}

	room := v.room()
	if room <= 0 || len(v.View.Due) == 0 {
		return nil
	}
	// Probes alternate between the two ends of the queue, so that a run of
	// events that the receiver rejects does not hold up good ones.
	if newest := v.probing() && v.pace.Probes%2 == 1; newest != loaded.Newest {
		v.Want = Want{Due: 1, Newest: newest}
		return nil
	}

	claims := make([]Claim, 0, min(room, len(v.View.Due)))
	for _, d := range v.View.Due {
		state, err := extra.Decode[extra.Delivery](d.Extra)
		switch {
		case err != nil:
			v.kill(d, "the delivery's record cannot be read")
		case state.Generation != v.State.Generation:
			v.kill(d, reasonDeleted)
		case len(claims) < room && pool.Take(loaded.Key):
			claims = append(claims, v.lease(d, state, lease))
		default:
			return claims
		}
	}
	if v.limit() > v.Rules.MaxInFlight && len(claims) == loaded.Due {
		v.Want.Due = v.limit()
	}
	return claims
}

func (v *Visit) kill(d store.Delivery, reason string) {
	v.served = true
	d.LastError = reason
	v.write(&d, store.StatusDead, v.Now)
}

func (v *Visit) lease(d store.Delivery, state extra.Delivery, lease int64) Claim {
	v.served = true
	if v.probing() {
		v.pace.Probes++
	}
	if v.State.RateLimit > 0 {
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

func (v *Visit) probing() bool {
	return v.Rules.ProbeFailures > 0 && v.change.Endpoint.Failures >= v.Rules.ProbeFailures
}

// limit is how many requests may be in flight.
func (v *Visit) limit() int {
	if v.probing() {
		return 1
	}
	return cmp.Or(v.State.MaxInFlight, v.Rules.MaxInFlight)
}

// room is how many requests may start now.
func (v *Visit) room() int {
	if v.opens().After(v.Now) {
		return 0
	}
	room := v.limit() - v.live
	if v.State.RateLimit > 0 {
		room = min(room, int(v.Now.Sub(v.pace.RateAt)/v.interval()))
	}
	return room
}

// opens is when the next request may start, if no result comes first.
func (v *Visit) opens() time.Time {
	if v.change.Endpoint.Paused || v.State.Unverified || v.live >= v.limit() {
		return Never
	}
	at := v.pace.HoldUntil
	if v.probing() {
		at = Later(at, v.pace.ProbeAt)
	}
	if v.State.RateLimit > 0 {
		at = Later(at, v.NextToken())
	}
	return at
}

// notBefore sends an endpoint that was served to the back of the line, keeps
// the place of one that was not, and never sleeps through a lease's end.
func (v *Visit) notBefore() time.Time {
	at := v.Now
	if !v.served {
		at = Earlier(at, v.View.Endpoint.NotBefore)
	}
	if opens := v.opens(); opens.After(v.Now) && v.closed() == "" {
		at = opens
	}
	if v.live > 0 {
		at = Earlier(at, v.firstExpiry)
	}
	return Ceil(at)
}

// NextToken is when the rate limit, which the endpoint must have, lets the
// next request start.
func (v *Visit) NextToken() time.Time { return Ceil(v.pace.RateAt.Add(v.interval())) }

// interval is the time that one token of the rate limit takes to accrue.
func (v *Visit) interval() time.Duration {
	return time.Duration(float64(time.Second)/v.State.RateLimit + 0.999)
}

// fillBucket bounds the tokens accrued since the last visit. It allows a tenth
// of a second's worth, to make up for late timers, but tokens and requests in
// flight together never exceed the cap: that is what keeps arrivals in any T
// seconds within rate × T plus the cap.
func (v *Visit) fillBucket() {
	if v.State.RateLimit <= 0 {
		return
	}
	free := cmp.Or(v.State.MaxInFlight, v.Rules.MaxInFlight) - len(v.View.InFlight)
	tokens := max(0, min(free, max(1, int(v.State.RateLimit/10))))
	v.pace.RateAt = Later(v.pace.RateAt, v.Now.Add(-time.Duration(tokens)*v.interval())).UTC()
}
