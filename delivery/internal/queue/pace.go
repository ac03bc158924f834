package queue

import (
	"cmp"
	"time"

	"github.com/outhook/outhook/delivery/internal/record"
)

func (v *Visit) probing() bool {
	return v.Rules.ProbeFailures > 0 && v.change.Endpoint.Failures >= v.Rules.ProbeFailures
}

// maxInFlight is the endpoint's cap on requests in flight.
func (v *Visit) maxInFlight() int {
	setup := &v.Record.Setup
	limit := cmp.Or(setup.MaxInFlight, v.Rules.MaxInFlight)
	if setup.AppMaxInFlight == 0 && v.Rules.PlanMaxInFlight > 0 {
		return min(limit, v.Rules.PlanMaxInFlight)
	}
	return limit
}

// RateLimit is the endpoint's limit in requests a second, or 0 for none.
func (v *Visit) RateLimit() float64 {
	setup := &v.Record.Setup
	if plan := v.Rules.PlanRateLimit; setup.AppRateLimit == 0 && plan > 0 {
		return min(cmp.Or(setup.RateLimit, plan), plan)
	}
	return setup.RateLimit
}

// limit is how many requests may be in flight now.
func (v *Visit) limit() int {
	if v.probing() {
		return 1
	}
	return v.maxInFlight()
}

// room is how many requests may start now.
func (v *Visit) room() int {
	if v.Opens().After(v.Now) {
		return 0
	}
	room := v.limit() - v.live
	if v.RateLimit() > 0 {
		room = min(room, int(v.Now.Sub(v.pace.RateAt)/v.interval()))
	}
	return room
}

// Opens is when a visit can next do something with a delivery that is due, if no
// result comes first. A closed endpoint is always open to one, which ends them.
func (v *Visit) Opens() time.Time {
	switch {
	case v.closed():
		return v.Now
	case v.parked():
		return v.parkedUntil
	case v.live >= v.limit():
		return record.Never
	}
	at := v.pace.HoldUntil
	if v.probing() {
		at = Later(at, v.pace.ProbeAt)
	}
	if v.RateLimit() > 0 {
		at = Later(at, v.NextToken())
	}
	return at
}

// notBefore never sleeps through a lease's end. It is zero for an endpoint that is
// open, so that most visits leave its turn as it is.
func (v *Visit) notBefore() time.Time {
	at := v.Opens()
	if v.live > 0 {
		at = Earlier(at, v.firstExpiry)
	}
	if !at.After(v.Now) {
		return time.Time{}
	}
	return Ceil(at)
}

// NextToken is when the rate limit, which the endpoint must have, lets the
// next request start.
func (v *Visit) NextToken() time.Time { return Ceil(v.pace.RateAt.Add(v.interval())) }

// interval is the time that one token of the rate limit takes to accrue.
func (v *Visit) interval() time.Duration {
	return time.Duration(float64(time.Second)/v.RateLimit() + 0.999)
}

// fillBucket bounds the tokens accrued since the last visit. It allows a tenth of
// a second's worth, to make up for late timers, as far as the cap has room for
// them. One token always accrues, or an endpoint at its cap would fall short of
// its rate. So in any T seconds at most rate × T plus the cap start, and at most
// one more than that arrives.
func (v *Visit) fillBucket() {
	// These two are further ahead only if the clock has stepped back.
	v.pace.ProbeAt = Earlier(v.pace.ProbeAt, Ceil(v.Now.Add(v.Rules.MaxPause)))
	v.pace.RateAt = Earlier(v.pace.RateAt, v.Now)
	rate := v.RateLimit()
	if rate <= 0 {
		return
	}
	tokens := max(1, min(v.maxInFlight()-len(v.View.Leases), int(rate/10)))
	v.pace.RateAt = Later(v.pace.RateAt, v.Now.Add(-time.Duration(tokens)*v.interval())).UTC()
}
