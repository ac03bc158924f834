package sqlitedb

import (
	"database/sql/driver"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	modernc "modernc.org/sqlite"

	"github.com/outhook/outhook/store"
)

// spied is a store that notes each query of its writer.
type spied struct {
	*Store
	t       *testing.T
	queries []string
	events  int
}

type spiedStatement struct {
	statement
	note func()
}

func (s spiedStatement) each(args []any, row func(scanner) error) error {
	s.note()
	return s.statement.each(args, row)
}

func connector(t testing.TB, pragmas string) driver.Connector {
	c, err := modernc.NewConnector(filepath.Join(t.TempDir(), "webhooks.db") + pragmas)
	require.NoError(t, err)
	return c
}

func newSpied(t *testing.T) *spied {
	st, err := Open(t.Context(), connector(t, "?_pragma=synchronous(OFF)"), 1, false)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, st.Close()) })
	s, compile := &spied{Store: st, t: t}, st.writer.compile
	st.writer.compile = func(query string) (statement, error) {
		stmt, err := compile(query)
		return spiedStatement{stmt, func() { s.queries = append(s.queries, query) }}, err
	}
	return s
}

// reads counts the writer's queries that name something while f runs.
func (s *spied) reads(name string, f func()) (n int) {
	s.queries = nil
	f()
	for _, query := range s.queries {
		if strings.Contains(query, name) {
			n++
		}
	}
	return n
}

func (s *spied) create(tenant string, endpoints, bytes int) {
	for i := range endpoints {
		e := store.Endpoint{Tenant: tenant, ID: fmt.Sprint(i), Extra: make([]byte, bytes)}
		require.NoError(s.t, s.PutEndpoint(s.t.Context(), store.PutEndpointRequest{Key: e.Key(), Build: func(store.Slot) (store.Endpoint, error) { return e, nil }}))
	}
}

// append sends an event of each tenant to its first endpoint, if it has one.
func (s *spied) append(tenants ...string) {
	req := store.AppendRequest{Route: func(_ int, r store.Routing) ([]store.Delivery, error) {
		return []store.Delivery{{EndpointID: "0", Status: store.StatusPending}}[:min(1, len(r.Endpoints))], nil
	}}
	for _, tenant := range tenants {
		s.events++
		req.Events = append(req.Events, store.Event{Tenant: tenant, ID: fmt.Sprint(s.events), Payload: []byte("payload")})
	}
	_, err := s.Append(s.t.Context(), req)
	require.NoError(s.t, err)
}

func TestNoTenantMakesTheWriterReadAnothersEndpointsAgain(t *testing.T) {
	s := newSpied(t)
	s.create("small", 1, 100)
	s.create("wide", 3000, 100)
	s.create("heavy", 50, 250_000)
	tenants := []string{"small", "wide", "heavy"}
	for i := range 2000 {
		tenants = append(tenants, fmt.Sprint("one of many ", i))
	}
	assert.Equal(t, len(tenants), s.reads("outhook_endpoints", func() { s.append(tenants...) }))
	assert.Zero(t, s.reads("outhook_endpoints", func() { s.append(tenants...) }))

	// A batch that fails halfway is rolled back, and an erasure changes queues.
	_, err := s.Append(t.Context(), store.AppendRequest{
		Events: []store.Event{{Tenant: "wide", ID: "twice"}, {Tenant: "wide", ID: "twice", Type: "other"}},
		Route:  func(int, store.Routing) ([]store.Delivery, error) { return nil, nil },
	})
	require.ErrorIs(t, err, store.ErrConflict)
	_, err = s.Erase(t.Context(), store.EraseRequest{Tenant: "heavy", Limit: 1})
	require.NoError(t, err)
	assert.Equal(t, 2, s.reads("outhook_endpoints", func() { s.append(tenants...) }))
}

