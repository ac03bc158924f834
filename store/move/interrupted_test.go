package move_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/move"
)

// stallingMove is a child process that moves a store, and says when it has done
// a share of one stage. It goes on, so that the kill finds it in mid-write, but
// never to its end.
type stallingMove struct {
	From, To move.Location
	Stage    move.Stage
	Share    float64
}

func (s stallingMove) run() error {
	return errorOf(move.Run(context.Background(), move.Request{From: s.From, To: s.To, Progress: func(p move.Progress) {
		if p.Stage == s.Stage && float64(p.Done) >= s.Share*float64(p.Total) {
			fmt.Println("now")
		}
		if p.Stage == move.StageVerifying && p.Done == p.Total {
			_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed
		}
	}}))
}

func (s stallingMove) kill(t *testing.T) {
	t.Helper()
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), stallVariable+"="+string(must(json.Marshal(s)))), t.Output()
	must(cmd.StdinPipe())
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	require.NoError(t, cmd.Start())
	assert.True(t, lines.Scan())
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
}

func requireUnfinished(t *testing.T, at move.Location) {
	t.Helper()
	require.ErrorIs(t, errorOf(connect(t.Context(), at)), migrate.ErrMoving)
}

func TestAKilledMoveGoesOnWhenRunAgainAndUntilThenItsDestinationRefusesToOpen(t *testing.T) {
	onEach(t, func(t *testing.T, to move.Location) {
		a, from := newApplication(t), newSQLite(t)
		a.fill(from)
		addHistory(t, from, migrate.PageRows)
		for _, share := range []float64{0.1, 0.5, 0.8} {
			stallingMove{from, to, move.StageCopying, share}.kill(t)
			requireUnfinished(t, to)
		}
		stallingMove{from, to, move.StageVerifying, 0.75}.kill(t)
		requireUnfinished(t, to)
		assert.ErrorIs(t, errorOf(connect(t.Context(), from)), store.ErrMoved)
		assert.ErrorIs(t, errorOf(move.Run(t.Context(), move.Request{From: to, To: newSQLite(t)})), migrate.ErrMoving, "nor is it a source")

		must(move.Run(t.Context(), move.Request{From: from, To: to, Progress: func(p move.Progress) {
			assert.Equal(t, move.StageVerifying, p.Stage, "what was copied was kept")
		}}))
		a.requireSame(from, to)
	})
}

// during runs change once, when a move has done all of its copying.
func during(change func()) func(move.Progress) {
	return func(p move.Progress) {
		if p.Stage == move.StageVerifying && change != nil {
			change()
			change = nil
		}
	}
}

func TestAMoveFailsIfItsSourceChangesAndThenStartsAfresh(t *testing.T) {
	onEach(t, func(t *testing.T, db move.Location) {
		a, ctx, first := newApplication(t), t.Context(), newSQLite(t)
		a.fill(first)
		// The database is a destination, and then a source.
		for _, req := range []move.Request{{From: first, To: db}, {From: db, To: newSQLite(t)}} {
			for _, change := range []func(*delivery.Dispatcher){
				func(d *delivery.Dispatcher) { a.enqueue(d, delivery.Event{Tenant: "acme", Type: "added"}) },
				// This adds no record and moves no counter.
				func(d *delivery.Dispatcher) {
					must(d.Tenant("acme").UpdateEndpoint(ctx, "main", delivery.EndpointUpdate{Description: new(req.To.URL[:5])}))
				},
			} {
				req.Progress = during(func() { a.on(req.From, change) })
				require.ErrorIs(t, errorOf(move.Run(ctx, req)), move.ErrSourceChanged)
				requireUnfinished(t, req.To)
			}
			run(t, req.From, req.To)
			a.requireSame(req.From, req.To)
			a.on(req.To, func(d *delivery.Dispatcher) {
				must(d.Tenant("acme").UpdateEndpoint(ctx, "main", delivery.EndpointUpdate{Description: new("")}))
			})
		}
	})
}

func TestAnUnfinishedMoveFromAnotherSourceIsLeftForThatSource(t *testing.T) {
	t.Parallel()
	a, first, second, to := newApplication(t), newSQLite(t), newSQLite(t), newSQLite(t)
	a.fill(first)
	a.fill(second)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.ErrorIs(t, errorOf(move.Run(ctx, move.Request{From: first, To: to, Progress: during(cancel)})), context.Canceled)

	assert.ErrorIs(t, errorOf(move.Run(t.Context(), move.Request{From: second, To: to})), move.ErrNotEmpty)
	run(t, first, to)
	a.requireSame(first, to)
}

func TestAnInterruptedMoveStartsAfreshIfItsSourceWasUsedSince(t *testing.T) {
	onEach(t, func(t *testing.T, to move.Location) {
		a, from := newApplication(t), newSQLite(t)
		a.fill(from)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		require.ErrorIs(t, errorOf(move.Run(ctx, move.Request{From: from, To: to, Progress: during(cancel)})), context.Canceled)

		a.on(from, func(d *delivery.Dispatcher) {
			must(d.Tenant("acme").EraseEvents(t.Context(), delivery.EventSelector{IDs: []string{"succeeded"}}))
			a.enqueue(d, event("succeeded", "main"))
		})
		run(t, from, to)
		a.requireSame(from, to)
	})
}
