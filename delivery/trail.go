package delivery

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// ChangeKind says what a [Change] was. Its values are stored, and never change.
type ChangeKind string

// The kinds of change to an endpoint.
const (
	ChangeCreated     ChangeKind = "created"
	ChangeUpdated     ChangeKind = "updated"
	ChangeDeleted     ChangeKind = "deleted"
	ChangeEnabled     ChangeKind = "enabled"
	ChangeDisabled    ChangeKind = queue.ChangeDisabled
	ChangePaused      ChangeKind = "paused"
	ChangeResumed     ChangeKind = "resumed"
	ChangeBlocked     ChangeKind = "blocked"
	ChangeUnblocked   ChangeKind = "unblocked"
	ChangeVerified    ChangeKind = "verified"
	ChangeRotated     ChangeKind = "secret_rotated"
	ChangeSecretShown ChangeKind = "secret_shown"
	// These are about its deliveries.
	ChangeReplayed  ChangeKind = "replayed"
	ChangeRecovered ChangeKind = "recovered"
	ChangeCancelled ChangeKind = "cancelled"
)

// The kinds of change to a tenant.
const (
	ChangeSuspended     ChangeKind = "suspended"
	ChangeUnsuspended   ChangeKind = "unsuspended"
	ChangePlan          ChangeKind = "plan_changed"
	ChangeEventsErased  ChangeKind = "events_erased"
	ChangeTokensRevoked ChangeKind = "tokens_revoked"
)

// ActorOuthook is the actor when an endpoint's failures disable it.
const ActorOuthook = queue.ActorOuthook

// Change is one record of the audit trail. It is stored in the same write as what it
// records. A call that is refused, or that changes nothing, makes none.
type Change struct {
	At time.Time
	// EndpointID is empty for a change to the tenant.
	Tenant, EndpointID string
	// Actor is what [Tenant.As] was given, and is empty without that. ByCustomer reports a
	// change through [Tenant.WithLimits].
	Actor      string
	ByCustomer bool
	Kind       ChangeKind
	Fields     []FieldChange
}

// FieldChange is one field's old and new value, as text of up to 4 KiB. A list or a map is
// JSON, and a value that is not set is empty.
type FieldChange struct {
	// Name is the field's Go name, such as "EventTypes".
	Name     string
	Old, New string
	// Secret reports a field whose value is secret. Old and New then have only what is not:
	// the origin of a URL, the names of headers, or nothing.
	Secret bool
}

// As returns the tenant acting for someone, whom the audit trail then names: a user's id or
// email address, say, of up to 256 bytes.
func (t *Tenant) As(actor string) *Tenant {
	as := *t
	as.actor = strings.TrimSpace(actor)
	as.err = cmp.Or(t.err, checkText("actor", as.actor, maxNameBytes))
	return &as
}

