package delivery_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
)

func TestEachResultGetsTheAttemptsOfItsClass(t *testing.T) {
	type row struct {
		reply                reply
		attempts, lastStatus int
		lastError            string
	}
	refused := errors.New("connection refused")
	rows := map[string]row{
		"timeout":         {hang(), 8, 0, "timeout: no response within 10s"},
		"network error":   {respond(nil, refused), 8, 0, "gave up after 8 attempts: connection refused"},
		"permanent error": {respond(nil, fmt.Errorf("relay: %w", delivery.Permanent(refused))), 3, 0, "relay: connection refused"},
		"fatal error":     {respond(nil, delivery.Fatal(refused)), 1, 0, "connection refused"},
		"empty error":     {respond(nil, errors.New("")), 8, 0, "without saying why"},
		"binary error":    {respond(nil, errors.New("a\x00b\r\n\xff"+strings.Repeat("é", 9000))), 8, 0, "a b  \uFFFDé"},
	}
	for attempts, codes := range map[int][]int{1: {200, 202, 204, 299}, 8: {408, 429, 500, 503, 599}, 3: {101, 301, 304, 307, 400, 401, 404, 410, 422, 600}} {
		for _, code := range codes {
			want := row{status(code), attempts, code, fmt.Sprint("answered ", code)}
			if attempts == 1 {
				want.lastError = ""
			}
			rows[strconv.Itoa(code)] = want
		}
	}
	for name, want := range rows {
		t.Run(name, func(t *testing.T) {
			running(t, delivery.Config{PollInterval: time.Hour}, func(t *testing.T, r *rig) {
				r.answer(want.reply)
				r.create(delivery.EndpointSpec{})
				r.sendIDs("e")
				pass(3 * time.Hour)

				end := delivery.StatusDead
				if want.lastError == "" {
					end = delivery.StatusSucceeded
				}
				r.expect("e", end, want.attempts, want.lastError)
				d := r.delivery("e")
				assert.Equal(t, want.lastStatus, d.LastStatus)
				assert.Less(t, len(d.LastError), 2000)
				assert.Zero(t, d.NextRetryAt)
				assert.Len(t, r.got(), want.attempts)
				assert.Len(t, r.attempts("e"), want.attempts)
			})
		})
	}
}

func TestOnlyPermanentFailuresCountTowardsThree(t *testing.T) {
	running(t, delivery.Config{Contract: noJitter()}, func(_ *testing.T, r *rig) {
		r.answer(inTurn(status(502), status(502), status(404), status(404), status(502), status(404)))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(10 * time.Minute)
		r.expect("e", delivery.StatusPending, 5, "502")
		pass(10 * time.Minute)
		r.expect("e", delivery.StatusDead, 6, "3 permanent failures")
	})
}

func TestTheScheduleTakesSixtyThreeAndAHalfMinutesFromTheEndOfEachAttempt(t *testing.T) {
	running(t, delivery.Config{Contract: noJitter()}, func(t *testing.T, r *rig) {
		r.answer(after(3*time.Second, respond(&delivery.Response{Status: 500, Body: []byte("oops")}, nil)))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(4 * time.Second)
		assert.Equal(t, r.began.Add(33*time.Second).UTC(), r.delivery("e").NextRetryAt)
		pass(70 * time.Minute)

		waits := each(gaps(r.gotTimes()), func(gap time.Duration) float64 { return (gap - 3*time.Second).Minutes() })
		assert.Equal(t, []float64{0.5, 1, 2, 4, 8, 16, 32}, waits)
		first, log := r.got()[0], r.attempts("e")
		for i, a := range r.got() {
			assert.Equal(t, first.Body, a.Body)
			assert.Equal(t, first.DeliveryID, a.Header.Get("webhook-delivery-id"))
			assert.Equal(t, "e", a.Header.Get("webhook-id"))
			assert.Equal(t, strconv.Itoa(i+1), a.Header.Get("webhook-attempt"))
			assert.Equal(t, fmt.Sprint(r.began.Add(a.at).Unix()), a.Header.Get("webhook-timestamp"))
			assert.Equal(t, delivery.Attempt{
				DeliveryID: first.DeliveryID, EndpointID: "main", Number: i + 1, StartedAt: r.began.Add(a.at).UTC(), Duration: 3 * time.Second,
				Status: 500, Error: "the receiver answered 500 Internal Server Error", Cause: delivery.CauseStatus, Response: []byte("oops"),
			}, log[i])
		}
	})
}

func TestWaitsAreSpreadByUpToATenthEitherWay(t *testing.T) {
	running(t, delivery.Config{Contract: delivery.Contract{Probe: delivery.ProbeRule{Never: true}}}, func(t *testing.T, r *rig) {
		r.answer(status(500))
		r.create(delivery.EndpointSpec{})
		r.flood(300, delivery.Event{})
		pass(40 * time.Second)

		require.Len(t, r.got(), 600)
		retries := r.gotTimes()[300:]
		assert.InDelta(t, 27.5, slices.Min(retries).Seconds(), 0.5)
		assert.InDelta(t, 32.5, slices.Max(retries).Seconds(), 0.5)
	})
}

