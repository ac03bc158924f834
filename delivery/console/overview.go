package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/activity"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/staff"
	"github.com/outhook/outhook/delivery/internal/ui"
)

type chartPeriod struct {
	activity.Period
	Label string
}

var chartPeriods = []chartPeriod{{activity.TenMinutes, "10 minutes"}, {activity.Hour, "1 hour"}, {activity.Day, "24 hours"}}

// liveEvery is how often the live overview reloads, in seconds. A node counts as gone after 45.
const liveEvery = "10"

type overviewView struct {
	Verdict  staff.Verdict
	Troubles delivery.TroubleReport
	LeftOut  string
	Nodes    []delivery.Node
	// Live says that the page reloads itself.
	Live bool

	Backlog delivery.Backlog
	// ReportedAt is zero if no node has ever had a recorder.
	ReportedAt time.Time
	// PerSecond is the rate of attempts in the last whole minute.
	PerSecond float64

	Period                chartPeriod
	Periods               []chartPeriod
	From                  time.Time
	Attempts              ui.Bars
	BacklogLine, Lateness ui.Line
}

func showOverview(ctx context.Context, v *visit) error {
	live := v.Param("live") != ""
	if live {
		v.W.Header().Set("Refresh", liveEvery) // an error's page reloads too
	}
	nodes, errNodes := v.d.Nodes(ctx)
	troubles, errTroubles := v.d.Troubles(ctx, delivery.TroubleQuery{Limit: ui.PageSize})
	history, errHistory := activity.Read(ctx, v.d.Store())
	backlog, errBacklog := v.d.Backlog(ctx)
	if err := cmp.Or(errNodes, errTroubles, errHistory, errBacklog); err != nil {
		return err
	}
	now := time.Now()
	chosen := slices.IndexFunc(chartPeriods, func(p chartPeriod) bool { return p.Name == v.Param("period") })
	view := overviewView{
		Verdict: staff.Judge(nodes, troubles), Troubles: troubles, LeftOut: staff.LeftOut(troubles), Nodes: faultyFirst(nodes), Live: live,
		Backlog: backlog, ReportedAt: history.ReportedAt, PerSecond: perSecond(&history, now),
		Period: chartPeriods[max(chosen, 0)], Periods: chartPeriods,
	}
	view.plot(v.Locale, &history, now)
	return ui.Render(v.Visit, "overview", locale.Say("overview.title"), view)
}

func faultyFirst(nodes []delivery.Node) []delivery.Node {
	var faulty, well []delivery.Node
	for _, n := range nodes {
		if staff.Fault(n) != "" {
			faulty = append(faulty, n)
		} else {
			well = append(well, n)
		}
	}
	return append(faulty, well...)
}

// troubleLink leads to the endpoint that has a trouble worst.
func troubleLink(tenant string, t delivery.Trouble) string {
	return endpointLink(delivery.Endpoint{Tenant: tenant, ID: t.EndpointID})
}

// perSecond leaves out the present slot, which is still filling.
func perSecond(history *activity.History, now time.Time) float64 {
	points := history.Points(activity.TenMinutes, now)
	whole := points[:len(points)-1]
	total := activity.Total(whole[len(whole)-int(time.Minute/activity.TenMinutes.Step):])
	return float64((total.Succeeded+total.Failed)*10/60) / 10
}

func (view *overviewView) plot(l locale.Locale, history *activity.History, now time.Time) {
	var slots []ui.Slot
	var backlog []ui.Sample[int]
	var lateness []ui.Sample[time.Duration]
	for i, p := range history.Points(view.Period.Period, now) {
		from := view.Period.Start(now, i)
		slots = append(slots, ui.Slot{From: from, Succeeded: p.Succeeded, Failed: p.Failed})
		backlog = append(backlog, ui.Sample[int]{From: from, Value: p.Backlog})
		lateness = append(lateness, ui.Sample[time.Duration]{From: from, Value: p.Lateness})
	}
	view.From, view.Attempts = slots[0].From, ui.BarsOf(slots)
	view.BacklogLine = ui.LineOf("Backlog", backlog, 10, func(n int) string { return l.Number(float64(n)) })
	view.Lateness = ui.LineOf("Lateness", lateness, time.Second, l.Latency)
}

type failingView struct {
	Endpoints []delivery.Endpoint
	Pager     ui.Pager
}

func showFailing(ctx context.Context, v *visit) error {
	page, err := v.d.FailingEndpoints(ctx, delivery.PageQuery{After: v.After(), Limit: ui.PageSize})
	if err != nil {
		return err
	}
	return ui.Render(v.Visit, "failing", locale.Say("failing.title"), failingView{masked(page.Items...), ui.PagerOf(v.Visit, page, false)})
}
