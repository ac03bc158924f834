package deliverytest

import (
	"context"
	"fmt"
	"time"

	"github.com/outhook/outhook/delivery"
)

// maxPoll is the longest wait between looks at a request that Run has in flight.
const maxPoll = 50 * time.Millisecond

// WaitIdle delivers what can be sent now, and returns once no request is in
// flight and every result is saved. It leaves what waits for the clock (a
// retry, a send time, a rate limit, a hold) or for a paused endpoint. A failed
// attempt is not an error.
//
// It works with or without [delivery.Dispatcher.Run], but does not wait for the
// On hooks of what Run sent. If ctx ends, it stops as RunOnce does.
func WaitIdle(ctx context.Context, d *delivery.Dispatcher) error {
	_, err := waitIdle(ctx, d)
	return err
}

// WaitFinished is [WaitIdle] that also waits for the clock, until every
// delivery has succeeded, died or been cancelled. Call it in a testing/synctest
// bubble, where an hour of retries takes no time, or give the contract short
// waits.
//
// It fails at once if what is left is paused or waits to be pulled, or is not due until after ctx's
// deadline.
func WaitFinished(ctx context.Context, d *delivery.Dispatcher) error {
	for {
		s, err := waitIdle(ctx, d)
		if err != nil || s.pending == 0 {
			return err
		}
		// Paused work has a next time too, which is when it expires.
		paused, err := countPaused(ctx, d)
		if err != nil {
			return fmt.Errorf("deliverytest: %w", err)
		}
		if paused >= s.pending || s.next.IsZero() {
			return fmt.Errorf("deliverytest: the queue cannot finish: %d pending on a paused endpoint", s.pending)
		}
		wait := time.Until(s.next)
		if deadline, ok := ctx.Deadline(); ok && s.next.After(deadline) {
			return fmt.Errorf("deliverytest: %d pending, and none is due for %v; use testing/synctest or shorter waits: %w",
				s.pending, wait.Round(time.Millisecond), context.DeadlineExceeded)
		}
		if err := pause(ctx, wait); err != nil {
			return fmt.Errorf("deliverytest: %d still pending: %w", s.pending, err)
		}
	}
}

// countPaused counts the pending deliveries that no passing of time would send.
func countPaused(ctx context.Context, d *delivery.Dispatcher) (int, error) {
	tenants, err := allOf(func(after string) (delivery.Page[delivery.TenantSummary], error) {
		return d.Tenants(ctx, delivery.TenantQuery{After: after})
	})
	if err != nil {
		return 0, err
	}
	count := 0
	for _, summary := range tenants {
		tenant := d.Tenant(summary.ID)
		endpoints, err := allOf(func(after string) (delivery.Page[delivery.Endpoint], error) {
			return tenant.Endpoints(ctx, delivery.PageQuery{After: after})
		})
		if err != nil {
			return 0, err
		}
		for _, e := range endpoints {
			if !e.Paused && !e.Unverified && !e.Pull && !summary.Suspended {
				continue
			}
			pending, err := allOf(func(after string) (delivery.Page[delivery.Delivery], error) {
				return tenant.Deliveries(ctx, delivery.DeliveryQuery{EndpointID: e.ID, Status: delivery.StatusPending, After: after})
			})
			if err != nil {
				return 0, err
			}
			count += len(pending)
		}
	}
	return count, nil
}

func allOf[T any](list func(after string) (delivery.Page[T], error)) ([]T, error) {
	var items []T
	for after := ""; ; {
		page, err := list(after)
		items = append(items, page.Items...)
		if err != nil || !page.More {
			return items, err
		}
		after = page.Next
	}
}

// snapshot is the queue after one RunOnce.
type snapshot struct {
	pending, finished int
	// next is in UTC, so it compares with ==.
	next time.Time
	busy bool
}

// waitIdle returns once two snapshots in a row agree. One is not enough: it is
// two reads, and between them Run may finish a request that held others back.
func waitIdle(ctx context.Context, d *delivery.Dispatcher) (snapshot, error) {
	// RunOnce cuts its timeouts near a deadline, or refuses to start, and a test's
	// deadline is often that near. So it gets only the cancellation.
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	last, poll := snapshot{busy: true}, time.Millisecond
	for ctx.Err() == nil {
		s, err := deliverDue(sending, d)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			return s, fmt.Errorf("deliverytest: %w", err)
		case s.busy:
			_ = pause(ctx, poll) // the loop's condition sees its error
			poll = min(2*poll, maxPoll)
		case s == last:
			return s, nil
		}
		last = s
	}
	return last, fmt.Errorf("deliverytest: waiting for an idle queue: %w", ctx.Err())
}

func deliverDue(ctx context.Context, d *delivery.Dispatcher) (snapshot, error) {
	result, err := d.RunOnce(ctx)
	if err != nil {
		return snapshot{}, err
	}
	stats, err := d.Stats(ctx)
	return snapshot{
		pending:  stats.Pending,
		finished: stats.Succeeded + stats.Dead + stats.Cancelled,
		next:     result.Next.UTC(),
		busy:     result.More || stats.InFlight > 0,
	}, err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
