package main

import (
	"context"
	"fmt"
	"time"

	"github.com/outhook/outhook/delivery"
)

const (
	pollEvery     = 100 * time.Millisecond
	progressEvery = time.Second
)

// wait shows progress until every record has been delivered or has died.
func (j *job) wait(ctx context.Context) error {
	poll, progress := time.Tick(pollEvery), time.Tick(progressEvery)
	var shown string
	for {
		select {
		case <-poll:
		case <-ctx.Done():
			return ctx.Err()
		}
		stats, err := j.tenant.EndpointStats(ctx, j.id)
		if err != nil {
			return err
		}
		trouble, err := j.trouble(ctx)
		if err != nil {
			return err
		}
		delivered := stats.Succeeded + j.elsewhere
		line := fmt.Sprintf("delivered %d of %d", delivered, len(j.records))
		if delivered+stats.Dead == len(j.records) {
			j.out.Print(line, trouble)
			return j.reportDead(ctx, stats.Dead)
		}
		if !ticked(progress) {
			continue
		}

		endpoint, err := j.tenant.Endpoint(ctx, j.id)
		if err != nil {
			return err
		}
		if endpoint.Paused || stats.Pending+stats.InFlight == 0 {
			return fmt.Errorf("another run has taken over %s; run this one again after it, and give runs that overlap a -db each", j.db)
		}
		line += fmt.Sprintf(", %d in flight, %d waiting, %d dead%s", stats.InFlight, stats.Pending, stats.Dead, trouble)
		if line != shown {
			j.out.Print(line)
		}
		shown = line
	}
}

// trouble describes the latest attempt, if it failed.
func (j *job) trouble(ctx context.Context) (string, error) {
	latest, err := j.tenant.Attempts(ctx, delivery.AttemptQuery{EndpointID: j.id, Limit: 1})
	if err != nil || len(latest.Items) == 0 || latest.Items[0].Error == "" {
		return "", err
	}
	return fmt.Sprintf("; the latest attempt: %q", latest.Items[0].Error), nil
}

func (j *job) reportDead(ctx context.Context, dead int) error {
	if dead == 0 {
		return nil
	}
	page, err := j.tenant.Deliveries(ctx, delivery.DeliveryQuery{EndpointID: j.id, Status: delivery.StatusDead, OldestFirst: true, Limit: maxListed})
	if err != nil {
		return err
	}
	for _, d := range page.Items {
		j.out.Printf("line %d: %q", j.lines[d.EventID], flagNames.Replace(d.LastError))
	}
	return fmt.Errorf("%d of %d could not be delivered; run the same command to try only those again", dead, len(j.records))
}

func ticked(c <-chan time.Time) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
