package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/retrypolicy"
)

// DisableRule says when a failing endpoint is disabled.
//
// If it is wholly zero, that takes 100 failures over at least an hour. Under a retry
// policy that goes on for longer than the default one, it takes 100 failures over
// that policy's whole length, so that deliveries get the retries that it promises.
// If you set any field, the others get no defaults.
type DisableRule struct {
	// Failures disables after this many consecutive failed attempts, if the
	// first of them is at least After old. Zero never disables by count.
	Failures int
	After    time.Duration
	// Statuses disable at once, as 410 does for some providers.
	Statuses []int
	// Never turns disabling off.
	Never bool
}

func (r DisableRule) isZero() bool {
	return r.Failures == 0 && r.After == 0 && len(r.Statuses) == 0 && !r.Never
}

func (r DisableRule) validate() error {
	switch {
	case r.Failures < 0 || r.After < 0:
		return errors.New("its Disable rule has a negative value")
	case r.After > 0 && r.Failures == 0:
		return errors.New("its Disable.After needs Disable.Failures of at least 1")
	case slices.ContainsFunc(r.Statuses, func(s int) bool { return s < 300 || s > 599 }):
		return errors.New("its Disable.Statuses must be between 300 and 599")
	}
	return nil
}

func defaultDisableRule(retry retrypolicy.Policy) DisableRule {
	rule := DisableRule{Failures: 100, After: time.Hour}
	if length := queue.RetryLength(retry); length > queue.RetryLength(retrypolicy.Default()) {
		rule.After = length
	}
	return rule
}

// ProbeRule says when a failing endpoint gets one request at a time, so that
// an outage does not spend the attempts of its whole queue. Zero fields take
// their defaults.
type ProbeRule struct {
	// Failures is the count at which probing starts: 10.
	Failures int
	// The pause between probes doubles from MinPause, 1 s, to MaxPause, 1 min.
	MinPause, MaxPause time.Duration
	// Never turns probing off.
	Never bool
}

func validateRetry(p retrypolicy.Policy) error {
	if err := p.Validate(); err != nil {
		return fmt.Errorf("its Retry cannot work (start from retrypolicy.Default): %w", err)
	}
	return nil
}

// rulesUnder returns the scheduling rules of a contract, which has its defaults, for
// the tenants on a plan.
func (c Contract) rulesUnder(plan Plan, cfg *Config) *queue.Rules {
	retry, disable := c.Retry, c.Disable
	if !plan.Retry.IsZero() {
		retry = plan.Retry
	}
	switch {
	case !plan.Disable.isZero():
		disable = plan.Disable
	case disable.isZero():
		disable = defaultDisableRule(retry)
	}
	rules := &queue.Rules{
		Retry: retry, Timeout: c.Timeout, Lease: c.lease(cfg),
		MaxInFlight: cfg.MaxInFlight, PlanMaxInFlight: plan.Limits.MaxInFlight, PlanRateLimit: plan.Limits.RateLimit,
	}
	if !disable.Never {
		rules.DisableFailures, rules.DisableAfter, rules.DisableStatuses = disable.Failures, disable.After, slices.Clone(disable.Statuses)
	}
	if !c.Probe.Never {
		rules.ProbeFailures, rules.MinPause, rules.MaxPause = c.Probe.Failures, c.Probe.MinPause, c.Probe.MaxPause
	}
	return rules
}

func (c Contract) lease(cfg *Config) time.Duration { return cmp.Or(cfg.Lease, c.Timeout+leaseMargin) }
