package delivery

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/outhook/outhook/delivery/internal/engine"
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
	// OnAttempt gets each logged attempt, and the delivery as it left it.
	OnAttempt func(ctx context.Context, a Attempt, d Delivery)
	// OnDead gets each queued delivery that dies. One recorded as dead by
	// Enqueue, for a disabled endpoint, was never queued.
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

// engineHooks joins the On hooks of each kind into one. It leaves out a kind that
// nobody wants, which then costs nothing.
func (d *Dispatcher) engineHooks() (joined engine.Hooks) {
	each := func(name string, call func(Hooks)) {
		for _, h := range d.cfg.Hooks {
			d.callHook(name, func() { call(h) })
		}
	}
	if slices.ContainsFunc(d.cfg.Hooks, func(h Hooks) bool { return h.OnAttempt != nil }) {
		joined.OnAttempt = func(ctx context.Context, a *store.Attempt, delivery *store.Delivery) {
			each("OnAttempt", func(h Hooks) {
				if h.OnAttempt != nil {
					h.OnAttempt(ctx, attemptOf(a), deliveryOf(delivery))
				}
			})
		}
	}
	if slices.ContainsFunc(d.cfg.Hooks, func(h Hooks) bool { return h.OnDead != nil }) {
		joined.OnDead = func(ctx context.Context, delivery *store.Delivery) {
			each("OnDead", func(h Hooks) {
				if h.OnDead != nil {
					h.OnDead(ctx, deliveryOf(delivery))
				}
			})
		}
	}
	joined.OnDisabled = func(ctx context.Context, e *store.Endpoint) {
		each("OnDisabled", func(h Hooks) {
			if h.OnDisabled != nil {
				h.OnDisabled(ctx, d.endpointOf(e))
			}
		})
	}
	return joined
}

// callHook runs an application's hook and survives its panic.
func (d *Dispatcher) callHook(name string, hook func()) {
	defer func() {
		if r := recover(); r != nil {
			// The value may hold whatever the hook was looking at, so only
			// its type and the stack are logged.
			d.cfg.Logger.Error("outhook: a hook panicked", "hook", name, "value", fmt.Sprintf("%T", r), "stack", string(debug.Stack()))
		}
	}()
	hook()
}

// startEnqueue runs the StartEnqueue hooks.
func (d *Dispatcher) startEnqueue(ctx context.Context, events []Event) (map[string]string, func([]Receipt, error)) {
	var trace map[string]string
	var ends []func([]Receipt, error)
	for _, h := range d.cfg.Hooks {
		if h.StartEnqueue == nil {
			continue
		}
		d.callHook("StartEnqueue", func() {
			more, end := h.StartEnqueue(ctx, events)
			trace = merged(trace, more)
			if end != nil {
				ends = append(ends, end)
			}
		})
	}
	return trace, func(receipts []Receipt, err error) {
		for _, end := range ends {
			d.callHook("StartEnqueue", func() { end(receipts, err) })
		}
	}
}

// startAttempt runs the StartAttempt hooks.
func (d *Dispatcher) startAttempt(ctx context.Context, req *Request) (context.Context, []func(Attempt)) {
	var ends []func(Attempt)
	for _, h := range d.cfg.Hooks {
		if h.StartAttempt == nil {
			continue
		}
		d.callHook("StartAttempt", func() {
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
