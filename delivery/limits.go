package delivery

import (
	"cmp"
	"context"
	"fmt"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/store"
)

const defaultMaxEndpoints = 50

// Limits bound what a customer may set up for itself.
type Limits struct {
	// MaxEndpoints caps the tenant's endpoints. The default is 50.
	MaxEndpoints int
	// MaxInFlight is the highest cap that an endpoint may be given. The
	// default is [Config.MaxInFlight].
	MaxInFlight int
	// RateLimit, if set, is the highest rate that an endpoint may be given,
	// and the rate of one that is given none.
	RateLimit float64
}

// WithLimits returns the tenant with l applied to the endpoints that it creates
// and updates, for acting on a customer's behalf. A cap or a rate that the
// application set on an endpoint can then be lowered but not raised, and an
// endpoint that it blocked cannot be enabled or tested. It grants and denies
// nothing else: which methods a customer reaches is up to the caller.
func (t *Tenant) WithLimits(l Limits) *Tenant {
	limited := *t
	limited.limits = &l
	if limited.err == nil {
		limited.err = l.Validate()
	}
	return &limited
}

// Validate reports limits that cannot work.
func (l Limits) Validate() error {
	if l.MaxEndpoints < 0 {
		return invalid("MaxEndpoints", "is negative")
	}
	return checkPace(l.MaxInFlight, l.RateLimit)
}

// limitsUnder returns the limits that an edit must keep to, given the tenant's
// settings. They are nil when the application acts for itself.
func (t *Tenant) limitsUnder(settings store.Settings) *Limits {
	if t.limits == nil {
		return nil
	}
	plan := t.d.planLimits(settings)
	return new(Limits{
		MaxEndpoints: cmp.Or(plan.MaxEndpoints, t.limits.MaxEndpoints),
		MaxInFlight:  cmp.Or(plan.MaxInFlight, t.limits.MaxInFlight),
		RateLimit:    cmp.Or(plan.RateLimit, t.limits.RateLimit),
	})
}

func (d *Dispatcher) planLimits(settings store.Settings) Limits {
	return d.cfg.Plans[planName(settings)].Limits
}

// settingsForLimits reads the tenant's settings, if limitsUnder has a use for them.
func (t *Tenant) settingsForLimits(ctx context.Context) (store.Settings, error) {
	if t.limits == nil {
		return store.Settings{}, nil
	}
	return t.d.store.Settings(ctx, store.SettingsRequest{Tenant: t.id})
}

// checkRoom refuses another endpoint to a customer who has count of them.
func (t *Tenant) checkRoom(settings store.Settings, count int) error {
	limits := t.limitsUnder(settings)
	if limits == nil {
		return nil
	}
	if limit := cmp.Or(limits.MaxEndpoints, defaultMaxEndpoints); count >= limit {
		return &EndpointLimitError{Limit: limit}
	}
	return nil
}

func checkPace(maxInFlight int, rate float64) error {
	capRange := fmt.Sprintf("must be between 0 and %d", maxInFlightLimit)
	const rateRange = "must be 0 for none, or between one request a day and a million a second"
	switch {
	case maxInFlight < 0:
		return refuse("MaxInFlight", inputcode.Negative, capRange)
	case maxInFlight > maxInFlightLimit:
		return overLimit("MaxInFlight", inputcode.AboveLimit, maxInFlightLimit, capRange)
	case rate > maxRateLimit:
		return overLimit("RateLimit", inputcode.AboveLimit, maxRateLimit, rateRange)
	case rate == 0 || rate >= minRateLimit:
		return nil
	}
	return refuse("RateLimit", inputcode.RateTooLow, rateRange)
}

// applyPace sets the cap and the rate. A customer who asks for none gets the ceiling,
// unless that is a plan's: scheduling applies those, so that they end with the plan.
func (t *Tenant) applyPace(e *endpoint.Edit, u EndpointUpdate) (err error) {
	state, limits, plan := &e.Record.State, t.limitsUnder(e.Settings), t.d.planLimits(e.Settings)
	if u.MaxInFlight != nil {
		if state.MaxInFlight, err = t.d.maxInFlight(state, limits, *u.MaxInFlight); err != nil {
			return err
		}
		if *u.MaxInFlight == 0 && state.AppMaxInFlight == 0 && plan.MaxInFlight > 0 {
			state.MaxInFlight = 0
		}
	}
	if u.RateLimit != nil {
		state.RateLimit, err = rateLimit(state, limits, *u.RateLimit)
		if *u.RateLimit == 0 && state.AppRateLimit == 0 && plan.RateLimit > 0 {
			state.RateLimit = 0
		}
	}
	return err
}

func (d *Dispatcher) maxInFlight(state *extra.Endpoint, limits *Limits, asked int) (int, error) {
	if limits == nil {
		state.AppMaxInFlight = asked
		return asked, checkPace(asked, 0)
	}
	ceiling := cmp.Or(state.AppMaxInFlight, limits.MaxInFlight, d.cfg.MaxInFlight)
	if asked > ceiling {
		return 0, overLimit("MaxInFlight", inputcode.AboveLimit, float64(ceiling), fmt.Sprintf("the limit is %d", ceiling))
	}
	if asked == 0 && (state.AppMaxInFlight != 0 || ceiling < d.cfg.MaxInFlight) {
		return ceiling, nil
	}
	return asked, checkPace(asked, 0)
}

func rateLimit(state *extra.Endpoint, limits *Limits, asked float64) (float64, error) {
	if limits == nil {
		state.AppRateLimit = asked
		return asked, checkPace(0, asked)
	}
	ceiling := cmp.Or(state.AppRateLimit, limits.RateLimit)
	if ceiling != 0 && asked > ceiling {
		return 0, overLimit("RateLimit", inputcode.AboveLimit, ceiling, fmt.Sprintf("the limit is %.7g requests a second", ceiling))
	}
	return cmp.Or(asked, ceiling), checkPace(0, asked)
}
