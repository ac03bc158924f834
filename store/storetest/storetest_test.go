package storetest

import (
	"os"
	"os/exec"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

func checkOf(t *testing.T, run func(*session)) check {
	t.Helper()
	all := checks()
	i := slices.IndexFunc(all, func(c check) bool { return sameFunc(c.run, run) })
	require.NotEqual(t, -1, i, "the function is not one of the suite's checks")
	return all[i]
}

func sameFunc(a, b func(*session)) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}

func assertCites(t *testing.T, rule int, c check, st store.Store) {
	t.Helper()
	var v *violation
	if assert.ErrorAs(t, c.perform(t.Context(), st), &v, "%q passed", c.name) {
		assert.Equal(t, rule, v.rule, "%q found: %v", c.name, v)
	}
}

func TestABrokenStoreFailsWithTheRuleThatItBreaks(t *testing.T) {
	for _, broken := range brokenStores {
		t.Run(broken.name, func(t *testing.T) {
			t.Parallel()
			for _, run := range broken.caughtBy {
				assertCites(t, broken.rule, checkOf(t, run), broken.wrap(memory.New()))
			}
		})
	}
}

func TestAStoreThatDeadlocksFailsInsteadOfHanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assertCites(t, 13, checkOf(t, oppositeOrders), newDeadlocking(memory.New()))
	})
}

func TestAWatcherThatNeverStopsFailsInsteadOfHanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assertCites(t, 1, checkOf(t, watcherStops), deafWatcher{memory.New(), t.Context().Done()})
	})
}

func TestEveryCheckAndEveryRuleHasAStoreThatFailsIt(t *testing.T) {
	proven, cited := by(), map[int]bool{}
	for _, broken := range brokenStores {
		proven, cited[broken.rule] = append(proven, broken.caughtBy...), true
	}
	for _, c := range checks() {
		assert.True(t, slices.ContainsFunc(proven, func(run func(*session)) bool { return sameFunc(run, c.run) }), c.name)
	}
	for rule := 1; rule <= 24; rule++ {
		assert.True(t, cited[rule], "rule %d", rule)
	}
}

func TestStoresThatKeepTheRulesPass(t *testing.T) {
	taking := func(liberties ...func(*patched)) store.Store {
		var st store.Store = memory.New()
		for _, liberty := range liberties {
			st = patch(liberty)(st)
		}
		return st
	}
	for name, open := range map[string]func(*testing.T) store.Store{
		"a bare wrapper of a store that holds callers to their promises": func(t *testing.T) store.Store {
			return struct{ store.Store }{taking(demanding(t))}
		},
		"a store that takes every liberty": func(*testing.T) store.Store {
			return watching{taking(ownClock, unspecified, sparseSeqs, shortPages, boundsWork, listsEarly, honoursIfFree, rehearsals)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			Run(t, open)
		})
	}
}

func TestAStoreWhoseClockStandsStillPasses(t *testing.T) {
	for _, run := range by(seqKeepsUp, leaseRunsOut, recordLife, sweepLedgers, feedPages, listDeliveries) {
		st := patch(func(p *patched) {
			stopped := time.Now().Truncate(time.Microsecond)
			p.ready.after(func(_ store.ReadyQuery, res *store.ReadyResult) { res.Now = stopped })
		})(memory.New())
		assert.NoError(t, checkOf(t, run).perform(t.Context(), st))
	}
}

func TestRunFailsTheTestAndPrintsTheRule(t *testing.T) {
	const inChild = "STORETEST_RUN_BROKEN_STORE"
	if os.Getenv(inChild) != "" {
		Run(t, func(*testing.T) store.Store {
			return misjudging{memory.New(), func(_, _ store.Delivery) bool { return false }}
		})
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$/^rule_10")
	child.Env = append(os.Environ(), inChild+"=1")
	out, err := child.CombinedOutput()

	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit)
	assert.Contains(t, string(out), "--- FAIL: "+t.Name()+"/rule_10_an_ordering_key_lets_one_delivery_go_at_a_time")
	assert.Contains(t, string(out), `store.Store rule 10: at first, the events of View.Due: got ["j2" "k1" "k2"`)
}
