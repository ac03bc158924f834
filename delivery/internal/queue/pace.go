package queue

import (
	"cmp"
	"time"
)

func (v *Visit) probing() bool {
	return v.Rules.ProbeFailures > 0 && v.change.Endpoint.Failures >= v.Rules.ProbeFailures
}

// maxInFlight is the endpoint's cap on requests in flight.
func (v *Visit) maxInFlight() int {
	limit := cmp.Or(v.State.MaxInFlight, v.Rules.MaxInFlight)
	if v.State.AppMaxInFlight == 0 && v.Rules.PlanMaxInFlight > 0 {
		return min(limit, v.Rules.PlanMaxInFlight)
	}
	return limit
}

// RateLimit is the endpoint's limit in requests a second, or 0 for none.
func (v *Visit) RateLimit() float64 {
	if plan := v.Rules.PlanRateLimit; v.State.AppRateLimit == 0 && plan > 0 {
		return min(cmp.Or(v.State.RateLimit, plan), plan)
	}
	return v.State.RateLimit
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
		room = min(room, int(v.Now.Sub(v.State.RateAt)/v.interval()))
	}
	return room
}

// Opens is when the next request may start, if no result comes first. A closed
// endpoint is always open to a visit, which ends its deliveries.
func (v *Visit) Opens() time.Time {
	switch {
	case v.closed() != "":
		return v.Now
	case v.change.Endpoint.Paused || v.State.Unverified || v.live >= v.limit():
		return Never
	}
	at := v.State.HoldUntil
	if v.probing() {
		at = Later(at, v.State.ProbeAt)
	}
	if v.RateLimit() > 0 {
		at = Later(at, v.NextToken())
	}
	return at
}

// notBefore sends an endpoint that was served to the back of the ready list,
// keeps the place of one that was not, and never sleeps through a lease's end.
func (v *Visit) notBefore() time.Time {
	at := v.Now
	if !v.served {
		at = Earlier(at, v.View.Endpoint.NotBefore)
	}
	if opens := v.Opens(); opens.After(v.Now) {
		at = opens
	}
	if v.live > 0 {
		at = Earlier(at, v.firstExpiry)
	}
	return Ceil(at)
}

// NextToken is when the rate limit, which the endpoint must have, lets the
// next request start.
func (v *Visit) NextToken() time.Time { return Ceil(v.State.RateAt.Add(v.interval())) }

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
	rate := v.RateLimit()
	if rate <= 0 {
		return
	}
	tokens := max(1, min(v.maxInFlight()-len(v.View.InFlight), int(rate/10)))
	emptyAt := Earlier(v.State.RateAt, v.Now) // it is later only if the clock has stepped back
	v.State.RateAt = Later(emptyAt, v.Now.Add(-time.Duration(tokens)*v.interval())).UTC()
}
