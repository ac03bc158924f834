package ui

import (
	"context"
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

// Periods are those that a list or a recovery can cover. The last one is all time.
var Periods = []Period{
	{"hour", locale.Say("period.hour"), time.Hour},
	{"day", locale.Say("period.day"), 24 * time.Hour},
	{"week", locale.Say("period.week"), 7 * 24 * time.Hour},
	{"", locale.Say("period.all"), 0},
}

// PeriodStart returns the start of the named period, or zero for all time.
func PeriodStart(name string, end time.Time) (time.Time, error) {
	for _, p := range Periods {
		if p.Name == name && p.length == 0 {
			return time.Time{}, nil
		} else if p.Name == name {
			return end.Add(-p.length), nil
		}
	}
	return time.Time{}, web.Invalid("period", locale.Say("input.period"))
}

// typedPeriod names the period whose start the customer typed.
const typedPeriod = "since"

// Recovery is for the part "recover": the form that recovers the deliveries of an
// endpoint which failed in a period. Its action is "recover", and calls [Visit.Recover].
type Recovery struct {
	Options []recoveryOption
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
	now := time.Now()
	r := &Recovery{Counted: now.UTC().Format(time.RFC3339Nano), Since: v.Param("since")}
	offer := func(name string, label locale.Message, start time.Time, selected bool) (err error) {
		option := recoveryOption{Period: name, Label: label, Count: dead, Selected: selected}
		if !start.IsZero() {
			option.Count, err = t.CountRecoverable(ctx, delivery.RecoverRequest{EndpointID: v.ID, FailedSince: start})
		}
		r.Options = append(r.Options, option)
		return err
	}
	typed, err := v.ParseTime("since", r.Since)
	if err == nil && !typed.IsZero() {
		err = offer(typedPeriod, locale.Say("period.since", "time", v.Locale.Time(typed)), typed, true)
	}
	if err != nil {
		v.Outcome.Refusal = v.Explain(err)
	}
	for _, p := range Periods {
		start, _ := PeriodStart(p.Name, now)
		if err := offer(p.Name, p.Label, start, p.Name == "day" && typed.IsZero()); err != nil {
			return r, err
		}
	}
	return r, nil
}

// Recover does what the form of a [Recovery] asks.
func (v *Visit) Recover(ctx context.Context, t *delivery.Tenant) (Outcome, error) {
	start, err := v.recoveryStart()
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

func (v *Visit) recoveryStart() (time.Time, error) {
	form := v.R.PostForm
	if form.Get("period") == typedPeriod {
		start, err := v.ParseTime("since", form.Get("since"))
		if err == nil && start.IsZero() {
			err = web.Invalid("since", locale.Say("input.local_time"))
		}
		return start, err
	}
	counted, err := v.ParseTime("period", form.Get("counted"))
	if err != nil {
		return counted, err
	}
	if counted.IsZero() {
		counted = time.Now()
	}
	return PeriodStart(form.Get("period"), counted)
}
