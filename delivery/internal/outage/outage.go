// Package outage has what a background task needs to ride out a store's outage.
package outage

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// StoreTimeout ends a store call that hangs, so that it can be tried again.
const StoreTimeout = 30 * time.Second

// NewBackoff returns the waits between tries of a store call. It never gives up.
func NewBackoff() *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond),
		backoff.WithMaxInterval(time.Second),
		backoff.WithMaxElapsedTime(0),
	)
}

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Log logs a recurring error when it starts, once a minute while it lasts, and when
// it ends.
type Log struct {
	Logger *slog.Logger
	// What names the task.
	What string

	since, logged time.Time
}

// Ongoing reports whether the latest report was an error.
func (l *Log) Ongoing() bool { return !l.since.IsZero() }

// Report takes the outcome of the task's latest try.
func (l *Log) Report(err error) {
	switch {
	case err == nil && !l.Ongoing():
	case err == nil:
		l.Logger.Info("outhook: "+l.What+" has resumed", "after", time.Since(l.since).Round(time.Millisecond))
		l.since = time.Time{}
	case !l.Ongoing():
		l.since, l.logged = time.Now(), time.Now()
		l.Logger.Error("outhook: "+l.What+" has stopped, and will keep trying", "error", err)
	case time.Since(l.logged) >= time.Minute:
		l.logged = time.Now()
		l.Logger.Error("outhook: "+l.What+" is still stopped", "for", time.Since(l.since).Round(time.Second), "error", err)
	}
}
