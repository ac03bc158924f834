package forms

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

// counter is an action that takes a second, and says how often it has run.
type counter struct{ runs atomic.Int32 }

func (c *counter) act(ctx context.Context, _ string) (string, error) {
	n := c.runs.Add(1)
	time.Sleep(time.Second)
	return fmt.Sprint("run ", n), ctx.Err()
}

func submit(t *testing.T, l Ledger[string], submission string, act func(context.Context, string) (string, error)) (outcome, ticket string) {
	t.Helper()
	outcome, ticket, err := l.Submit(t.Context(), submission, act)
	assert.NoError(t, err)
	return outcome, ticket
}

func take(t *testing.T, l Ledger[string], ticket string) string {
	t.Helper()
	outcome, err := l.Take(t.Context(), ticket, func(o string) bool { return strings.HasPrefix(o, "secret") })
	assert.NoError(t, err)
	return outcome
}

func returning(outcome string) func(context.Context, string) (string, error) {
	return func(context.Context, string) (string, error) { return outcome, nil }
}

func record(t *testing.T, l Ledger[string]) store.Settings {
	t.Helper()
	r, err := l.store.Settings(t.Context(), store.SettingsRequest{Tenant: l.owner})
	require.NoError(t, err)
	return r
}

func TestConcurrentRepeatsShareOneRunAndEachShowsItOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := memory.New(), &counter{}
		var wg sync.WaitGroup
		for range 5 {
			wg.Go(func() {
				outcome, ticket := submit(t, NewLedger[string](s, "acme"), "form", c.act)
				assert.Equal(t, "run 1", outcome)
				assert.Empty(t, take(t, NewLedger[string](s, "globex"), ticket))
				assert.Equal(t, "run 1", take(t, NewLedger[string](s, "acme"), ticket))
				assert.Empty(t, take(t, NewLedger[string](s, "acme"), ticket))
			})
		}
		wg.Wait()
		assert.EqualValues(t, 1, c.runs.Load())
	})
}

func TestAnActionOutlivesTheRequestThatASecondClickCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, c := NewLedger[string](memory.New(), ""), &counter{}
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _, _ = l.Submit(ctx, "form", c.act) }()
		synctest.Wait()
		cancel()
		outcome, _ := submit(t, l, "form", c.act)
		assert.Equal(t, "run 1", outcome)
	})
}

func TestAShownOutcomeIsNotRepeatedLaterOrAfterAnotherForm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLedger[string](memory.New(), "")
		var ids []string
		click := func() {
			_, ticket := submit(t, l, "pause", func(_ context.Context, id string) (string, error) {
				ids = append(ids, id)
				return "paused", nil
			})
			assert.Equal(t, "paused", take(t, l, ticket))
		}
		click()
		click()
		require.Len(t, ids, 1)
		submit(t, l, "resume", returning("resumed"))
		click()
		time.Sleep(repeatTime)
		click()
		assert.Equal(t, []string{ids[0], ids[0], ids[0]}, ids)
	})
}

func TestARepeatTakesOverFromAnActionThatFailedPanickedOrDied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := NewLedger[string](memory.New(), ""), time.Now()
		_, ticket, err := l.Submit(t.Context(), "form", func(context.Context, string) (string, error) { return "", errors.New("no") })
		assert.EqualError(t, err, "no")
		assert.Empty(t, ticket)
		assert.Panics(t, func() { submit(t, l, "form", func(context.Context, string) (string, error) { panic("no") }) })
		assert.Zero(t, time.Since(start))

		go submit(t, l, "form", func(context.Context, string) (string, error) {
			time.Sleep(time.Hour)
			return "late", nil
		})
		synctest.Wait()
		outcome, _ := submit(t, l, "form", returning("second"))
		assert.Equal(t, "second", outcome)
		assert.Equal(t, actionTime, time.Since(start))
		time.Sleep(time.Hour)
	})
}

func TestAnOutcomeIsSealedAndOneWithASecretLeavesOnceShown(t *testing.T) {
	l := NewLedger[string](memory.New(), "acme")
	_, ticket := submit(t, l, "form", returning("secret hunter2"))
	entries := live(record(t, l))
	require.Len(t, entries, 1)
	assert.NotContains(t, string(entries[0].Outcome), "hunter2")
	material, _, _ := strings.Cut(ticket, ".")
	assert.NotContains(t, string(record(t, l).Extra), material)

	for _, forged := range []string{"", ".", "x", material, material + ".AAAAAAAA", ticket + "x"} {
		assert.Empty(t, take(t, l, forged))
	}
	assert.Equal(t, "secret hunter2", take(t, l, ticket))
	assert.JSONEq(t, `{"forms":[]}`, string(record(t, l).Extra))
}

func TestTheRecordIsBounded(t *testing.T) {
	l := NewLedger[string](memory.New(), "")
	for i := range 2 * maxEntries {
		submit(t, l, fmt.Sprint(i), returning("small"))
	}
	assert.Len(t, live(record(t, l)), maxEntries)
	for i := range 3 {
		_, ticket := submit(t, l, fmt.Sprint("large", i), returning(strings.Repeat("x", maxOutcomeBytes-2)))
		assert.LessOrEqual(t, len(record(t, l).Extra), maxRecordBytes)
		assert.Len(t, take(t, l, ticket), maxOutcomeBytes-2)
	}
	outcome, ticket := submit(t, l, "too large", returning(strings.Repeat("x", maxOutcomeBytes)))
	assert.Len(t, outcome, maxOutcomeBytes)
	assert.Empty(t, ticket)
}
