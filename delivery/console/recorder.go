package console

import (
	"context"
	"sync"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/activity"
)

// reportEvery is half of the shortest slot, so that every slot gets a report.
const reportEvery = 5 * time.Second

// A Recorder gathers what the console's charts show, on a node that delivers. Put its
// [Recorder.Hooks] in the dispatcher's config, and call [Recorder.Run] beside the
// dispatcher's Run. The reports of all nodes are added up in the store, so any node
// can serve the console. The zero value is ready to use.
type Recorder struct {
	mu sync.Mutex
	// unsaved is what has not reached the store yet.
	unsaved activity.History
}

// Hooks returns the entry for [delivery.Config.Hooks] that counts attempts.
func (r *Recorder) Hooks() delivery.Hooks {
	return delivery.Hooks{OnAttempt: func(_ context.Context, a delivery.Attempt, _ delivery.Delivery) {
		point := activity.Point{Succeeded: 1}
		if a.Error != "" {
			point = activity.Point{Failed: 1}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.unsaved.Add(time.Now(), point)
	}}
}

// Run reports this node's attempts and lateness to d's store every five
// seconds, until ctx ends. It also counts the backlog every ten seconds, unless another
// node has. While the store fails it keeps its reports, and saves them afterwards.
func (r *Recorder) Run(ctx context.Context, d *delivery.Dispatcher) {
	ticker := time.NewTicker(reportEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.save(ctx, d, measure(ctx, d))
		case <-ctx.Done():
			r.save(context.WithoutCancel(ctx), d, activity.History{})
			return
		}
	}
}

// measure takes one report. It leaves out a backlog that the store does not give in time.
func measure(ctx context.Context, d *delivery.Dispatcher) activity.History {
	now := time.Now()
	report, point := activity.History{ReportedAt: now}, activity.Point{Lateness: new(d.Lateness())}
	ctx, cancel := context.WithTimeout(ctx, reportEvery)
	defer cancel()
	stored, err := activity.Read(ctx, d.Store())
	if points := stored.Points(activity.TenMinutes, now); err == nil && points[len(points)-1].Backlog == nil {
		if backlog, err := d.Backlog(ctx); err == nil {
			point.Backlog = new(backlog.Pending + backlog.InFlight)
		}
	}
	report.Add(now, point)
	return report
}

// save stores a report with all that is unsaved. A failure is not logged, since the
// dispatcher logs its store's outages and the console shows when reports have stopped.
func (r *Recorder) save(ctx context.Context, d *delivery.Dispatcher, report activity.History) {
	r.mu.Lock()
	news := r.unsaved
	r.unsaved = activity.History{}
	r.mu.Unlock()
	news.Merge(time.Now(), report)

	ctx, cancel := context.WithTimeout(ctx, reportEvery)
	defer cancel()
	if activity.Save(ctx, d.Store(), time.Now(), news) != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.unsaved.Merge(time.Now(), news)
	}
}
