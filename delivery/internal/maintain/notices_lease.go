package maintain

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/outage"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

const (
	// leaseTime is how long a node that has died keeps an endpoint's notices waiting.
	// A live one renews its lease for as long as Notify takes, up to notifyTimeout.
	leaseTime     = 12 * time.Second
	renewEvery    = leaseTime / 3
	notifyTimeout = time.Minute
	// The wait after a failed Notify doubles from firstRetry to longestRetry.
	firstRetry   = time.Second
	longestRetry = 5 * time.Minute
)

var errLeaseLost = errors.New("the endpoint was deleted, or another node has taken over its notices")

// lease is one node's hold on one endpoint's notices.
type lease struct {
	*notifier
	key   store.Key
	token int64
}

// passOn passes on an endpoint's notices, unless another node is doing so. If Notify
// fails, it returns how long to wait. Its error is the store's.
func (n *notifier) passOn(ctx context.Context, key store.Key) (retry time.Duration, err error) {
	l := lease{notifier: n, key: key, token: rand.Int64() | 1}
	notice, err := l.take(ctx, nil, true)
	for err == nil && notice != nil {
		errNotify := l.notify(ctx, *notice)
		// What Notify did is saved even if the node is stopping.
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
		if errNotify == nil {
			notice, err = l.take(saving, notice, ctx.Err() == nil)
		} else {
			retry, err = l.postpone(saving, ctx.Err() == nil)
			n.Logger.WarnContext(ctx, "outhook: Notify failed, and will be called again", "tenant", key.Tenant, "endpoint", key.ID,
				"notice", notice.ID, "in", retry, "error", errNotify)
			notice = nil
		}
		cancel()
	}
	if errors.Is(err, errLeaseLost) {
		return 0, nil
	}
	return retry, err
}

// take removes the notice that is done, if any. If goOn is set, it then leases the
// first that is waiting and returns it.
func (l *lease) take(ctx context.Context, done *Notice, goOn bool) (next *Notice, err error) {
	err = l.change(ctx, func(now time.Time, n *record.Notices) error {
		next = nil
		if n.Lease != l.token && (done != nil || n.LeaseEnd.After(now)) {
			return errLeaseLost
		}
		if done != nil {
			n.Waiting = slices.DeleteFunc(n.Waiting, func(w record.Notice) bool { return w.Number == done.Number })
			n.Failures = 0
		}
		n.Lease, n.LeaseEnd = 0, time.Time{}
		if goOn && len(n.Waiting) > 0 {
			n.Lease, n.LeaseEnd = l.token, now.Add(leaseTime).UTC()
			next = &Notice{Notice: n.Waiting[0], ID: idOf(l.key, n.Waiting[0]), Endpoint: l.key}
		}
		return nil
	})
	return next, err
}

// postpone gives the lease up. If the failure counts, nobody may take it for a while.
func (l *lease) postpone(ctx context.Context, counts bool) (wait time.Duration, err error) {
	err = l.changeHeld(ctx, func(now time.Time, n *record.Notices) {
		if counts {
			wait = min(firstRetry<<min(n.Failures, 16), longestRetry)
			n.Failures++
		}
		n.Lease, n.LeaseEnd = 0, now.Add(wait).UTC()
	})
	return wait, err
}

// notify calls the application, and ends its context before the lease can run out.
func (l *lease) notify(ctx context.Context, notice Notice) error {
	// An erasure may have raced with the recording of the notice.
	if orphan, err := l.isOrphan(ctx, l.key.Tenant, notice.Notice); err != nil || orphan {
		return err
	}
	notifying, stop := context.WithTimeout(ctx, notifyTimeout)
	defer stop()
	// The lease is kept for as long as Notify runs, even if it ignores its context.
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		for outage.Sleep(renewing, renewEvery) {
			if err := l.renew(renewing); err != nil {
				stop()
			}
		}
	}()
	err := l.Notify(notifying, notice)
	stopRenewing()
	<-renewed
	return err
}

func (l *lease) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	return l.changeHeld(ctx, func(now time.Time, n *record.Notices) { n.LeaseEnd = now.Add(leaseTime).UTC() })
}

func (l *lease) changeHeld(ctx context.Context, change func(time.Time, *record.Notices)) error {
	return l.change(ctx, func(now time.Time, n *record.Notices) error {
		if n.Lease != l.token {
			return errLeaseLost
		}
		change(now, n)
		return nil
	})
}

// change edits the endpoint's notices under its lock, and nothing else of it.
func (l *lease) change(ctx context.Context, change func(time.Time, *record.Notices) error) error {
	ctx, cancel := context.WithTimeout(ctx, outage.StoreTimeout)
	defer cancel()
	found := false
	err := record.Update(ctx, l.Store, store.Target{Key: l.key, Brief: true}, func(now time.Time, v *store.View, c *store.Change) error {
		found = true
		notices := record.NoticesOf(&v.Endpoint)
		err := change(now, &notices)
		notices.SaveIn(&c.Endpoint)
		return err
	})
	if err == nil && !found {
		return errLeaseLost
	}
	return err
}

// idOf is the same for a notice on every node. The time tells apart the notices of
// endpoints that have had the same id.
func idOf(key store.Key, n record.Notice) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d\x00%d", key.Tenant, key.ID, n.Number, n.At.UnixMicro()))
	return fmt.Sprintf("ntc_%x", sum[:16])
}
