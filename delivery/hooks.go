package delivery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/maintain"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// Hooks tell the application what happens. Any may be nil, and a panic in one is
// logged and contained.
//
// The On hooks run once the change is saved, one at a time, on a goroutine of the
// node that saved it. Each endpoint's calls keep their order. They may call the
// dispatcher. An endpoint whose calls fall far behind is slowed down until they
// catch up. A crash, or a store error that hides a commit, loses calls: for what
// must not be lost, use [Config.Notify].
type Hooks struct {
	// OnAttempt gets each logged request, but no pull, and the delivery as it left it.
	OnAttempt func(ctx context.Context, a Attempt, d Delivery)
	// OnDead gets each queued delivery that dies, unless that happens in
	// [Tenant.Pull]. One recorded as dead by Enqueue, for a disabled endpoint, was
	// never queued.
	OnDead func(ctx context.Context, d Delivery)
	// OnDisabled gets each endpoint that its failures disable.
	OnDisabled func(ctx context.Context, e Endpoint)

	// StartEnqueue runs on the caller's goroutine before events are checked
	// and stored. The trace that it returns is stored with them and comes
	// back as [Request.Trace]. It may return an end, which gets the outcome.
	StartEnqueue func(ctx context.Context, events []Event) (trace map[string]string, end func([]Receipt, error))
	// StartAttempt runs on the worker's goroutine, and returns the context
	// for the Transport. It may return an end, which gets the outcome before
	// it is saved.
	StartAttempt func(ctx context.Context, req *Request) (_ context.Context, end func(Attempt))
}

// hookSet calls the application's hooks, and survives their panics.
type hookSet struct {
	hooks  []Hooks
	logger *slog.Logger
}

// forEngine joins the On hooks of each kind into one. It leaves out a kind that
// nobody wants, which then costs nothing.
func (hs hookSet) forEngine(endpointOf func(*store.Endpoint) Endpoint) (joined engine.Hooks) {
	if each := hs.those("OnAttempt", func(h Hooks) bool { return h.OnAttempt != nil }); each != nil {
		joined.OnAttempt = func(ctx context.Context, a *store.Attempt, d *store.Delivery) {
			each(func(h Hooks) { h.OnAttempt(ctx, attemptOf(a), deliveryOf(d)) })
		}
	}
	if each := hs.those("OnDead", func(h Hooks) bool { return h.OnDead != nil }); each != nil {
		joined.OnDead = func(ctx context.Context, d *store.Delivery) {
			each(func(h Hooks) { h.OnDead(ctx, deliveryOf(d)) })
		}
	}
	if each := hs.those("OnDisabled", func(h Hooks) bool { return h.OnDisabled != nil }); each != nil {
		joined.OnDisabled = func(ctx context.Context, e *store.Endpoint) {
			each(func(h Hooks) { h.OnDisabled(ctx, endpointOf(e)) })
		}
	}
	return joined
}

// those returns a function that calls each of the hooks that pass a test, or nil if none does.
func (hs hookSet) those(name string, has func(Hooks) bool) (each func(func(Hooks))) {
	chosen := slices.DeleteFunc(slices.Clone(hs.hooks), func(h Hooks) bool { return !has(h) })
	if len(chosen) == 0 {
		return nil
	}
	return func(call func(Hooks)) {
		for _, h := range chosen {
			hs.call(name, func() { call(h) })
		}
	}
}

// call runs an application's hook and survives its panic.
func (hs hookSet) call(name string, hook func()) {
	defer func() {
		if r := recover(); r != nil {
			// The value may hold whatever the hook was looking at, so only
			// its type and the stack are logged.
			hs.logger.Error("outhook: a hook panicked", "hook", name, "value", fmt.Sprintf("%T", r), "stack", string(debug.Stack()))
		}
	}()
	hook()
}

// startEnqueue runs the StartEnqueue hooks.
func (hs hookSet) startEnqueue(ctx context.Context, events []Event) (map[string]string, func([]Receipt, error)) {
	var trace map[string]string
	var ends []func([]Receipt, error)
	for _, h := range hs.hooks {
		if h.StartEnqueue == nil {
			continue
		}
		hs.call("StartEnqueue", func() {
			more, end := h.StartEnqueue(ctx, events)
			trace = merged(trace, more)
			if end != nil {
				ends = append(ends, end)
			}
		})
	}
	return trace, func(receipts []Receipt, err error) {
		for _, end := range ends {
			hs.call("StartEnqueue", func() { end(receipts, err) })
		}
	}
}

// startAttempt runs the StartAttempt hooks.
func (hs hookSet) startAttempt(ctx context.Context, req *Request) (context.Context, []func(Attempt)) {
	var ends []func(Attempt)
	for _, h := range hs.hooks {
		if h.StartAttempt == nil {
			continue
		}
		hs.call("StartAttempt", func() {
			next, end := h.StartAttempt(ctx, req)
			if next != nil {
				ctx = next
			}
			if end != nil {
				ends = append(ends, end)
			}
		})
	}
	return ctx, ends
}

func merged(into, from map[string]string) map[string]string {
	if into == nil {
		return maps.Clone(from)
	}
	maps.Copy(into, from)
	return into
}

// NoticeKind says what a [Notice] is about.
type NoticeKind string

// The kinds of notice.
const (
	// NoticeFailing reports an endpoint that has failed three times or more in a
	// row, over at least five minutes. It comes once for each run of failures.
	NoticeFailing NoticeKind = queue.NoticeFailing
	// NoticeDisabled reports an endpoint that its failures have disabled.
	NoticeDisabled NoticeKind = queue.NoticeDisabled
	// NoticeRecovered reports an endpoint's first success after either of those.
	NoticeRecovered NoticeKind = queue.NoticeRecovered
	// NoticeDead reports a delivery that ran out of attempts, or that expired. It comes
	// at most once an hour for each endpoint.
	NoticeDead NoticeKind = queue.NoticeDead
)

// Notice is something that an endpoint's owner should be told. Unlike a hook's
// call, it is stored with its cause, and survives a crash. See [Config.Notify].
type Notice struct {
	// ID is the same each time that the notice is passed on.
	ID, Tenant, EndpointID string
	Kind                   NoticeKind
	// At is when it was recorded.
	At time.Time
	// Reason is the latest error, or why the endpoint was disabled. It is empty
	// for NoticeRecovered.
	Reason string
	// DeliveryID is set for NoticeDead.
	DeliveryID string
}

// notifier wraps [Config.Notify], which may be nil. A panic in it counts as a failure.
func (hs hookSet) notifier(notify func(context.Context, Notice) error) func(context.Context, maintain.Notice) error {
	if notify == nil {
		return nil
	}
	return func(ctx context.Context, n maintain.Notice) error {
		err := errors.New("it panicked")
		hs.call("Notify", func() {
			err = notify(ctx, Notice{
				ID: n.ID, Tenant: n.Endpoint.Tenant, EndpointID: n.Endpoint.ID,
				Kind: NoticeKind(n.Kind), At: n.At, Reason: n.Reason, DeliveryID: n.DeliveryID,
			})
		})
		return err
	}
}
