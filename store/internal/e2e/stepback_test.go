package e2e

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/internal/sqlitedb"
	"github.com/outhook/outhook/store/mysql"
)

// This test is not parallel, since every SQLite store of a process has the same clock.
func TestAfterTheDatabasesClockStepsBackAnHourWhatWasNotScheduledGoesAtOnce(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) { checkStepBack(t, sqliteAnHourAhead) })
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		checkStepBack(t, postgresAnHourAhead)
	})
	t.Run("mysql", func(t *testing.T) {
		t.Parallel()
		checkStepBack(t, mysqlAnHourAhead)
	})
}

func checkStepBack(t *testing.T, anHourAhead func(*testing.T) (s store.Store, stepBack func())) {
	s, stepBack := anHourAhead(t)
	stepped := make(chan struct{})
	rc := newReceiver(t, func(r *request) int {
		select {
		case <-stepped:
		case <-t.Context().Done():
		}
		if r.eventID == "retried" && r.attempt == 1 {
			return http.StatusBadGateway
		}
		return http.StatusNoContent
	})
	d := running(t, s, delivery.Config{MaxInFlight: 2, Contract: delivery.Contract{Retry: quickRetries(2)}})
	acme := d.Tenant("acme")
	rc.subscribe(acme, "shop")
	keyed := events("acme", "first", "second", "third")
	for i := range keyed {
		keyed[i].OrderingKey = "order"
	}
	enqueue(t, d, keyed[0], event("acme", "retried"))
	await(t, "two requests are in flight", func() bool { return len(rc.seen()) == 2 })
	scheduled := event("acme", "scheduled")
	scheduled.SendAt = time.Now().Add(90 * time.Minute).Truncate(time.Second)
	enqueue(t, d, scheduled, keyed[1], event("acme", "queued"))
	require.WithinDuration(t, time.Now().Add(time.Hour), deliveries(t, acme)[0].CreatedAt, patience)
	claimAndDie(t, s, d, rc)

	stepBack()
	enqueue(t, d, keyed[2], event("acme", "new"))
	close(stepped)
	want := []string{"first", "second", "third", "retried", "queued", "new", "leased"}
	await(t, "all that was not scheduled has succeeded", func() bool { return stats(t, d).Succeeded >= len(want) })
	assert.ElementsMatch(t, want, rc.got())
	assert.Equal(t, want[:3], among(rc.got(), want[:3]))
	all := deliveries(t, acme)
	waiting := all[slices.IndexFunc(all, func(d delivery.Delivery) bool { return d.EventID == scheduled.ID })]
	assert.WithinDuration(t, scheduled.SendAt, waiting.NextRetryAt, 0)
	feed, _ := readFeed(t, acme, "")
	assert.Equal(t, []string{"first", "retried", "scheduled", "second", "queued", "third", "new"}, feed)
}

// claimAndDie leaves another tenant with a short lease that no node holds.
func claimAndDie(t *testing.T, s store.Store, d *delivery.Dispatcher, rc *receiver) {
	rc.subscribe(d.Tenant("other"), "shop")
	e := event("other", "leased")
	e.SendAt = farOff // so that the running node leaves it
	enqueue(t, d, e)
	stored, err := s.Deliveries(t.Context(), store.DeliveryQuery{Tenant: "other", Limit: 1})
	require.NoError(t, err)
	_, err = s.Update(t.Context(), store.UpdateRequest{
		Targets: []store.Target{{Key: store.Key{Tenant: "other", ID: "shop"}, Named: []int64{stored[0].Seq}}},
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			d := views[0].Named[0]
			d.Status, d.Lease, d.Attempts, d.UpdatedAt, d.DueAt = store.StatusInFlight, 1, 1, now, now.Add(time.Second)
			return []store.Change{{Endpoint: views[0].Endpoint, Deliveries: []store.Delivery{d}}}, nil
		},
	})
	require.NoError(t, err)
}

func sqliteAnHourAhead(t *testing.T) (s store.Store, stepBack func()) {
	var stepped atomic.Bool
	sqlitedb.Now = func() time.Time {
		if stepped.Load() {
			return time.Now()
		}
		return time.Now().Add(time.Hour)
	}
	t.Cleanup(func() { sqlitedb.Now = time.Now })
	return newSQLite(t).open(t), func() { stepped.Store(true) }
}

// postgresAnHourAhead puts a clock of its own before the server's on the search path.
func postgresAnHourAhead(t *testing.T) (s store.Store, stepBack func()) {
	db := newPostgres(t)
	db.execute(t, "CREATE TABLE clock AS SELECT interval '1 hour' AS ahead",
		"CREATE FUNCTION clock_timestamp() RETURNS timestamptz LANGUAGE sql AS 'SELECT pg_catalog.clock_timestamp() + ahead FROM clock'")
	s = database(pgtest.With(t, string(db), "search_path=public,pg_catalog")).open(t)
	return s, func() { db.execute(t, "UPDATE clock SET ahead = '0'") }
}

func mysqlAnHourAhead(t *testing.T) (_ store.Store, stepBack func()) {
	var stepped atomic.Bool
	config, err := driver.ParseDSN(mysqltest.DSN(t, string(newMySQL(t)), "interpolateParams=true", "multiStatements=true"))
	require.NoError(t, err)
	if mysqltest.OnVitess() {
		config.Params = map[string]string{"transaction_isolation": "'READ-COMMITTED'"}
	}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return earlyEpochConn{conn, &stepped}, err
	}
	connector, err := driver.NewConnector(config)
	require.NoError(t, err)
	pool := sql.OpenDB(connector)
	s, err := mysql.New(t.Context(), pool, mysql.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, errors.Join(s.Close(), pool.Close())) })
	return s, func() { stepped.Store(true) }
}

// earlyEpochConn has MySQL count the time from an hour before 1970, until it is stepped.
type earlyEpochConn struct {
	net.Conn
	stepped *atomic.Bool
}

func (c earlyEpochConn) Write(query []byte) (int, error) {
	if !c.stepped.Load() {
		query = bytes.ReplaceAll(query, []byte("1970-01-01 00:00:00"), []byte("1969-12-31 23:00:00"))
	}
	return c.Conn.Write(query)
}
