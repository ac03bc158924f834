package ui

import (
	"cmp"
	"context"
	"time"

	"github.com/outhook/outhook/delivery"
)

// ShortList is how many rows a list has that is only a part of its page.
const ShortList = 8

// Activity is how an endpoint has been doing. It is for the part "activity".
type Activity struct {
	Endpoint  delivery.Endpoint
	Suspended bool
	Stats     delivery.Stats
	// Chart and Latest are nil if there has been no attempt.
	Chart  *Chart
	Latest *Answer
	Recent DeliveryTable
	// Recovery is nil if the viewer can recover nothing now.
	Recovery *Recovery
}

// Activity loads the activity of one of t's endpoints, which must be masked already.
func (v *Visit) Activity(ctx context.Context, t *delivery.Tenant, e delivery.Endpoint) (a Activity, err error) {
	stats, errStats := t.EndpointStats(ctx, e.ID)
	attempts, errAttempts := t.Attempts(ctx, delivery.AttemptQuery{EndpointID: e.ID, Limit: chartAttempts})
	recent, errRecent := t.Deliveries(ctx, delivery.DeliveryQuery{EndpointID: e.ID, Limit: ShortList})
	suspended, errSuspended := t.Suspended(ctx)
	if err := cmp.Or(errStats, errAttempts, errRecent, errSuspended); err != nil {
		return a, err
	}
	a = Activity{
		Endpoint: e, Suspended: suspended, Stats: stats,
		Chart: ChartOf(v.Locale, attempts.Items, time.Now()), Recent: v.DeliveryTable(recent.Items, nil),
	}
	if len(attempts.Items) > 0 {
		a.Latest = new(v.Answer(attempts.Items[0], ""))
	}
	if stats.Dead > 0 && v.viewer.CanWrite && e.Active && !suspended {
		a.Recovery, err = v.recovery(ctx, t, stats.Dead)
	}
	return a, err
}
