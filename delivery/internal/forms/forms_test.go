package forms

import (
	"context"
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

type text string

func (t text) Refused() bool { return strings.HasPrefix(string(t), "refused") }

type ledger struct {
	Ledger[text]
	t *testing.T
}

func newLedger(t *testing.T, s Store, scope string) ledger {
	return ledger{NewLedger[text](s, scope), t}
}

func (l ledger) submit(form string, act func(context.Context, Use) text) (outcome text, ticket string) {
	l.t.Helper()
	form, content, _ := strings.Cut(form, "?")
	outcome, ticket, err := l.Submit(l.t.Context(), Submission{Form: form, Content: content}, act)
	assert.NoError(l.t, err)
	return outcome, ticket
}

func (l ledger) take(ticket string) (outcome text, old bool) {
	l.t.Helper()
	outcome, old, err := l.Take(l.t.Context(), ticket)
	assert.NoError(l.t, err)
	return outcome, old
}

func (l ledger) shows(ticket string) text {
	outcome, _ := l.take(ticket)
	return outcome
}

// click submits a form and shows its outcome. It returns the use, if the action ran.
func (l ledger) click(form string, outcome text) (use *Use) {
	_, ticket := l.submit(form, func(_ context.Context, u Use) text {
		use = &u
		return outcome
	})
	shown, old := l.take(ticket)
	assert.Equal(l.t, outcome, shown)
	assert.Equal(l.t, use == nil, old)
	return use
}

func (l ledger) stored() store.Record {
	l.t.Helper()
	r, err := l.store.Record(l.t.Context(), store.RecordRequest{Name: l.name})
	require.NoError(l.t, err)
	return r
}

func returning(outcome text) func(context.Context, Use) text {
	return func(context.Context, Use) text { return outcome }
}

// counter is an action that takes a second, and says how often it has run.
type counter struct{ runs atomic.Int32 }

func (c *counter) act(ctx context.Context, _ Use) text {
	n := c.runs.Add(1)
	time.Sleep(time.Second)
	return text(fmt.Sprint("run ", n, " ", ctx.Err()))
}

func TestConcurrentRepeatsShareOneRunThatIsNewsToOneOfThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, c := memory.New(), &counter{}
		var news atomic.Int32
		var wg sync.WaitGroup
		for range 5 {
			wg.Go(func() {
				outcome, ticket := newLedger(t, s, "acme").submit("form", c.act)
				assert.EqualValues(t, "run 1 <nil>", outcome)
				assert.Empty(t, newLedger(t, s, "globex").shows(ticket))
				shown, old := newLedger(t, s, "acme").take(ticket)
				assert.Equal(t, outcome, shown)
				if !old {
					news.Add(1)
				}
				assert.Empty(t, newLedger(t, s, "acme").shows(ticket))
			})
		}
		wg.Wait()
		assert.EqualValues(t, 1, c.runs.Load())
		assert.EqualValues(t, 1, news.Load())
	})
}

func TestAnActionOutlivesTheRequestThatASecondClickCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, c := newLedger(t, memory.New(), ""), &counter{}
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _, _ = l.Submit(ctx, Submission{Form: "form"}, c.act) }()
		synctest.Wait()
		cancel()
		outcome, _ := l.submit("form", c.act)
		assert.EqualValues(t, "run 1 <nil>", outcome)
	})
}

func TestAFormActsAgainWithANewKeyUnlessItCouldBeASecondClick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, keys := newLedger(t, memory.New(), ""), map[string]bool{}
		acts := func(form string, again bool) {
			t.Helper()
			use := l.click(form, "done")
			require.NotNil(t, use)
			assert.Equal(t, again, use.Again)
			assert.False(t, keys[use.Key])
			keys[use.Key] = true
		}
		l.click("pause", "refused")
		acts("pause", false)
		assert.Nil(t, l.click("pause", "done"))
		acts("resume", false)
		acts("pause", true)
		time.Sleep(repeatTime)
		acts("pause", true)
		acts("pause?other values", true)
		time.Sleep(keepTime)
		assert.Empty(t, l.stored().Value)
		acts("pause", false)
	})
}

func TestARepeatTakesOverWithTheKeyOfAnActionThatPanickedOrDied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start, keys := newLedger(t, memory.New(), ""), time.Now(), make(chan Use, 3)
		assert.Panics(t, func() {
			l.submit("form", func(_ context.Context, u Use) text {
				keys <- u
				panic("no")
			})
		})
		go l.submit("form", func(_ context.Context, u Use) text {
			keys <- u
			time.Sleep(time.Hour)
			return "late"
		})
		synctest.Wait()
		require.Len(t, keys, 2)

		use := l.click("form", "third")
		assert.Equal(t, []Use{*use, *use}, []Use{<-keys, <-keys})
		assert.False(t, use.Again)
		assert.Equal(t, actionTime, time.Since(start))
		time.Sleep(time.Hour)
	})
}

func TestAnOutcomeIsSealedAndARefusalLeavesOnceShown(t *testing.T) {
	l := newLedger(t, memory.New(), "acme")
	_, ticket := l.submit("form", returning("refused hunter2"))
	entries := decode(l.stored()).Entries
	require.Len(t, entries, 1)
	assert.NotContains(t, string(entries[0].Outcome), "hunter2")
	material, _, _ := strings.Cut(ticket, ".")
	assert.NotContains(t, string(l.stored().Value), material)

	for _, forged := range []string{"", ".", "x", material, material + ".AAAAAAAA", ticket + "x"} {
		assert.Empty(t, l.shows(forged))
	}
	assert.EqualValues(t, "refused hunter2", l.shows(ticket))
	assert.JSONEq(t, `{}`, string(l.stored().Value))
}

func TestTheRecordIsBounded(t *testing.T) {
	l := newLedger(t, memory.New(), "")
	for i := range maxUsed + 1 {
		l.submit(fmt.Sprint(i), returning("small"))
	}
	assert.Len(t, decode(l.stored()).Entries, maxEntries)
	assert.Len(t, decode(l.stored()).Used, maxUsed)
	for i := range 3 {
		_, ticket := l.submit(fmt.Sprint("large", i), returning(text(strings.Repeat("x", maxOutcomeBytes-2))))
		assert.LessOrEqual(t, len(l.stored().Value), maxRecordBytes)
		assert.Len(t, l.shows(ticket), maxOutcomeBytes-2)
	}
	outcome, ticket := l.submit("too large", returning(text(strings.Repeat("x", maxOutcomeBytes))))
	assert.Len(t, outcome, maxOutcomeBytes)
	assert.Empty(t, ticket)
}

func TestEachStoreHasOneFingerprintKeyOfItsOwn(t *testing.T) {
	key := func(s Store) []byte {
		key, err := FingerprintKey(t.Context(), s)
		require.NoError(t, err)
		return key
	}
	s := memory.New()
	assert.Equal(t, key(s), key(s))
	assert.NotEqual(t, key(s), key(memory.New()))
}
