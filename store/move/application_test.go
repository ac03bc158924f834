package move_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/move"
)

var (
	encryptionKey, secret = signing.NewSecret(), signing.NewSecret()
	farOff                = time.Date(2999, time.January, 1, 0, 0, 0, 0, time.UTC)
	// tenants are all those that an application has. Two differ only by case.
	tenants = []string{"acme", "Acme", "", "suspended", "pruned"}
)

// application is a program that outlives its databases.
type application struct {
	t    *testing.T
	sent *deliverytest.Recorder
}

// newApplication has receivers that answer by the start of the event's id.
func newApplication(t *testing.T) *application {
	return &application{t, &deliverytest.Recorder{Transport: delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
		switch {
		case strings.HasPrefix(req.EventID, "dead"):
			return &delivery.Response{Status: http.StatusGone, Body: []byte("\x00\xff gone")}, nil
		case strings.HasPrefix(req.EventID, "retrying"):
			return &delivery.Response{Status: http.StatusServiceUnavailable}, nil
		}
		return &delivery.Response{Status: http.StatusOK, Body: []byte("thanks")}, nil
	})}}
}

func (a *application) dispatcher(s store.Store) *delivery.Dispatcher {
	return must(delivery.New(s, delivery.Config{
		Transport: a.sent, Logger: slog.New(slog.DiscardHandler), Retention: delivery.KeepForever,
		EncryptionKeys: []signing.Secret{encryptionKey},
		Plans:          map[string]delivery.Plan{"gold": {Limits: delivery.Limits{MaxEndpoints: 50}}},
		Contract: delivery.Contract{Retry: retrypolicy.Policy{
			MaxAttempts: 3, BaseWait: time.Hour, Classes: map[int]retrypolicy.Class{http.StatusGone: retrypolicy.Fatal},
		}},
	}))
}

// on runs the application on a database for as long as use does.
func (a *application) on(at move.Location, use func(*delivery.Dispatcher)) {
	a.t.Helper()
	with(a.t, at, func(s store.Store) { use(a.dispatcher(s)) })
}

// deliver sends what is due, and returns those requests.
func (a *application) deliver(d *delivery.Dispatcher) []delivery.Request {
	before := len(a.sent.Requests())
	must(d.RunOnce(a.t.Context()))
	return a.sent.Requests()[before:]
}

func (a *application) subscribe(tenant *delivery.Tenant, id string) {
	must(tenant.CreateEndpoint(a.t.Context(), delivery.EndpointSpec{
		ID: id, URL: "https://user:hunter2@acme.example/" + id, Secret: secret, Headers: map[string]string{"X-Api-Key": "hunter2"},
		Metadata: map[string]string{"team": "ñ"}, Description: id,
	}))
}

func event(id, endpointID string) delivery.Event {
	return delivery.Event{
		Tenant: "acme", ID: id, EndpointID: endpointID, Type: "invoice.paid", IdempotencyKey: "key of " + id,
		Data: json.RawMessage(`{"z":1, "a":"<ñ>"}`), Labels: map[string]string{"kind": "test", "event": id},
	}
}

func (a *application) enqueue(d *delivery.Dispatcher, events ...delivery.Event) {
	must(d.EnqueueBatch(a.t.Context(), events))
}

