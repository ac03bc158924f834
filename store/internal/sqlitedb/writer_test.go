package sqlitedb

import (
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

// spied is a store that notes the queries of some of its connections.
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

func (s spiedStatement) query(args []any, how reading) error {
	s.note()
	return s.statement.query(args, how)
}

func openStore(t testing.TB, pragmas string) *Store {
	connector, err := modernc.NewConnector(filepath.Join(t.TempDir(), "webhooks.db") + "?_pragma=synchronous(OFF)" + pragmas)
	require.NoError(t, err)
	s, err := Open(t.Context(), OwnConnections(connector, 1), Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// spyOn watches the connection that calls get from a source when they come one at a time.
func (s *spied) spyOn(from source) {
	c, err := from.borrow(s.t.Context())
	require.NoError(s.t, err)
	c.forgetStatements()
	compile := c.compile
	c.compile = func(query string) (statement, error) {
		stmt, err := compile(query)
		return spiedStatement{stmt, func() { s.queries = append(s.queries, query) }}, err
	}
	require.NoError(s.t, from.giveBack(c))
}

// reads counts the queries that name something while f runs.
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

func put(t testing.TB, s store.Store, e store.Endpoint) {
	require.NoError(t, s.PutEndpoint(t.Context(), store.PutEndpointRequest{
		Key: e.Key(), Build: func(store.Slot) (store.Endpoint, []store.TrailEntry, error) { return e, nil, nil },
	}))
}

func (s *spied) create(tenant string, endpoints, bytes int) {
	for i := range endpoints {
		put(s.t, s, store.Endpoint{Tenant: tenant, ID: fmt.Sprint(i), Extra: make([]byte, bytes)})
	}
}

// append sends an event of each tenant to its first endpoint.
func (s *spied) append(tenants ...string) {
	req := store.AppendRequest{Route: func(int, store.Routing) ([]store.Delivery, error) {
		return []store.Delivery{{EndpointID: "0", Status: store.StatusPending}}, nil
	}}
	for _, tenant := range tenants {
		s.events++
		req.Events = append(req.Events, store.Event{Tenant: tenant, ID: fmt.Sprint(s.events), Payload: []byte("payload")})
	}
	_, err := s.Append(s.t.Context(), req)
	require.NoError(s.t, err)
}

func TestRoutingReadsOnlyTheEndpointsOfATenantThatHasChangedAndNeverInTheWriter(t *testing.T) {
	s := &spied{Store: openStore(t, ""), t: t}
	s.create("small", 1, 100)
	s.create("wide", 1000, 100)
	s.create("heavy", 50, 250_000)
	appendAll := func() { s.append("small", "wide", "heavy") }
	s.spyOn(s.db.writer)
	assert.Zero(t, s.reads("outhook_endpoint", appendAll))
	s.spyOn(s.db.deliveries)
	assert.Zero(t, s.reads("outhook_endpoint", appendAll))

	s.create("small", 2, 100)
	assert.Zero(t, s.reads("outhook_endpoint", func() { s.append("wide", "heavy") }))
	assert.Equal(t, 1, s.reads("outhook_endpoint", appendAll))
}

func TestTheWriterReadsNoPayloadForAClaim(t *testing.T) {
	s := &spied{Store: openStore(t, ""), t: t}
	s.create("acme", 1, 0)
	s.append("acme")
	s.spyOn(s.db.writer)
	assert.Zero(t, s.reads("outhook_event", func() {
		var d store.Delivery
		result, err := s.Update(t.Context(), store.UpdateRequest{
			Targets: []store.Target{{Key: store.Key{Tenant: "acme", ID: "0"}, Due: 1, Brief: true}},
			Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
				d = views[0].Due[0]
				d.Status = store.StatusInFlight
				return []store.Change{{Endpoint: views[0].Endpoint, Deliveries: []store.Delivery{d}}}, nil
			},
		})
		require.NoError(t, err)
		assert.Equal(t, "payload", string(result.Events[d.EventSeq].Payload))
	}))
	assert.NotEmpty(t, s.queries)
}

// BenchmarkWriter takes 1 KiB events for 100 endpoints through a group of
// appends, a claim and a save. It leaves out the wait for the disk.
func BenchmarkWriter(b *testing.B) {
	const endpoints, perEndpoint = 100, 2
	s := openStore(b, "&_pragma=secure_delete(ON)&_pragma=temp_store(MEMORY)")
	targets := make([]store.Target, endpoints)
	for i := range targets {
		e := store.Endpoint{Tenant: fmt.Sprint("tenant", i), ID: "shop", Extra: make([]byte, 200)}
		targets[i] = store.Target{Key: e.Key(), Due: 17, Brief: true}
		put(b, s, e)
	}
	advance := store.UpdateRequest{Targets: targets, Apply: func(now time.Time, views []store.View) (changes []store.Change, _ error) {
		for _, v := range views {
			c := store.Change{Endpoint: v.Endpoint}
			for _, l := range v.Leases {
				d := store.Delivery{Seq: l.Seq, Status: store.StatusSucceeded, LastStatus: 200, Attempts: 1, DueAt: now, UpdatedAt: now}
				c.Deliveries = append(c.Deliveries, d)
				c.Attempts = append(c.Attempts, store.Attempt{DeliverySeq: d.Seq, Number: 1, StartedAt: now, Status: 200})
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
		var req store.AppendRequest
		for i := range endpoints * perEndpoint {
			events++
			req.Events = append(req.Events, store.Event{Tenant: targets[i%endpoints].Tenant, ID: fmt.Sprintf("evt_%032d", events), Type: "invoice.paid", Payload: payload})
		}
		req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
			return []store.Delivery{{ID: "whd" + req.Events[i].ID[3:], EndpointID: "shop", Status: store.StatusPending, DueAt: r.Now, UpdatedAt: r.Now}}, nil
		}
		_, err := s.Append(b.Context(), req)
		require.NoError(b, err)
		_, err = s.Update(b.Context(), advance)
		require.NoError(b, err)
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(events), "µs/event")
}
