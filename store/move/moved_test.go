package move_test

import (
	"context"
	"database/sql"
	"log"
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/move"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

func ExampleUndo() {
	err := move.Undo(context.Background(), move.Location{URL: "sqlite:webhooks.db"})
	if err != nil {
		log.Fatal(err)
	}
}

// enqueueTx enqueues in a transaction of the application's, which it rolls back.
func enqueueTx(t *testing.T, at move.Location, d *delivery.Dispatcher) error {
	ctx, e := t.Context(), event("in-transaction", "main")
	var pool *sql.DB
	var appender func(*sql.Tx) store.Appender
	switch s := d.Store().(type) {
	case *postgres.Store:
		conn := must(pgx.Connect(ctx, at.URL))
		defer func() { assert.NoError(t, conn.Close(ctx)) }()
		return errorOf(d.EnqueueTx(ctx, s.Tx(must(conn.Begin(ctx))), e))
	case *mysql.Store:
		var parameters []string
		if mysqltest.OnVitess() {
			parameters = []string{"transaction_mode='twopc'", "transaction_isolation='READ-COMMITTED'"}
		}
		pool, appender = mysqltest.Pool(t, at.URL, parameters...), s.Tx
	case *sqlite.Store:
		pool, appender = must(sql.Open("sqlite", pathOf(at))), s.Tx
		defer func() { assert.NoError(t, pool.Close()) }()
	}
	tx := must(pool.BeginTx(ctx, nil))
	defer func() { assert.NoError(t, tx.Rollback()) }()
	return errorOf(d.EnqueueTx(ctx, appender(tx), e))
}

func TestANodeThatIsLeftOnTheSourceIsToldWhereItWentUntilTheMoveIsUndone(t *testing.T) {
	onEach(t, func(t *testing.T, from move.Location) {
		a, ctx, to := newApplication(t), t.Context(), newSQLite(t)
		a.fill(from)
		a.on(from, func(d *delivery.Dispatcher) {
			s, acme := d.Store(), d.Tenant("acme")
			a.enqueue(d, event("queued", "main"))
			// An idle node keeps writing named records.
			must(move.Run(ctx, move.Request{From: from, To: to, Progress: during(func() {
				putRecord(ctx, s, store.Record{Name: "test/heartbeat", Value: []byte("alive")})
			})}))

			sent := len(a.sent.Requests())
			record := func(_ time.Time, r store.Record) (store.Record, error) { return r, nil }
			for call, err := range map[string]error{
				"Open":           errorOf(connect(ctx, from)),
				"Ping":           s.(store.Pinger).Ping(ctx),
				"Enqueue":        errorOf(d.Enqueue(ctx, event("late", "main"))),
				"EnqueueTx":      enqueueTx(t, from, d),
				"RunOnce":        errorOf(d.RunOnce(ctx)),
				"CreateEndpoint": errorOf(acme.CreateEndpoint(ctx, delivery.EndpointSpec{URL: "https://acme.example/late"})),
				"PauseEndpoint":  acme.PauseEndpoint(ctx, "main"),
				"Suspend":        acme.Suspend(ctx),
				"Record":         errorOf(s.Record(ctx, store.RecordRequest{Name: "test/late", Apply: record})),
				"Sweep":          errorOf(s.Sweep(ctx, store.SweepRequest{Limit: 1})),
				"EraseEvents":    errorOf(acme.EraseEvents(ctx, delivery.EventSelector{IDs: []string{"queued"}})),
				"Erase":          errorOf(s.Erase(ctx, store.EraseRequest{Tenant: "acme", Limit: 1})),
				"another move":   errorOf(move.Run(ctx, move.Request{From: from, To: newSQLite(t)})),
			} {
				assert.ErrorIs(t, err, store.ErrMoved, call)
				assert.ErrorContains(t, err, pathOf(to), call)
			}
			assert.Len(t, a.sent.Requests(), sent)
			assert.ErrorIs(t, errorOf(move.Run(ctx, move.Request{From: to, To: from})), move.ErrNotEmpty)

			a.requireSame(from, to)
			require.NoError(t, move.Undo(ctx, from), "it is safe to repeat")
			require.NoError(t, enqueueTx(t, from, d))
			a.enqueue(d, event("late", "main"))
			assert.Len(t, a.deliver(d), 2)
		})
	})
}

func TestAMovedStoreNamesItsDestinationWithoutThePassword(t *testing.T) {
	onEach(t, func(t *testing.T, to move.Location) {
		from := newSQLite(t)
		newApplication(t).fill(from)
		run(t, from, to)
		err, destination := errorOf(connect(t.Context(), from)), must(url.Parse(to.URL))
		require.ErrorContains(t, err, destination.Host+destination.Path)
		if password, _ := destination.User.Password(); password != "" {
			assert.NotContains(t, err.Error(), ":"+password)
		}
		assert.NotContains(t, err.Error(), "@")
	})
}

func TestAMoveThatWasUndoneCanBeMadeAgainOnlyWhileNothingHasChanged(t *testing.T) {
	t.Parallel()
	a, ctx, from, to := newApplication(t), t.Context(), newSQLite(t), newSQLite(t)
	a.fill(from)
	run(t, from, to)
	require.NoError(t, move.Undo(ctx, from))
	run(t, from, to)
	require.ErrorIs(t, errorOf(connect(ctx, from)), store.ErrMoved)

	require.NoError(t, move.Undo(ctx, from))
	a.on(from, func(d *delivery.Dispatcher) { a.enqueue(d, event("new", "main")) })
	require.ErrorIs(t, errorOf(move.Run(ctx, move.Request{From: from, To: to})), move.ErrNotEmpty)
	assert.NotEqual(t, a.contents(from), a.contents(to), "both are usable, and neither was changed")
}
