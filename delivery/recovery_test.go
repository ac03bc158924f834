package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

func TestAReplayHasTheSameIDsAndBodyAFreshBudgetAndKeepsTheLog(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(status(404))
		r.create(delivery.EndpointSpec{})
		r.send(delivery.Event{ID: "e", OrderingKey: "k"})
		pass(5 * time.Minute)
		require.NoError(t, r.acme.Replay(r.ctx, " "+r.delivery("e").ID+"\n"))
		pass(5 * time.Minute)

		assert.Equal(t, []int{1, 2, 3, 1, 2, 3}, each(r.attempts("e"), func(a delivery.Attempt) int { return a.Number }))
		assert.Equal(t, r.got()[0].Message, r.got()[5].Message)
		assert.Equal(t, r.got()[0].Body, r.got()[5].Body)
	})
}

func TestOnlyAFinishedDeliveryIsReplayedAndOnlyAPendingOneCancelled(t *testing.T) {
	running(t, delivery.Config{MaxInFlight: 1}, func(t *testing.T, r *rig) {
		r.answer(when(eventIs("in-flight"), after(time.Second, status(200))))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("succeeded", "in-flight", "pending")
		pass(0)
		replay := func(event string) error { return r.acme.Replay(r.ctx, r.delivery(event).ID) }
		cancel := func(event string) error { return r.acme.Cancel(r.ctx, r.delivery(event).ID) }
		for _, err := range []error{replay("in-flight"), replay("pending"), cancel("in-flight"), cancel("succeeded")} {
			assert.ErrorIs(t, err, delivery.ErrWrongStatus)
		}
		require.NoError(t, errors.Join(cancel("pending"), cancel("pending"), replay("succeeded")))
		pass(time.Minute)
		assert.Equal(t, []string{"succeeded", "in-flight", "succeeded"}, r.gotIDs())
		r.expect("pending", delivery.StatusCancelled, 0, "")
	})
}

func TestRecoverDeliversExactlyWhatADisabledEndpointMissedOldestFirst(t *testing.T) {
	contract := delivery.Contract{Disable: delivery.DisableRule{Failures: 5}}
	running(t, delivery.Config{Contract: contract, MaxInFlight: 1}, func(t *testing.T, r *rig) {
		r.answer(inTurn(respond(nil, delivery.Fatal(io.EOF)), status(200), status(500)))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("died-earlier")
		pass(time.Second)
		since := time.Now()
		r.sendIDs("arrived", "failed", "cancelled")
		pass(time.Second)
		require.NoError(t, r.acme.Cancel(r.ctx, r.delivery("cancelled").ID))
		pass(20 * time.Minute)
		require.False(t, r.endpoint().Active)
		missed := append([]string{"failed"}, each(r.flood(600, delivery.Event{}), func(r delivery.Receipt) string { return r.EventID })...)

		r.answer(status(200))
		require.NoError(t, r.acme.EnableEndpoint(r.ctx, "main"))
		before := len(r.got())
		var progress []int
		request := delivery.RecoverRequest{EndpointID: "main", Since: since, Progress: func(so delivery.RecoverResult) { progress = append(progress, so.Queued) }}
		assert.Equal(t, 601, must(r.acme.Recover(r.ctx, request)).Queued)
		assert.Zero(t, must(r.acme.Recover(r.ctx, request)).Queued)
		pass(time.Second)
		assert.Equal(t, []int{500, 601}, progress)
		assert.Equal(t, missed, r.gotIDs()[before:])
	})
}

func TestAnInterruptedRecoverCountsWhatItDidAndCanBeRepeated(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.update(delivery.EndpointUpdate{Active: new(false)})
		r.flood(700, delivery.Event{})
		r.update(delivery.EndpointUpdate{Active: new(true)})
		result, err := r.acme.Recover(r.ctx, delivery.RecoverRequest{EndpointID: "main", Progress: func(delivery.RecoverResult) { r.store.fail() }})
		require.ErrorIs(t, err, errStore)
		assert.Equal(t, r.stats().Pending, result.Queued)
		r.store.intercept(nil)
		assert.Equal(t, 700-result.Queued, must(r.acme.Recover(r.ctx, delivery.RecoverRequest{EndpointID: "main"})).Queued)
	})
}

func TestATestEventReturnsTheAnswerAndLeavesNoTrace(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(inTurn(respond(&delivery.Response{Status: 500, Body: []byte("oops")}, nil), hang()))
		r.create(delivery.EndpointSpec{EventTypes: []string{"other"}})
		before := r.update(delivery.EndpointUpdate{Active: new(false), Paused: new(true)})
		test := delivery.TestRequest{EndpointID: "main"}
		answer := must(r.acme.SendTest(r.ctx, test))
		assert.Equal(t, "500 oops", fmt.Sprintf("%d %s", answer.Status, answer.Response))
		assert.Regexp(t, `"type":"webhook.test",.*"data":{"test":true}`, string(r.got()[0].Body))
		assert.Equal(t, standardSignature(before.Secret, r.got()[0]), r.got()[0].Header.Get("webhook-signature"))
		assert.Contains(t, must(r.acme.SendTest(r.ctx, test)).Error, "timeout")
		assert.Equal(t, before, r.endpoint())
		assert.Empty(t, must(r.acme.Feed(r.ctx, delivery.FeedQuery{})).Items)

		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		assert.ErrorIs(t, errorOf(r.acme.SendTest(ctx, test)), context.DeadlineExceeded)
		require.NoError(t, r.acme.Suspend(r.ctx))
		assert.ErrorIs(t, errorOf(r.acme.SendTest(r.ctx, test)), delivery.ErrDisabled)
	})
}
