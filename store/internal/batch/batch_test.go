package batch

import (
	"context"
	"errors"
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
