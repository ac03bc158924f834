package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

// Plan gives a tenant rules of its own, whatever contracts its endpoints use. A
// zero field changes nothing. See [Config.Plans] and [Tenant.SetPlan].
type Plan struct {
	// Retry replaces the contract's. Start from [retrypolicy.Default].
	Retry retrypolicy.Policy
	// Disable replaces the contract's. If neither has one, the default rule
	// follows the plan's retries.
	Disable DisableRule
	// Limits replace those given to [Tenant.WithLimits], field by field. The cap and
	// the rate also hold back the tenant's existing endpoints, except those on which
	// the application has set its own.
	Limits Limits
	// Retention shortens [Config.Retention]. When a tenant comes to a shorter one, what it
	// has stored keeps the longer for seven more days.
	Retention time.Duration
}

func (p Plan) validate(retention time.Duration) error {
	if !p.Retry.IsZero() {
		if err := validateRetry(p.Retry); err != nil {
			return err
		}
	}
	if err := p.Limits.Validate(); err != nil {
		return fmt.Errorf("its Limits cannot work: %w", err)
	}
	switch forEver := retention == KeepForever; {
	case p.Retention < 0 && p.Retention != KeepForever:
		return errors.New("its Retention is negative")
	case !forEver && (p.Retention > retention || p.Retention == KeepForever):
		return fmt.Errorf("its Retention is longer than Config.Retention, which is %v", retention)
	}
	return p.Disable.validate()
}

// SetPlan puts the tenant on one of [Config.Plans], or on none if name is empty. It
// applies at once, also to deliveries that are queued.
func (t *Tenant) SetPlan(ctx context.Context, name string) error {
	name = strings.TrimSpace(name)
	if _, known := t.d.cfg.Plans[name]; !known && name != "" {
		return cmp.Or(t.err, invalid("Plan", fmt.Sprintf("%.256q is not in Config.Plans, which has %q", name, slices.Sorted(maps.Keys(t.d.cfg.Plans)))))
	}
	err := t.changeSettings(ctx, func(now time.Time, _ *store.Settings, state *record.Tenant) []store.TrailEntry {
		old := state.Plan
		if old == name {
			return nil
		}
		state.Left = slices.DeleteFunc(state.Left, func(l record.LeftPlan) bool { return l.Plan == old || now.Sub(l.At) >= record.Grace })
		state.Plan, state.Left = name, append(state.Left, record.LeftPlan{Plan: old, At: now.UTC()})
		return t.trail(ChangePlan, "", record.FieldChange{Name: "Plan", Old: old, New: name})
	})
	if err != nil {
		return err
	}
	// The queue must not wait for the earlier plan's limits.
	return t.d.endpoints.Reschedule(ctx, store.EndpointQuery{Tenant: t.id})
}

// Plan returns the name of the tenant's plan, or "" if it has none.
func (t *Tenant) Plan(ctx context.Context) (string, error) {
	s, err := t.settings(ctx)
	return record.TenantOf(s).Plan, err
}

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
// endpoint that it blocked cannot be tested or unblocked, nor its URL used again.
// Its changes are marked as a customer's, and [Tenant.Changes] shows it less. It
// grants and denies nothing else: which methods a customer reaches is up to the caller.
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
	return d.cfg.Plans[record.TenantOf(settings).Plan].Limits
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
func (t *Tenant) applyPace(e *record.Edit, u EndpointUpdate) (err error) {
	setup, limits, plan := &e.Record.Setup, t.limitsUnder(e.Settings), t.d.planLimits(e.Settings)
	if u.MaxInFlight != nil {
		if setup.MaxInFlight, err = t.d.maxInFlight(setup, limits, *u.MaxInFlight); err != nil {
			return err
		}
		if *u.MaxInFlight == 0 && setup.AppMaxInFlight == 0 && plan.MaxInFlight > 0 {
			setup.MaxInFlight = 0
		}
	}
	if u.RateLimit != nil {
		setup.RateLimit, err = rateLimit(setup, limits, *u.RateLimit)
		if *u.RateLimit == 0 && setup.AppRateLimit == 0 && plan.RateLimit > 0 {
			setup.RateLimit = 0
		}
	}
	return err
}

func (d *Dispatcher) maxInFlight(setup *record.Setup, limits *Limits, asked int) (int, error) {
	if limits == nil {
		setup.AppMaxInFlight = asked
		return asked, checkPace(asked, 0)
	}
	ceiling := cmp.Or(setup.AppMaxInFlight, limits.MaxInFlight, d.cfg.MaxInFlight)
	if asked > ceiling {
		return 0, overLimit("MaxInFlight", inputcode.AboveLimit, float64(ceiling), fmt.Sprintf("the limit is %d", ceiling))
	}
	if asked == 0 && (setup.AppMaxInFlight != 0 || ceiling < d.cfg.MaxInFlight) {
		return ceiling, nil
	}
	return asked, checkPace(asked, 0)
}

func rateLimit(setup *record.Setup, limits *Limits, asked float64) (float64, error) {
	if limits == nil {
		setup.AppRateLimit = asked
		return asked, checkPace(0, asked)
	}
	ceiling := cmp.Or(setup.AppRateLimit, limits.RateLimit)
	if ceiling != 0 && asked > ceiling {
		return 0, overLimit("RateLimit", inputcode.AboveLimit, ceiling, fmt.Sprintf("the limit is %.7g requests a second", ceiling))
	}
	return cmp.Or(asked, ceiling), checkPace(0, asked)
}
