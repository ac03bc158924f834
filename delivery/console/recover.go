package console

import (
	"context"
	"time"

	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/staff"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

// maxDeadRead keeps the search for endpoints within what a request can wait for.
const maxDeadRead = 200_000

type outagePeriod struct {
	Name, Label string
	length      time.Duration
}

var outagePeriods = []outagePeriod{
	{"1h", "Last hour", time.Hour},
	{"6h", "Last 6 hours", 6 * time.Hour},
	{"24h", "Last 24 hours", 24 * time.Hour},
	{"7d", "Last 7 days", 7 * 24 * time.Hour},
}

// recoveryView has the form that asks for a count, or else the count and its button. It never
// has both, so that the button cannot ignore anything on the screen.
type recoveryView struct {
	Periods []outagePeriod
	Count   *staff.Outcome
	// Exactly is Start as a parameter, so that what is recovered is what was counted.
	Start           time.Time
	Exactly, Enable string
	WhyClosed       string
	MaxRead         int
}

func showRecovery(ctx context.Context, v *visit) error {
	view := recoveryView{Periods: outagePeriods, Enable: v.Param("enable"), WhyClosed: staff.WhyClosed, MaxRead: maxDeadRead}
	switch r, err := v.recovery(); {
	case v.Param("period")+v.Param("since") == "":
	case err != nil:
		v.Outcome.Refusal = v.Explain(err)
	default:
		count, err := r.Count(ctx, v.d)
		if err != nil {
			return err
		}
		view.Count, view.Start, view.Exactly = &count, r.FailedSince, r.FailedSince.UTC().Format(time.RFC3339)
	}
	return ui.Render(v.Visit, "recover", locale.Say("recover_all.title"), view)
}

// recovery reads the query. A time replaces the period.
func (v *visit) recovery() (staff.Recovery, error) {
	start, err := v.ParseTime("since", v.Param("since"))
	for _, p := range outagePeriods {
		if start.IsZero() && p.Name == v.Param("period") {
			start = time.Now().Add(-p.length)
		}
	}
	if err == nil && start.IsZero() {
		err = web.Invalid("period", locale.Say("input.period"))
	}
	return staff.Recovery{FailedSince: start.Truncate(time.Second), Enable: v.Param("enable") != "", MaxRead: maxDeadRead}, err
}

func recoverAll(ctx context.Context, v *visit) (ui.Outcome, error) {
	r, err := v.recovery()
	if err != nil {
		return ui.Outcome{}, err
	}
	result, err := r.Run(ctx, v.d, v.acting)
	outcome := ui.Outcome{To: ui.Link("recover"), Notice: locale.Say("done.recovered_all", "what", result.Queued.String())}
	if result.Partial {
		outcome.Warning = locale.Say("done.recovered_part")
	}
	return outcome, err
}
