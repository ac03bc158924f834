package delivery_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

var errStore = errors.New("the database is away")

// testStore is the memory store made as strict as a store may be: it runs the
// callbacks of Append and Update twice, and refuses what SQL could not hold. It
// also counts calls, and lets a test come between the dispatcher and them.
type testStore struct {
	*memory.Store
	t *testing.T

	mu      sync.Mutex
	calls   map[string]int
	between interceptor
	// loseEvents makes Update return claims without their events.
	loseEvents bool
	// locked lists the tenants whose endpoints another node has locked.
	locked []string
}

// An interceptor makes a call, or not, and returns what the dispatcher sees.
type interceptor func(ctx context.Context, method string, call func() error) error

func newTestStore(t *testing.T) *testStore {
	return &testStore{Store: memory.New(), t: t, calls: map[string]int{}}
}

func (s *testStore) intercept(with interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.between = with
}

// fail refuses the named methods, or all if none is named.
func (s *testStore) fail(methods ...string) {
	s.intercept(func(_ context.Context, method string, call func() error) error {
		if len(methods) == 0 || slices.Contains(methods, method) {
			return errStore
		}
		return call()
	})
}

// onNextUpdate intercepts one Update.
func (s *testStore) onNextUpdate(with func(call func() error) error) {
	s.intercept(func(_ context.Context, method string, call func() error) error {
		if method != "Update" {
			return call()
		}
		s.intercept(nil)
		return with(call)
	})
}

// takeCalls returns the calls by method since it was last called.
func (s *testStore) takeCalls() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.calls)
	return maps.Clone(s.calls)
}

func through[Q, R any](ctx context.Context, s *testStore, method string, f func(context.Context, Q) (R, error), q Q) (R, error) {
	s.mu.Lock()
	s.calls[method]++
	between := s.between
	s.mu.Unlock()
	if between == nil {
		return f(ctx, q)
	}
	var result R
	if err := between(ctx, method, func() (err error) { result, err = f(ctx, q); return err }); err != nil {
		return *new(R), err
	}
	return result, nil
}

func (s *testStore) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	route := req.Route
	req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
		_, _ = route(i, r)
		deliveries, err := route(i, r)
		s.checkDeliveries(deliveries)
		return deliveries, err
	}
	return through(ctx, s, "Append", s.Store.Append, req)
}

func (s *testStore) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	req.Targets = slices.DeleteFunc(slices.Clone(req.Targets), func(t store.Target) bool {
		return t.IfFree && slices.Contains(s.locked, t.Tenant)
	})
	apply := req.Apply
	req.Apply = func(now time.Time, views []store.View) ([]store.Change, error) {
		_, _ = apply(now, views)
		changes, err := apply(now, views)
		for _, c := range changes {
			s.check(c.Endpoint.DisabledReason, c.Endpoint.NotBefore)
			s.checkDeliveries(c.Deliveries)
			for _, a := range c.Attempts {
				s.check(a.Error, a.StartedAt, a.StartedAt.Add(a.Duration))
			}
		}
		return changes, err
	}
	result, err := through(ctx, s, "Update", s.Store.Update, req)
	if s.loseEvents {
		result.Events = nil
	}
	return result, err
}

func (s *testStore) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	assert.Positive(s.t, q.Limit)
	return through(ctx, s, "Ready", s.Store.Ready, q)
}

func (s *testStore) Settings(ctx context.Context, req store.SettingsRequest) (store.Settings, error) {
	if req.Apply != nil {
		return through(ctx, s, "WriteSettings", s.Store.Settings, req)
	}
	return through(ctx, s, "ReadSettings", s.Store.Settings, req)
}

func (s *testStore) Record(ctx context.Context, req store.RecordRequest) (store.Record, error) {
	if req.Apply != nil {
		return through(ctx, s, "WriteRecord", s.Store.Record, req)
	}
	return through(ctx, s, "ReadRecord", s.Store.Record, req)
}

func (s *testStore) Prune(ctx context.Context, req store.PruneRequest) (store.PruneResult, error) {
	return through(ctx, s, "Prune", s.Store.Prune, req)
}

func (s *testStore) FindEvents(ctx context.Context, q store.FindQuery) ([]store.Event, error) {
	s.check(strings.Join(q.IDs, " "))
	return s.Store.FindEvents(ctx, q)
}

func (s *testStore) checkDeliveries(deliveries []store.Delivery) {
	for _, d := range deliveries {
		s.check(d.LastError, d.DueAt, d.UpdatedAt)
	}
}

func (s *testStore) check(text string, times ...time.Time) {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		s.t.Errorf("a store cannot hold the text %q", text)
	}
	for _, at := range times {
		if at.Nanosecond()%1000 != 0 || at.Year() > 9999 {
			s.t.Errorf("a store cannot hold the time %v", at)
		}
	}
}

// rawEndpoint returns the opaque field of one of acme's endpoints.
func (s *testStore) rawEndpoint(id string) string {
	return string(must(s.Endpoints(s.t.Context(), store.EndpointQuery{Tenant: "acme", ID: id, Limit: 1}))[0].Extra)
}

// rewriteEndpoint changes that field behind the dispatcher's back.
func (s *testStore) rewriteEndpoint(id string, rewrite func(string) string) {
	assert.NoError(s.t, s.PutEndpoint(s.t.Context(), store.PutEndpointRequest{
		Key: store.Key{Tenant: "acme", ID: id},
		Build: func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
			slot.Existing.Extra = []byte(rewrite(string(slot.Existing.Extra)))
			return *slot.Existing, nil, nil
		},
	}))
}

// rawDelivery returns the only delivery of one of acme's events.
func (s *testStore) rawDelivery(eventID string) store.Delivery {
	return must(s.Deliveries(s.t.Context(), store.DeliveryQuery{Tenant: "acme", EventID: eventID, Limit: 1}))[0]
}

// rewriteDelivery changes that delivery behind the dispatcher's back.
func (s *testStore) rewriteDelivery(eventID string, rewrite func(*store.Delivery)) {
	d := s.rawDelivery(eventID)
	rewrite(&d)
	must(s.Store.Update(s.t.Context(), store.UpdateRequest{
		Targets: []store.Target{{Key: store.Key{Tenant: d.Tenant, ID: d.EndpointID}, Named: []int64{d.Seq}}},
		Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
			return []store.Change{{Endpoint: views[0].Endpoint, Deliveries: []store.Delivery{d}}}, nil
		},
	}))
}
