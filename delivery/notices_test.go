package delivery_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
)

// inbox is a Config.Notify that records its calls.
type inbox struct {
	mu    sync.Mutex
	calls []delivery.Notice
	// then decides each call's outcome.
	then func(context.Context) error
}

func (in *inbox) notify(ctx context.Context, n delivery.Notice) error {
	in.mu.Lock()
	in.calls = append(in.calls, n)
	then := in.then
	in.mu.Unlock()
	if then == nil {
		return nil
	}
	return then(ctx)
}

func (in *inbox) set(then func(context.Context) error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.then = then
}

func (in *inbox) got() []delivery.Notice {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.calls)
}

// kinds lists the calls without their repeats.
func (in *inbox) kinds() []delivery.NoticeKind {
	return each(slices.Compact(in.got()), func(n delivery.Notice) delivery.NoticeKind { return n.Kind })
}

func refuse(context.Context) error { return errors.New("the mail server is away") }

// config disables an endpoint that answers 410.
func (in *inbox) config() delivery.Config {
	return delivery.Config{PollInterval: time.Hour, Notify: in.notify, Contract: delivery.Contract{Disable: delivery.DisableRule{Statuses: []int{410}}}}
}

// flap disables the endpoint and has it recover, which makes two notices.
func flap(r *rig) {
	for _, code := range []int{410, 200} {
		r.answer(status(code))
		require.NoError(r.t, r.acme.EnableEndpoint(r.ctx, "main"))
		r.send(delivery.Event{})
		pass(0)
	}
}

func TestNoticesTellTheStoryOfAnEndpointOnce(t *testing.T) {
	var in inbox
	cfg := in.config()
	cfg.Contract.Retry = noJitter().Retry
	running(t, cfg, func(t *testing.T, r *rig) {
		r.answer(status(500))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("a")
		pass(299 * time.Second)
		assert.Empty(t, in.got())
		r.sendIDs("b")
		pass(2 * time.Hour)
		flap(r)

		assert.Equal(t, []delivery.NoticeKind{delivery.NoticeFailing, delivery.NoticeDead, delivery.NoticeDisabled, delivery.NoticeRecovered}, in.kinds())
		require.Len(t, in.got(), 4)
		dead := in.got()[1]
		assert.Equal(t, []string{"acme", "main", r.delivery("a").ID}, []string{dead.Tenant, dead.EndpointID, dead.DeliveryID})
		assert.Contains(t, dead.Reason, "gave up after 8 attempts")
		assert.NotContains(t, r.store.rawEndpoint("main"), "waiting")
	})
}

func TestANoticeIsRepeatedWithItsIDUntilItIsTakenAndDelaysNoDelivery(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"an error": refuse,
		"a panic":  func(context.Context) error { panic("private") },
		"a hang":   func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		in := inbox{then: fail}
		running(t, in.config(), func(t *testing.T, r *rig) {
			r.create(delivery.EndpointSpec{})
			flap(r)
			assert.Equal(t, 1, r.stats().Succeeded, name)
			pass(10 * time.Minute)
			assert.Greater(t, len(in.got()), 3, name)
			assert.Less(t, len(in.got()), 15, "%s: the waits grow", name)
			assert.Equal(t, []delivery.NoticeKind{delivery.NoticeDisabled}, in.kinds(), name)

			in.set(nil)
			pass(7 * time.Minute)
			assert.Equal(t, []delivery.NoticeKind{delivery.NoticeDisabled, delivery.NoticeRecovered}, in.kinds(), name)
			assert.NotContains(t, r.logs.String(), "private")
		})
	}
}

func TestOnlyOneNodeAtATimePassesOnAnEndpointsNotices(t *testing.T) {
	var load gauge
	in := inbox{then: func(context.Context) error {
		load.add(1)
		defer load.add(-1)
		time.Sleep(3 * time.Minute) // far longer than a lease, and deaf to its context
		return nil
	}}
	running(t, in.config(), func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		flap(r)
		startNodes(r, 2, in.config())
		pass(10 * time.Minute)
		assert.Len(t, in.got(), 2)
		assert.Equal(t, 1, load.peak)
	})
}

func TestAnotherNodeOrRunOnceFindsTheNoticesThatANodeLeftBehind(t *testing.T) {
	for _, once := range []bool{false, true} {
		first, second := inbox{then: refuse}, inbox{}
		running(t, first.config(), func(t *testing.T, r *rig) {
			r.create(delivery.EndpointSpec{})
			flap(r)
			require.NoError(t, r.stop())
			pass(time.Second)
			if next := r.node(second.config()); once {
				must(next.RunOnce(r.ctx))
			} else {
				next.start()
				pass(0)
			}
			require.Len(t, second.got(), 2)
			assert.Equal(t, first.got()[0], second.got()[0])
			assert.NotEqual(t, second.got()[0].ID, second.got()[1].ID)
		})
	}
}

func TestOnlyAHundredNoticesWaitAndNoneOfADeletedEndpoint(t *testing.T) {
	in := inbox{then: refuse}
	cfg := in.config()
	cfg.Contract.Retry = retrypolicy.Policy{MaxAttempts: 1, Classes: map[int]retrypolicy.Class{410: retrypolicy.Fatal}}
	running(t, cfg, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		for range 52 {
			flap(r)
		}
		assert.Equal(t, 4, strings.Count(r.logs.String(), "dropped the oldest notice"))
		before := len(in.got())
		in.set(nil)
		pass(time.Minute)
		assert.Len(t, in.got()[before:], 100)

		in.set(refuse)
		flap(r)
		require.NoError(t, r.acme.DeleteEndpoint(r.ctx, "main"))
		r.create(delivery.EndpointSpec{})
		before = len(in.got())
		pass(time.Hour)
		assert.Len(t, in.got(), before)
	})
}

func TestANodeWithoutNotifyRecordsNothing(t *testing.T) {
	cfg := new(inbox).config()
	cfg.Notify = nil
	running(t, cfg, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		flap(r)
		assert.NotContains(t, r.store.rawEndpoint("main"), "notices")
	})
}

func TestAWorkerWithoutNotifyRecordsNoticesWhileAnotherNodeHasLatelyHadOne(t *testing.T) {
	var kinds []delivery.NoticeKind
	cfg := delivery.Config{Notify: func(_ context.Context, n delivery.Notice) error {
		kinds = append(kinds, n.Kind)
		return nil
	}}
	stopped(t, cfg, func(t *testing.T, r *rig) {
		worker := r.node(delivery.Config{Contract: delivery.Contract{Disable: delivery.DisableRule{Statuses: []int{410}}}})
		r.answer(status(410))
		r.create(delivery.EndpointSpec{})
		must(r.RunOnce(r.ctx))
		for _, silence := range []time.Duration{6 * day, 8 * day} {
			pass(silence)
			r.update(delivery.EndpointUpdate{Active: new(true)})
			r.send(delivery.Event{})
			must(worker.RunOnce(r.ctx))
			must(r.RunOnce(r.ctx))
			assert.Equal(t, []delivery.NoticeKind{delivery.NoticeDisabled}, kinds, silence)
		}
	})
}