func TestRetryAfterReplacesTheWaitOn429And503Only(t *testing.T) {
	// Virtual time begins at midnight on 1 January 2000.
	for _, c := range []struct {
		code  int
		value string
		wait  time.Duration
	}{
		{429, "120", 2 * time.Minute},
		{503, " 2.5 ", 2500 * time.Millisecond},
		{429, "0", time.Second},
		{429, "9223372037", 64 * time.Minute},
		{503, "Sat, 01 Jan 2000 00:05:00 GMT", 5 * time.Minute},
		{503, "2000-01-01T01:07:00+01:00", 7 * time.Minute},
		{503, "Fri, 31 Dec 1999 00:00:00 GMT", time.Second},
		{429, "-5", 30 * time.Second},
		{429, "soon", 30 * time.Second},
		{429, "0,120", 30 * time.Second},
		{500, "120", 30 * time.Second},
		{404, "120", 30 * time.Second},
	} {
		running(t, delivery.Config{Contract: noJitter(), PollInterval: time.Hour}, func(t *testing.T, r *rig) {
			r.answer(inTurn(retryAfter(c.code, c.value), status(200)))
			r.create(delivery.EndpointSpec{})
			r.sendIDs("e")
			pass(2 * time.Hour)
			assert.Equal(t, []time.Duration{0, c.wait}, r.gotTimes(), "%d with %q", c.code, c.value)
		})
	}
}

func TestRetryAfterNeverShortensTheLastWait(t *testing.T) {
	running(t, delivery.Config{Contract: noJitter()}, func(t *testing.T, r *rig) {
		r.answer(retryAfter(429, "1"))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(33 * time.Minute)
		assert.Equal(t, []float64{1, 1, 1, 1, 1, 1, 32 * 60}, each(gaps(r.gotTimes()), time.Duration.Seconds))
	})
}

func TestRetryAfterHoldsTheWholeEndpointAndSpendsNobodyElsesAttempts(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(inTurn(after(time.Millisecond, retryAfter(429, "3")), after(50*time.Millisecond, status(200))))
		r.create(delivery.EndpointSpec{})
		r.flood(200, delivery.Event{})
		r.start()
		r.node(delivery.Config{}).start()

		pass(3 * time.Second)
		assert.Len(t, r.got(), 16)
		assert.Equal(t, time.Now().Add(time.Millisecond).UTC(), r.endpoint().HeldUntil)
		pass(time.Second)
		assert.Len(t, r.got(), 201)
		assert.Equal(t, 200, r.stats().Succeeded)
		assert.Len(t, slices.DeleteFunc(r.got(), func(a arrival) bool { return a.Attempt == 1 }), 1)
	})
}

func TestARetryAfterThatComesDuringAClaimHoldsThatClaimToo(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(inTurn(after(time.Second, retryAfter(429, "60")), status(200)))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("first")
		pass(0)
		r.store.onNextUpdate(func(call func() error) error {
			defer time.Sleep(2 * time.Second)
			return call()
		})
		r.sendIDs("second")
		pass(time.Minute)
		assert.Equal(t, []string{"first"}, r.gotIDs())
		pass(time.Second)
		r.expect("second", delivery.StatusSucceeded, 1, "")
	})
}

func TestTheWaitAfterAttempt310IsStillTheCap(t *testing.T) {
	contract := noJitter()
	contract.Retry.MaxAttempts, contract.Retry.MaxWait, contract.Disable.Never = 312, 2*time.Minute, true
	running(t, delivery.Config{Contract: contract, PollInterval: time.Hour}, func(t *testing.T, r *rig) {
		r.answer(status(500))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(11 * time.Hour)
		r.expect("e", delivery.StatusDead, 312, "312 attempts")
		assert.Equal(t, slices.Repeat([]time.Duration{2 * time.Minute}, 309), gaps(r.gotTimes())[2:])
	})
}

func TestAWindowCountsFromTheFirstAttemptAndStartsAgainOnReplay(t *testing.T) {
	policy := retrypolicy.Policy{Window: 10 * time.Minute, BaseWait: 3 * time.Minute}
	running(t, delivery.Config{Contract: delivery.Contract{Retry: policy}, PollInterval: time.Hour}, func(t *testing.T, r *rig) {
		r.answer(status(500))
		r.create(delivery.EndpointSpec{})
		r.send(delivery.Event{ID: "e", SendAt: time.Now().Add(time.Hour)})
		pass(2 * time.Hour)
		require.NoError(t, r.acme.Replay(r.ctx, r.delivery("e").ID))
		pass(time.Hour)
		assert.Equal(t, []float64{60, 63, 66, 69, 120, 123, 126, 129}, each(r.gotTimes(), time.Duration.Minutes))
		r.expect("e", delivery.StatusDead, 4, "within 10m")
	})
}

func TestTheLogKeepsTheFirstFourKiBOfAResponse(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		body := bytes.Repeat([]byte("\xff\x00ab"), 5<<18)
		r.answer(respond(&delivery.Response{Status: 200, Body: body}, nil))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(0)
		r.expect("e", delivery.StatusSucceeded, 1, "")
		assert.Equal(t, body[:4096], r.attempts("e")[0].Response)
	})
}