func TestAFullCacheDropsLargeIdleTenantsAndKeepsSmallOnes(t *testing.T) {
	var c cache
	use := func(id string, bytes int) {
		if c.tenants[id] == nil {
			c.tenants[id] = &cachedTenant{}
			c.charge(c.tenants[id], bytes)
		}
		c.tenants[id].used = c.transaction
	}
	c.tenants = map[string]*cachedTenant{}
	use("small", 2000)
	for i := range 100 {
		c.begin()
		require.LessOrEqual(t, c.bytes, maxCacheBytes)
		use(fmt.Sprint("heavy", i%10), 12_500_000)
	}
	assert.Contains(t, c.tenants, "small")
}

func TestTheWriterReadsNoPayloadForAClaim(t *testing.T) {
	s := newSpied(t)
	s.create("acme", 1, 0)
	s.append("acme")
	assert.Zero(t, s.reads("outhook_events", func() {
		result, err := s.Update(t.Context(), store.UpdateRequest{
			Targets: []store.Target{{Key: store.Key{Tenant: "acme", ID: "0"}, Due: 1}},
			Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
				d := views[0].Due[0]
				d.Status = store.StatusInFlight
				return []store.Change{{Endpoint: views[0].Endpoint, Deliveries: []store.Delivery{d}}}, nil
			},
		})
		require.NoError(t, err)
		assert.Equal(t, "payload", string(result.Events[1].Payload))
	}))
}

// BenchmarkWriter takes 1 KiB events for 100 endpoints through a group of
// appends, a claim and a save. It leaves out the wait for the disk.
func BenchmarkWriter(b *testing.B) {
	const endpoints, perEndpoint = 100, 5
	s, err := Open(b.Context(), connector(b, "?_pragma=synchronous(OFF)&_pragma=secure_delete(ON)&_pragma=temp_store(MEMORY)"), 1, false)
	require.NoError(b, err)
	defer func() { require.NoError(b, s.Close()) }()
	targets := make([]store.Target, endpoints)
	for i := range targets {
		e := store.Endpoint{Tenant: fmt.Sprint("tenant", i), ID: "shop", Extra: make([]byte, 200)}
		targets[i] = store.Target{Key: e.Key(), Due: 17}
		require.NoError(b, s.PutEndpoint(b.Context(), store.PutEndpointRequest{Key: e.Key(), Build: func(store.Slot) (store.Endpoint, error) { return e, nil }}))
	}
	advance := store.UpdateRequest{Targets: targets, Apply: func(now time.Time, views []store.View) (changes []store.Change, _ error) {
		for _, v := range views {
			c := store.Change{Endpoint: v.Endpoint}
			c.Endpoint.NotBefore = now
			for _, d := range v.InFlight {
				d.Status, d.LastStatus, d.UpdatedAt = store.StatusSucceeded, 200, now
				c.Deliveries, c.Attempts = append(c.Deliveries, d), append(c.Attempts, store.Attempt{DeliverySeq: d.Seq, StartedAt: now, Status: 200})
			}
			for _, d := range v.Due {
				d.Status, d.DueAt, d.UpdatedAt, d.Lease, d.Attempts = store.StatusInFlight, now.Add(time.Minute), now, now.UnixNano(), 1
				c.Deliveries = append(c.Deliveries, d)
			}
			changes = append(changes, c)
		}
		return changes, nil
	}}
	payload, events := make([]byte, 1024), 0
	for b.Loop() {
		require.NoError(b, s.writes.Do(b.Context(), func(w *session, now time.Time) (err error) {
			for i := 0; i < endpoints*perEndpoint && err == nil; i++ {
				events++
				id := fmt.Sprintf("msg_%032d", events)
				_, err = w.append(store.AppendRequest{
					Events: []store.Event{{Tenant: targets[i%endpoints].Tenant, ID: id, Type: "invoice.paid", Payload: payload, OccurredAt: now}},
					Route: func(int, store.Routing) ([]store.Delivery, error) {
						return []store.Delivery{{ID: id, EndpointID: "shop", Status: store.StatusPending, DueAt: now, UpdatedAt: now}}, nil
					},
				}, now)
			}
			return err
		}))
		_, err := s.Update(b.Context(), advance)
		require.NoError(b, err)
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(events), "µs/event")
}
