package memory

import (
	"bytes"
	"context"
	"fmt"
	"sort"

	"github.com/outhook/outhook/store"
)

// PutEndpoint implements [store.Store].
func (s *Store) PutEndpoint(ctx context.Context, req store.PutEndpointRequest) error {
	if err := s.lock(ctx); err != nil {
		return err
	}
	defer s.mu.Unlock()

	slot := store.Slot{Now: clock()}
	ep := s.endpoint(req.Key)
	if ep != nil {
		slot.Existing = new(copyEndpoint(ep.Endpoint))
	}
	if req.Count {
		for _, other := range s.endpointsOf(req.Tenant) {
			if !other.deleted() {
				slot.Count++
			}
		}
	}
	built, err := req.Build(slot)
	if err != nil {
		return err
	}
	if built.Key() != req.Key {
		return fmt.Errorf("memory: Build changed the key of endpoint %q", req.ID)
	}

	if ep == nil {
		s.endpoints.add(&endpoint{Endpoint: copyEndpoint(built), queue: newQueue()})
		return nil
	}
	ep.Endpoint = copyEndpoint(built)
	s.schedule(ep)
	return nil
}

// Endpoints implements [store.Store].
func (s *Store) Endpoints(ctx context.Context, q store.EndpointQuery) ([]store.Endpoint, error) {
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()

	candidates := s.selectEndpoints(q.AllTenants, q.Tenant, q.ID)
	start := sort.Search(len(candidates), func(i int) bool { return compareKeys(candidates[i].Key(), q.After) > 0 })
	var page []store.Endpoint
	for _, ep := range candidates[start:] {
		if len(page) >= q.Limit {
			break
		}
		failing := ep.Failures > 0 || ep.DisabledReason != ""
		if !ep.deleted() && (!q.Failing || failing) && bytes.Contains(ep.Extra, []byte(q.Containing)) {
			page = append(page, copyEndpoint(ep.Endpoint))
		}
	}
	return page, nil
}

func (ep *endpoint) deleted() bool { return !ep.DeletedAt.IsZero() }

// endpoint returns the endpoint with a key, deleted or not, or nil.
func (s *Store) endpoint(key store.Key) *endpoint {
	i, found := sort.Find(len(s.endpoints), func(i int) int { return compareKeys(key, s.endpoints[i].Key()) })
	if !found {
		return nil
	}
	return s.endpoints[i]
}

// endpointsOf returns a tenant's stretch of s.endpoints.
func (s *Store) endpointsOf(tenant string) []*endpoint {
	all := s.endpoints
	from := sort.Search(len(all), func(i int) bool { return all[i].Tenant >= tenant })
	to := sort.Search(len(all), func(i int) bool { return all[i].Tenant > tenant })
	return all[from:to]
}

// selectEndpoints returns the endpoints that a query names, deleted or not.
func (s *Store) selectEndpoints(allTenants bool, tenant, id string) []*endpoint {
	if allTenants {
		return s.endpoints
	}
	if id == "" {
		return s.endpointsOf(tenant)
	}
	if ep := s.endpoint(store.Key{Tenant: tenant, ID: id}); ep != nil {
		return []*endpoint{ep}
	}
	return nil
}