// fill gives a store records in every state, and returns a cursor that retention has expired.
func (a *application) fill(at move.Location) (expired string) {
	ctx := a.t.Context()
	a.on(at, func(d *delivery.Dispatcher) {
		a.enqueue(d, delivery.Event{Tenant: "pruned", Type: "read"}, delivery.Event{Tenant: "pruned", Type: "unread"})
		expired = must(d.Tenant("pruned").Feed(ctx, delivery.FeedQuery{Limit: 1})).Next
		everything := func(time.Time, store.Candidate) bool { return true }
		require.Len(a.t, must(d.Store().Prune(ctx, store.PruneRequest{AllTenants: true, Limit: 10, Expired: everything})).Examined, 2)
		putRecord(ctx, d.Store(), store.Record{Name: "test/lasting", Value: []byte("\x00\xff")})
		putRecord(ctx, d.Store(), store.Record{Name: "test/expiring", Value: []byte("soon"), ExpiresAt: farOff})

		for _, id := range tenants[1:] {
			a.subscribe(d.Tenant(id), "main")
		}
		require.NoError(a.t, d.Tenant("suspended").Suspend(ctx))
		for _, id := range tenants[1:] {
			a.enqueue(d, delivery.Event{Tenant: id, ID: "succeeded", Type: "bytes", Body: []byte("\x00\xff'\\"), ContentType: "image/png"})
		}

		acme := d.Tenant("acme")
		require.NoError(a.t, acme.SetPlan(ctx, "gold"))
		for _, id := range []string{"main", "failing", "paused", "disabled", "deleted"} {
			a.subscribe(acme, id)
		}
		must(acme.RotateSecret(ctx, delivery.RotateRequest{EndpointID: "failing"}))
		require.NoError(a.t, acme.PauseEndpoint(ctx, "paused"))
		delayed, cancelled := event("delayed", "main"), event("cancelled", "main")
		delayed.SendAt, cancelled.SendAt = farOff, farOff
		head, blocked := event("retrying-head", "failing"), event("blocked", "failing")
		head.OrderingKey, blocked.OrderingKey = "stuck", "stuck"
		a.enqueue(d, event("succeeded", "main"), event("replayed", "main"), event("dead", "failing"), head, blocked, delayed, cancelled,
			event("paused", "paused"), event("disabled", "disabled"), event("deleted", "deleted"), event("erased", "main"))
		require.NoError(a.t, acme.DisableEndpoint(ctx, "disabled"))
		require.NoError(a.t, acme.DeleteEndpoint(ctx, "deleted"))
		require.NoError(a.t, acme.Cancel(ctx, deliveryOf(ctx, acme, "cancelled").ID))
		a.deliver(d)
		require.NoError(a.t, acme.Replay(ctx, deliveryOf(ctx, acme, "replayed").ID))
		a.deliver(d)
		must(acme.EraseEvents(ctx, delivery.EventSelector{IDs: []string{"erased"}}))

		must(d.Store().Settings(ctx, store.SettingsRequest{Tenant: "acme", Apply: func(_ time.Time, s store.Settings) (store.Settings, []store.TrailEntry, error) {
			return s, []store.TrailEntry{{Actor: "ñ", Kind: "test", Details: []byte("\x00\xff")}}, nil
		}}))

		a.enqueue(d, event("leased", "main"))
		a.abandon(d, farOff)
	})
	return expired
}

// abandon leaves the due delivery of acme's main endpoint in flight, as a killed node would.
func (a *application) abandon(d *delivery.Dispatcher, leaseEnd time.Time) {
	must(d.Store().Update(a.t.Context(), store.UpdateRequest{
		Targets: []store.Target{{Key: store.Key{Tenant: "acme", ID: "main"}, Due: 1}},
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			claimed := views[0].Due[0]
			claimed.Status, claimed.DueAt, claimed.UpdatedAt, claimed.Lease = store.StatusInFlight, leaseEnd, now, 7
			claimed.Attempts++
			return []store.Change{{Endpoint: views[0].Endpoint, Deliveries: []store.Delivery{claimed}}}, nil
		},
	}))
}

func putRecord(ctx context.Context, s store.Store, r store.Record) {
	must(s.Record(ctx, store.RecordRequest{Name: r.Name, Apply: func(time.Time, store.Record) (store.Record, error) { return r, nil }}))
}

func deliveryOf(ctx context.Context, tenant *delivery.Tenant, eventID string) delivery.Delivery {
	return must(tenant.Deliveries(ctx, delivery.DeliveryQuery{EventID: eventID})).Items[0]
}

// counts returns how many deliveries are pending, in flight, succeeded, dead and cancelled.
func counts(ctx context.Context, tenant *delivery.Tenant) []int {
	s := must(tenant.Stats(ctx))
	return []int{s.Pending, s.InFlight, s.Succeeded, s.Dead, s.Cancelled}
}

// listing is one of the public API's, with its items as text.
type listing func(after string) (items []string, next string, more bool)

func listingOf[T any](page func(after string) (delivery.Page[T], error), describe func(T) any) listing {
	return func(after string) (items []string, next string, more bool) {
		p := must(page(after))
		for _, item := range p.Items {
			items = append(items, string(must(json.Marshal(describe(item)))))
		}
		return items, p.Next, p.More
	}
}

// whole is a listing of one page.
func whole[T any](items []T, err error) listing {
	return listingOf(func(string) (delivery.Page[T], error) { return delivery.Page[T]{Items: items}, err }, itself)
}

