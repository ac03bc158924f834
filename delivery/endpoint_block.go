package delivery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// BlockEndpoint disables an endpoint until [Tenant.UnblockEndpoint], whatever its owner
// does. The reason, one line of up to 1 KiB, becomes [Endpoint.DisabledReason], which the
// customer sees.
//
// A customer, which is a tenant from [Tenant.WithLimits], cannot test the endpoint, nor
// give its URL to another, even after deleting it. To stop all of a tenant's deliveries,
// use [Tenant.Suspend].
func (t *Tenant) BlockEndpoint(ctx context.Context, id, reason string) error {
	if reason = strings.TrimSpace(reason); reason == "" {
		return refuse("reason", inputcode.Empty, "is empty")
	}
	if err := checkText("reason", reason, maxTextBytes); err != nil {
		return err
	}
	_, err := t.edit(ctx, id, endpointEdit{kind: ChangeBlocked, apply: func(e *record.Edit) error {
		if e.DisabledCause != CauseBlocked {
			e.Record.Setup.Beneath = e.Switch()
			e.ChangePace(func(p *record.Pace) { p.DisabledAt = e.Now.UTC() })
		}
		e.SetSwitch(record.Switch{Reason: reason, Cause: CauseBlocked})
		return nil
	}})
	return err
}

// UnblockEndpoint ends a block, and nothing else: an endpoint that is also disabled by its
// owner or by its failures stays so. It works on one that its customer has deleted, whose
// URL may then be used again. A customer gets [ErrBlocked].
func (t *Tenant) UnblockEndpoint(ctx context.Context, id string) error {
	id, err := t.lookup("endpoint", id)
	if err != nil {
		return err
	}
	if t.isCustomer() {
		return fmt.Errorf("a customer cannot unblock what is %w", ErrBlocked)
	}
	blocks, err := record.BlocksOf(t.id).Read(ctx, t.d.store)
	if err != nil {
		return err
	}
	leftURLs := blocks.URLs[id] != nil
	_, err = t.edit(ctx, id, endpointEdit{kind: ChangeUnblocked, always: leftURLs, apply: func(e *record.Edit) error {
		if setup := &e.Record.Setup; e.DisabledCause == CauseBlocked {
			e.SetSwitch(setup.Beneath)
			setup.Beneath = record.Switch{}
		}
		return nil
	}})
	if leftURLs && errors.Is(err, ErrNotFound) {
		err = t.changeSettings(ctx, func(time.Time, *store.Settings, *record.Tenant) []store.TrailEntry {
			return t.trail(ChangeUnblocked, id)
		})
	}
	if err != nil || !leftURLs {
		return err
	}
	_, err = record.BlocksOf(t.id).Edit(ctx, t.d.store, func(_ time.Time, blocks *record.Blocks) error {
		delete(blocks.URLs, id)
		return nil
	})
	return err
}

func errBlocked(e *store.Endpoint) error {
	return fmt.Errorf("endpoint %q is %w: %s", e.ID, ErrBlocked, e.DisabledReason)
}

// maxBlockedURLs is how many URLs are remembered for one blocked endpoint.
const maxBlockedURLs = 16

// keepURLBlocked remembers the URL of a blocked endpoint that a customer is about to
// delete, or to give another.
func (t *Tenant) keepURLBlocked(ctx context.Context, id string) error {
	if !t.isCustomer() {
		return nil
	}
	e, err := t.storedEndpoint(ctx, id)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil || e.DisabledCause != CauseBlocked {
		return err
	}
	place := placeOf(t.d.endpoints.Read(e).Credentials.URL)
	_, err = record.BlocksOf(t.id).Edit(ctx, t.d.store, func(_ time.Time, blocks *record.Blocks) error {
		if blocks.URLs == nil {
			blocks.URLs = map[string][]string{}
		}
		if kept := blocks.URLs[e.ID]; !slices.Contains(kept, place) && len(kept) < maxBlockedURLs {
			blocks.URLs[e.ID] = append(kept, place)
		}
		return nil
	})
	return err
}

// checkURLNotBlocked refuses to let a customer give the endpoint id a URL that is blocked,
// unless that endpoint is itself blocked.
func (t *Tenant) checkURLNotBlocked(ctx context.Context, id, url string) error {
	place := placeOf(url)
	if t.err != nil || !t.isCustomer() || place == "" {
		return t.err
	}
	blocks, err := record.BlocksOf(t.id).Read(ctx, t.d.store)
	if err != nil {
		return err
	}
	blocked, itself := slices.Concat(slices.Collect(maps.Values(blocks.URLs))...), false
	err = t.d.endpoints.EachPage(ctx, store.EndpointQuery{Tenant: t.id, Failing: true}, func(page []store.Endpoint) error {
		for i := range page {
			if e := &page[i]; e.DisabledCause == CauseBlocked {
				blocked, itself = append(blocked, placeOf(t.d.endpoints.Read(e).Credentials.URL)), itself || e.ID == strings.TrimSpace(id)
			}
		}
		return nil
	})
	if err == nil && !itself && slices.Contains(blocked, place) {
		return fmt.Errorf("this URL is %w", ErrBlocked)
	}
	return err
}

// placeOf stands for a URL's host, port and path, however they are spelt. It is empty for
// a blank text.
func placeOf(raw string) string {
	if u, err := guard.ParseForm(raw); err == nil {
		origin := guard.OriginOf(u)
		return record.Digest(fmt.Sprint(strings.TrimSuffix(origin.Host, "."), " ", origin.Port, " ", path.Clean("/"+u.Path)))
	}
	if raw = strings.TrimSpace(raw); raw != "" {
		return record.Digest(raw) // a contract may have URLs of its own kind
	}
	return ""
}
