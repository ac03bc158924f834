package batch

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPanicInACallbackReachesItsCallerAndSparesTheWorker(t *testing.T) {
	q := Start(func(_ *Queue[func() error], calls []*Call[func() error]) {
		for _, c := range calls {
			c.Finish(c.Use(c.Value))
		}
	})
	defer q.Close()

	bug := errors.New("a bug")
	var raised error
	func() {
		defer func() { raised, _ = recover().(error) }()
		_ = q.Do(t.Context(), func() error { panic(bug) })
	}()
	require.ErrorIs(t, raised, bug)
	assert.ErrorContains(t, raised, "batch_test.go", "it says where the callback panicked")
	assert.NoError(t, q.Do(t.Context(), func() error { return nil }))
}

func TestASharedContextEndsWithItsLastCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, leaveFirst := context.WithCancel(t.Context())
		second, leaveSecond := context.WithCancel(t.Context())
		shared, stop := Context([]*Call[int]{{ctx: first}, {ctx: second}})
		defer stop()

		leaveSecond()
		time.Sleep(time.Second)
		assert.NoError(t, shared.Err())
		leaveFirst()
		synctest.Wait()
		assert.Error(t, shared.Err())
	})
}

func TestRegroupKeepsCallersThatComeBackInOneBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers, rounds = 8, 10
		var batches int
		q := Start(func(q *Queue[int], calls []*Call[int]) {
			defer q.Regroup(time.Now())
			batches++
			time.Sleep(time.Millisecond)
			for _, c := range calls {
				c.Finish(nil)
			}
		})
		var running sync.WaitGroup
		for i := range callers {
			running.Go(func() {
				for range rounds {
					time.Sleep(time.Duration(i) * 10 * time.Microsecond)
					assert.NoError(t, q.Do(t.Context(), i))
				}
			})
		}
		running.Wait()
		q.Close()
		assert.LessOrEqual(t, batches, rounds+1)
	})
}