func itself[T any](v T) any { return v }

func (l listing) rest(after string) (all, cursors []string) {
	for more := true; more; {
		var items []string
		items, after, more = l(after)
		all, cursors = append(all, items...), append(cursors, after)
	}
	return all, cursors
}

// listings returns all that a dispatcher can say about its store.
func listings(ctx context.Context, d *delivery.Dispatcher, limit int) map[string]listing {
	all := map[string]listing{
		"labelled events": listingOf(func(after string) (delivery.Page[delivery.StoredEvent], error) {
			return d.FindEvents(ctx, delivery.EventQuery{Labels: map[string]string{"kind": "test"}, After: after, Limit: limit})
		}, itself),
		"records": whole(d.Store().Records(ctx, store.RecordQuery{Limit: 1000})),
		"tenants": whole(d.Store().Tenants(ctx, store.TenantQuery{Limit: 1000})),
		"trail":   whole(d.Store().Trail(ctx, store.TrailQuery{AllTenants: true, Limit: 1000})),
		"usage":   whole(d.Store().Usage(ctx, store.UsageQuery{AllTenants: true, Limit: 1000})),
	}
	for _, id := range tenants {
		tenant := d.Tenant(id)
		all["settings of "+id] = func(string) ([]string, string, bool) {
			return []string{fmt.Sprint(must(tenant.Suspended(ctx)), must(tenant.Plan(ctx)), counts(ctx, tenant))}, "", false
		}
		all["endpoints of "+id] = listingOf(func(after string) (delivery.Page[delivery.Endpoint], error) {
			return tenant.Endpoints(ctx, delivery.PageQuery{After: after, Limit: limit})
		}, func(e delivery.Endpoint) any { return []any{e, e.URL, e.Secret.Reveal(), e.Headers} })
		all["feed of "+id] = listingOf(func(after string) (delivery.Page[delivery.StoredEvent], error) {
			return tenant.Feed(ctx, delivery.FeedQuery{After: after, Limit: limit})
		}, itself)
		all["deliveries of "+id] = listingOf(func(after string) (delivery.Page[delivery.Delivery], error) {
			return tenant.Deliveries(ctx, delivery.DeliveryQuery{OldestFirst: true, After: after, Limit: limit})
		}, itself)
		for _, e := range must(tenant.Endpoints(ctx, delivery.PageQuery{})).Items {
			all["attempts of "+id+" at "+e.ID] = listingOf(func(after string) (delivery.Page[delivery.Attempt], error) {
				return tenant.Attempts(ctx, delivery.AttemptQuery{EndpointID: e.ID, OldestFirst: true, After: after, Limit: limit})
			}, itself)
		}
	}
	return all
}

// bookmark is a place in a listing. Its start has no cursor.
type bookmark struct{ listing, cursor string }

// bookmarks returns the start of each listing, and a cursor after every few items.
func (a *application) bookmarks(d *delivery.Dispatcher) (marks []bookmark) {
	for name, l := range listings(a.t.Context(), d, 4) {
		_, cursors := l.rest("")
		for _, cursor := range append(cursors, "") {
			marks = append(marks, bookmark{name, cursor})
		}
	}
	return marks
}

// read returns what follows each bookmark in a database.
func (a *application) read(at move.Location, marks []bookmark) map[string][]string {
	found := map[string][]string{}
	a.on(at, func(d *delivery.Dispatcher) {
		all := listings(a.t.Context(), d, 1000)
		for _, mark := range marks {
			found[mark.listing+" after "+mark.cursor], _ = all[mark.listing].rest(mark.cursor)
		}
	})
	return found
}

// requireSame takes the source of a move back into use, to compare it with the destination.
func (a *application) requireSame(from, to move.Location) {
	a.t.Helper()
	require.NoError(a.t, move.Undo(a.t.Context(), from))
	want := a.contents(from)
	for _, name := range []string{"records", "trail", "usage"} {
		require.NotEmpty(a.t, want[name], name)
	}
	require.Equal(a.t, want, a.contents(to))
}

// contents returns every listing of a database, whole.
func (a *application) contents(at move.Location) map[string][]string {
	found := map[string][]string{}
	a.on(at, func(d *delivery.Dispatcher) {
		for name, l := range listings(a.t.Context(), d, 1000) {
			found[name], _ = l.rest("")
		}
	})
	return found
}