// ChangeQuery selects records of the audit trail.
type ChangeQuery struct {
	// EndpointID may name an endpoint that is deleted.
	EndpointID string
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// Changes lists the tenant's audit trail, newest first. To a customer, which is a tenant
// from [Tenant.WithLimits], it does not name the application's staff, and shows neither
// Metadata nor the names of plans.
func (t *Tenant) Changes(ctx context.Context, q ChangeQuery) (Page[Change], error) {
	endpointID, err := t.filter("endpoint", q.EndpointID)
	if err != nil {
		return Page[Change]{}, err
	}
	page, err := t.d.listChanges(ctx, listingOf("changes", t), store.TrailQuery{Tenant: t.id, EndpointID: endpointID}, q)
	for i := 0; t.isCustomer() && i < len(page.Items); i++ {
		c := &page.Items[i]
		if !c.ByCustomer && c.Actor != ActorOuthook {
			c.Actor = ""
		}
		c.Fields = slices.DeleteFunc(c.Fields, func(f FieldChange) bool { return f.Name == "Metadata" || f.Name == "Plan" })
	}
	return page, err
}

// Changes lists, for operators, the audit trail of all tenants, newest first. An id names
// an endpoint only within its tenant, so q has no EndpointID.
func (d *Dispatcher) Changes(ctx context.Context, q ChangeQuery) (Page[Change], error) {
	if strings.TrimSpace(q.EndpointID) != "" {
		return Page[Change]{}, invalid("EndpointID", "needs a tenant; use Tenant.Changes")
	}
	return d.listChanges(ctx, listingOf("changes", nil), store.TrailQuery{AllTenants: true}, q)
}

func (d *Dispatcher) listChanges(ctx context.Context, l listing, sq store.TrailQuery, q ChangeQuery) (Page[Change], error) {
	paging, seq := PageQuery{After: q.After, Limit: q.Limit}, func(e *store.TrailEntry) int64 { return e.Seq }
	return listBySeq(l, paging, changeOf, seq, func(after int64, limit int) ([]store.TrailEntry, error) {
		sq.After, sq.Limit = after, limit
		return d.store.Trail(ctx, sq)
	})
}

func changeOf(e *store.TrailEntry) Change {
	details := record.DecodeOrZero[record.Change](e.Details)
	return Change{
		At: e.At.UTC(), Tenant: e.Tenant, EndpointID: e.EndpointID, Actor: e.Actor, ByCustomer: details.ByCustomer, Kind: ChangeKind(e.Kind),
		Fields: itemsOf(details.Fields, func(f *record.FieldChange) FieldChange { return FieldChange(*f) }),
	}
}

// trail returns the one entry that records a change by this tenant's actor.
func (t *Tenant) trail(kind ChangeKind, endpointID string, fields ...record.FieldChange) []store.TrailEntry {
	details := record.Encode(record.Change{ByCustomer: t.isCustomer(), Fields: fields})
	return []store.TrailEntry{{EndpointID: endpointID, Actor: t.actor, Kind: string(kind), Details: details}}
}

// maxTrailValue is how much of a value the trail keeps.
const maxTrailValue = 4 << 10

// field is one of an endpoint's settings: what the trail may show of it, and what it may not.
type field struct {
	name, shown, secret string
}

// fieldsOf lists an endpoint's settings, always in the same order.
func fieldsOf(e *record.Edit) []field {
	setup, c := &e.Record.Setup, &e.Record.Credentials
	origin := func(url string) string {
		if url == "" {
			return ""
		}
		return guard.PublicPart(url)
	}
	filter := map[string][]string{}
	for name, values := range setup.Filter {
		filter[name] = slices.Sorted(slices.Values(values))
	}
	return []field{
		{"URL", origin(c.URL), c.URL},
		{name: "Pull", shown: valueText(setup.Pull)},
		{name: "Secret", secret: c.Secret + valueText(c.Retiring)},
		{name: "Contract", shown: setup.Contract},
		{name: "EventTypes", shown: valueText(slices.Sorted(slices.Values(setup.EventTypes)))},
		{name: "Filter", shown: valueText(filter)},
		{"Headers", valueText(slices.Sorted(maps.Keys(c.Headers))), valueText(c.Headers) + valueText(c.HeaderSpellings)},
		{"OAuth2", origin(c.OAuth2.TokenURL), valueText(c.OAuth2)},
		{name: "TLS", secret: valueText(c.TLS)},
		{name: "MaxInFlight", shown: valueText(setup.MaxInFlight)},
		{name: "RateLimit", shown: valueText(setup.RateLimit)},
		{name: "Description", shown: setup.Description},
		{name: "Metadata", shown: valueText(setup.Metadata)},
		{name: "Active", shown: strconv.FormatBool(e.DisabledReason == "")},
		{name: "DisabledReason", shown: e.DisabledReason},
		{name: "Blocked", shown: strconv.FormatBool(e.DisabledCause == CauseBlocked)},
		{name: "DisabledAfterBlock", shown: setup.Beneath.Reason},
		{name: "Paused", shown: strconv.FormatBool(e.Paused)},
		{name: "Unverified", shown: strconv.FormatBool(setup.Unverified)},
	}
}

type setting interface {
	bool | int | float64 | []string | map[string]string | map[string][]string | []record.Retiring | record.OAuth2 | record.TLS
}

// valueText is a value's JSON, or empty if it is not set.
func valueText[T setting](v T) string {
	data, _ := json.Marshal(v) // these types always encode
	if text := string(data); text != "{}" && !reflect.ValueOf(v).IsZero() {
		return text
	}
	return ""
}

func changedFields(before, after []field) (changed []record.FieldChange) {
	cut := func(s string) string { return strings.ToValidUTF8(s[:min(len(s), maxTrailValue)], "") }
	for i, was := range before {
		if is := after[i]; is != was {
			changed = append(changed, record.FieldChange{Name: is.name, Old: cut(was.shown), New: cut(is.shown), Secret: was.secret+is.secret != ""})
		}
	}
	return changed
}
