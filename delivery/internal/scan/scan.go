// Package scan finds events in a store that has no index for them, by reading its
// feeds a bounded stretch at a time.
package scan

import (
	"context"
	"unicode"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/store"
)

// One call makes up to maxReads reads of up to readSize records.
const (
	maxReads = 40
	readSize = 250
)

// Events is a search of feeds, by tenant and then oldest first.
type Events struct {
	Store store.Store
	// AllTenants goes on to each later tenant that has an endpoint.
	AllTenants bool
	// An event must have the ID, if that is set, and all of the Labels.
	ID     string
	Labels map[string]string
	Limit  int

	// The search has come to Position in the feed of Tenant. A search by ID is at 1
	// once it has asked that tenant.
	Tenant   string
	Position int64
	// Found are without their payloads.
	Found []store.Event
}

// Run searches one stretch, and reports whether there is more to search.
func (s *Events) Run(ctx context.Context) (more bool, err error) {
	for range maxReads {
		if more, err = s.read(ctx); err == nil && !more && s.AllTenants {
			more, err = s.nextTenant(ctx)
		}
		if err != nil || !more || len(s.Found) == s.Limit {
			break
		}
	}
	return more, err
}

// read goes on with the present tenant, and reports whether it has more events.
func (s *Events) read(ctx context.Context) (more bool, err error) {
	if s.ID != "" && s.Position > 0 {
		return false, nil
	}
	result, err := s.Store.Events(ctx, store.EventQuery{Tenant: s.Tenant, ID: s.ID, After: s.Position, Limit: readSize})
	if err != nil {
		return false, err
	}
	for _, e := range result.Events {
		if match.Labels(s.Labels, extra.Addressing(e.Extra).Labels) {
			if len(s.Found) == s.Limit {
				return true, nil
			}
			e.Payload = nil
			s.Found = append(s.Found, e.Event)
		}
		s.Position = e.Position
	}
	if s.ID != "" {
		s.Position = 1
		return false, nil
	}
	s.Position = result.Next
	return result.More, nil
}

func (s *Events) nextTenant(ctx context.Context) (found bool, err error) {
	// Ids are printable, so this key follows all of the tenant's.
	after := store.Key{Tenant: s.Tenant, ID: string(unicode.MaxRune)}
	endpoints, err := s.Store.Endpoints(ctx, store.EndpointQuery{AllTenants: true, After: after, Limit: 1})
	if err != nil || len(endpoints) == 0 {
		return false, err
	}
	s.Tenant, s.Position = endpoints[0].Tenant, 0
	return true, nil
}
