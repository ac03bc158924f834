package kv_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/kv"
	"github.com/outhook/outhook/store/storetest"
)

func TestTheStoreKeepsTheContractOnTheStrictestDatabase(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return kv.New(&strictDB{rerun: true}) })
}

var (
	orders = store.Key{Tenant: "acme", ID: "orders"}
	label  = store.Label{Name: "order", Value: "1001"}
	entry  = []store.TrailEntry{{EndpointID: orders.ID, Actor: "ann", Kind: "edit", Details: []byte("details")}}
)

func putEndpoint(t *testing.T, s store.Store, k store.Key, edit func(*store.Endpoint)) error {
	return s.PutEndpoint(t.Context(), store.PutEndpointRequest{Key: k, Build: func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
		e := store.Endpoint{Tenant: k.Tenant, ID: k.ID, CreatedAt: slot.Now, Extra: []byte("url")}
		edit(&e)
		return e, entry, nil
	}})
}

func unchanged(*store.Endpoint) {}

// enqueue gives each event a delivery, with the same id, to each of its tenant's endpoints.
func enqueue(t *testing.T, s store.Store, events ...store.Event) error {
	_, err := s.Append(t.Context(), store.AppendRequest{Events: events, Route: func(i int, r store.Routing) (routed []store.Delivery, _ error) {
		for _, e := range r.Endpoints {
			routed = append(routed, store.Delivery{
				ID: events[i].ID, EndpointID: e.ID, OrderingKey: events[i].OrderingKey, Status: store.StatusPending, DueAt: r.Now, Extra: []byte("x"),
			})
		}
		return routed, nil
	}})
	return err
}

// advance writes an endpoint's first due deliveries with a status.
func advance(t *testing.T, s store.Store, k store.Key, n int, status store.Status) error {
	_, err := s.Update(t.Context(), store.UpdateRequest{
		Targets: []store.Target{{Key: k, Due: n, Successors: true, Followers: n}},
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			c := store.Change{Endpoint: views[0].Endpoint}
			for _, d := range views[0].Due {
				d.Status, d.UpdatedAt, d.Attempts = status, now, 1
				if status == store.StatusInFlight {
					d.Lease, d.DueAt = 7, now.Add(time.Minute)
				} else {
					d.LastStatus, d.LastError, d.LastCause, d.BodySum = 500, "failed", store.CauseStatus, 9
					c.Attempts = append(c.Attempts, store.Attempt{
						DeliverySeq: d.Seq, DeliveryID: d.ID, Tenant: k.Tenant, EndpointID: k.ID, Number: 1, StartedAt: now, Duration: time.Second,
						Status: 500, Error: "failed", Cause: store.CauseStatus, Response: []byte("no"), BodyChanged: true, Extra: []byte("y"),
					})
				}
				c.Deliveries = append(c.Deliveries, d)
			}
			return []store.Change{c}, nil
		},
	})
	return err
}

func prune(t *testing.T, s store.Store, limit int) error {
	_, err := s.Prune(t.Context(), store.PruneRequest{AllTenants: true, Limit: limit, Expired: func(time.Time, store.Candidate) bool { return true }})
	return err
}

// history is calls that between them write to every table.
func history(t *testing.T, s store.Store) []func() error {
	event := func(id, orderingKey string) store.Event {
		return store.Event{
			Tenant: orders.Tenant, ID: id, Type: "order.paid", IdempotencyKey: strings.Repeat(id, 50), OrderingKey: orderingKey,
			Labels: []store.Label{label}, ContentType: "text/plain", Payload: []byte("paid"), OccurredAt: time.Unix(1, 0), Extra: []byte("z"),
		}
	}
	return []func() error{
		func() error {
			return putEndpoint(t, s, orders, func(e *store.Endpoint) {
				e.DisabledReason, e.DisabledCause = "it failed", store.CauseFailures
				e.Activity = store.Activity{
					Failures: 2, NotBefore: time.Unix(2, 0), Pace: []byte("pace"), Notices: []byte("notices"), NoticeAt: time.Unix(3, 0), TroubledUntil: time.Unix(4, 0),
				}
			})
		},
		func() error {
			return putEndpoint(t, s, store.Key{Tenant: orders.Tenant, ID: "old"}, func(e *store.Endpoint) { e.Paused, e.DeletedAt = true, time.Unix(5, 0) })
		},
		func() error {
			return enqueue(t, s, event("a", ""), event("b", ""), event("c", "k"), event("d", "k"), event("e", ""))
		},
		func() error { return advance(t, s, orders, 2, store.StatusDead) },
		func() error { return advance(t, s, orders, 1, store.StatusInFlight) },
		func() error { return prune(t, s, 1) },
		func() error {
			_, err := s.Settings(t.Context(), store.SettingsRequest{Tenant: orders.Tenant, Apply: func(time.Time, store.Settings) (store.Settings, []store.TrailEntry, error) {
				return store.Settings{Suspended: true, Extra: []byte("plan")}, nil, nil
			}})
			return err
		},
		func() error {
			_, err := s.Record(t.Context(), store.RecordRequest{Name: "node", Apply: func(now time.Time, _ store.Record) (store.Record, error) {
				return store.Record{Name: "node", Value: []byte("alive"), ExpiresAt: now.Add(time.Hour)}, nil
			}})
			return err
		},
	}
}

