package ui

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
)

// A Period is a length of time that ends now.
type Period struct {
	Name   string
	Label  locale.Message
	length time.Duration
}

// periods are those that a list or a recovery can cover. The last one is all time.
var periods = []Period{
	{"hour", locale.Say("period.hour"), time.Hour},
	{"day", locale.Say("period.day"), 24 * time.Hour},
	{"week", locale.Say("period.week"), 7 * 24 * time.Hour},
	{"", locale.Say("period.all"), 0},
}

// typedPeriod names the period whose start was typed.
const typedPeriod = "since"

// periodStart returns the start of the period that a form or a query has, or zero for
// all time. A time typed as "since" replaces the named "period", which ends at "counted" or now.
func (v *Visit) periodStart(values url.Values) (time.Time, error) {
	typed, err := v.ParseTime("since", values.Get("since"))
	if err != nil || !typed.IsZero() {
		return typed, err
	}
	name := strings.TrimSpace(values.Get("period"))
	if name == typedPeriod {
		return time.Time{}, web.Invalid("since", locale.Say("input.local_time"))
	}
	i := slices.IndexFunc(periods, func(p Period) bool { return p.Name == name })
	if i < 0 {
		return time.Time{}, web.Invalid("period", locale.Say("input.period"))
	}
	end, err := v.ParseTime("period", values.Get("counted"))
	if end.IsZero() {
		end = time.Now()
	}
	return periods[i].start(end), err
}

func (p Period) start(end time.Time) time.Time {
	if p.length == 0 {
		return time.Time{}
	}
	return end.Add(-p.length)
}

// Recovery is for the part "recover": the form that recovers the deliveries of an
// endpoint which failed in a period. Its action is "recover", and calls [Visit.Recover].
type Recovery struct {
	EndpointID string
	Options    []recoveryOption
	// Counted is when the periods ended. The form sends it back, so that it
	// recovers what was counted however long the page stays open.
	Counted string
	// Since is the start that was typed, if any.
	Since string
}

type recoveryOption struct {
	Period   string
	Label    locale.Message
	Count    int
	Selected bool
}

// recovery counts what each period would recover for the endpoint that the visit
// names, which has so many dead deliveries in all.
func (v *Visit) recovery(ctx context.Context, t *delivery.Tenant, dead int) (*Recovery, error) {
	asked := v.R.URL.Query()
	if v.Outcome.Typed.Has("period") {
		asked = v.Outcome.Typed
	}
	now := time.Now()
	r := &Recovery{EndpointID: v.ID, Counted: now.UTC().Format(time.RFC3339Nano), Since: asked.Get("since")}
	offer := func(name string, label locale.Message, start time.Time, selected bool) (err error) {
		option := recoveryOption{Period: name, Label: label, Count: dead, Selected: selected}
		if !start.IsZero() {
			option.Count, err = t.CountRecoverable(ctx, delivery.RecoverRequest{EndpointID: v.ID, FailedSince: start})
		}
		r.Options = append(r.Options, option)
		return err
	}
	typed, err := v.ParseTime("since", r.Since)
	if err != nil {
		v.Outcome.Refusal = v.Explain(err)
	}
	if !typed.IsZero() {
		// It is the only option, since any other would not be used.
		return r, offer(typedPeriod, locale.Say("period.since", "time", v.Locale.Time(typed)), typed, true)
	}
	selected := "day"
	if asked.Has("period") && asked.Get("period") != typedPeriod {
		selected = asked.Get("period")
	}
	for _, p := range periods {
		if err := offer(p.Name, p.Label, p.start(now), p.Name == selected); err != nil {
			return r, err
		}
	}
	return r, nil
}

// Recover does what the form of a [Recovery] asks.
func (v *Visit) Recover(ctx context.Context, t *delivery.Tenant) (Outcome, error) {
	start, err := v.periodStart(v.R.PostForm)
	if err != nil {
		return Outcome{}, err
	}
	result, err := t.Recover(ctx, delivery.RecoverRequest{EndpointID: v.ID, FailedSince: start})
	notice := locale.SayCount("done.recovered", result.Queued)
	if result.Queued == 0 {
		notice = locale.Say("done.nothing_to_recover")
	}
	return Outcome{To: v.Link(v.Page, "id", v.ID), Notice: notice}, err
}