func lived(t *testing.T) (*kv.Store, *strictDB) {
	t.Helper()
	db := &strictDB{}
	s := kv.New(db)
	for _, call := range history(t, s) {
		require.NoError(t, call())
	}
	return s, db
}

func erase(t *testing.T, s store.Store) error {
	_, err := s.Erase(t.Context(), store.EraseRequest{Tenant: orders.Tenant, Limit: 100})
	return err
}

// If this fails, give the format a new version and a new file, and keep opening this one.
func TestFormatOneStaysAsItIs(t *testing.T) {
	want, err := os.ReadFile("testdata/format1.txt")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		_, db := lived(t)
		// Table 0x21 has a random version.
		got := slices.DeleteFunc(db.dump(), func(line string) bool { return strings.HasPrefix(line, "21") })
		assert.Equal(t, strings.Fields(string(want)), strings.Fields(strings.Join(got, "\n")))
	})
}

func TestALaterFormatIsRefusedAndLeftAlone(t *testing.T) {
	s, db := lived(t)
	db.tables[0x01][0].value = []byte{4, 0xff, 0xff}
	before := db.dump()

	_, err := s.Ready(t.Context(), store.ReadyQuery{Limit: 1})
	require.ErrorContains(t, err, "has format 2")
	require.ErrorContains(t, erase(t, s), "has format 2")
	assert.Equal(t, before, db.dump())
}

func TestAFailureAtAnyPointIsReportedAndChangesNothing(t *testing.T) {
	db := &strictDB{}
	s := kv.New(db)
	for _, call := range append(history(t, s), func() error { return erase(t, s) }) {
		before := db.dump()
		for db.failAt = 1; ; db.failAt++ {
			db.calls = 0
			err := call()
			if db.calls < db.failAt {
				require.NoError(t, err)
				break
			}
			require.ErrorIs(t, err, errDisk)
			require.Equal(t, before, db.dump())
		}
	}
}

func TestADamagedRecordIsAnErrorThatShowsNoData(t *testing.T) {
	for _, table := range []byte{0x01, 0x30, 0x40, 0x50, 0x60, 0x80} {
		s, db := lived(t)
		p := &db.tables[table][0]
		p.value = p.value[:len(p.value)-1]
		require.ErrorContains(t, erase(t, s), fmt.Sprintf("kv: a record of table %#02x is damaged or missing", table))
	}
}

func TestErasingAndSweepingLeaveOnlyTheHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, db := lived(t)
		require.NoError(t, erase(t, s))
		time.Sleep(time.Hour)
		_, err := s.Sweep(t.Context(), store.SweepRequest{Limit: 10})
		require.NoError(t, err)
		assert.Len(t, db.dump(), 1)
	})
}

func TestACallThatChangesNothingCommitsNothing(t *testing.T) {
	s, db := lived(t)
	require.NoError(t, prune(t, s, 10))
	db.commits = 0

	require.NoError(t, prune(t, s, 10))
	require.NoError(t, advance(t, s, orders, 0, store.StatusInFlight))
	require.NoError(t, enqueue(t, s, store.Event{Tenant: orders.Tenant, ID: "e"}))
	_, err := s.Sweep(t.Context(), store.SweepRequest{Limit: 10})
	require.NoError(t, err)
	assert.Zero(t, db.commits)

	require.NoError(t, s.Ping(t.Context()))
	assert.Equal(t, 1, db.commits)
}

func TestStoresThatShareADatabaseRouteByEachOthersChanges(t *testing.T) {
	db := &strictDB{}
	writer, router := kv.New(db), kv.New(db)
	for _, url := range []string{"first", "second"} {
		require.NoError(t, putEndpoint(t, writer, orders, func(e *store.Endpoint) { e.Extra = []byte(url) }))
		var seen string
		_, err := router.Append(t.Context(), store.AppendRequest{
			Events: []store.Event{{Tenant: orders.Tenant, ID: url}},
			Route: func(_ int, r store.Routing) ([]store.Delivery, error) {
				seen = string(r.Endpoints[0].Extra)
				return nil, nil
			},
		})
		require.NoError(t, err)
		assert.Equal(t, url, seen)
	}
}

func TestTheLongestNamesFitInAKey(t *testing.T) {
	long := strings.Repeat("x", 256)
	s, k := kv.New(&strictDB{}), store.Key{Tenant: long, ID: long}
	require.NoError(t, putEndpoint(t, s, k, unchanged))
	require.NoError(t, enqueue(t, s, store.Event{Tenant: long, ID: long, IdempotencyKey: long, OrderingKey: long, Labels: []store.Label{{Name: long, Value: long}}}))
	require.NoError(t, advance(t, s, k, 1, store.StatusDead))

	for value, want := range map[string]int{long: 1, long[1:] + "y": 0} {
		found, err := s.FindEvents(t.Context(), store.FindQuery{Tenant: long, Labels: []store.Label{{Name: long, Value: value}}, Limit: 10})
		require.NoError(t, err)
		assert.Len(t, found, want)
	}
}
