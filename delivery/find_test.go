package delivery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
)

// wrapped returns a dispatcher that sees none of the store's optional interfaces.
func (r *rig) wrapped() *delivery.Dispatcher {
	return must(delivery.New(struct{ store.Store }{r.store}, delivery.Config{}))
}

// findAll follows a search to its end, and returns each event as tenant/id.
func (r *rig) findAll(find func(delivery.EventQuery) (delivery.Page[delivery.StoredEvent], error), q delivery.EventQuery) (found []string) {
	for more := true; more; {
		page := must(find(q))
		for _, e := range page.Items {
			assert.Nil(r.t, e.Data)
			found = append(found, e.Tenant+"/"+e.ID)
		}
		q.After, more = page.Next, page.More
	}
	return found
}

func (r *rig) finder(d *delivery.Dispatcher, tenant *string) func(delivery.EventQuery) (delivery.Page[delivery.StoredEvent], error) {
	return func(q delivery.EventQuery) (delivery.Page[delivery.StoredEvent], error) {
		if tenant != nil {
			return d.Tenant(*tenant).FindEvents(r.ctx, q)
		}
		return d.FindEvents(r.ctx, q)
	}
}

func TestEventsAreFoundAlikeOnAStoreAndOnAWrapperOfIt(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		for _, tenant := range []string{"", "acme", "globex"} {
			must(r.Tenant(tenant).CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://a.example/"}))
			must(r.Tenant(tenant).CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://b.example/"}))
			for _, e := range []delivery.Event{
				{ID: "a", Labels: labels{"order": "1", "user": "u" + tenant}}, {ID: "b", Labels: labels{"order": "10"}}, {ID: "c", IdempotencyKey: "key" + tenant}, {ID: "d", Labels: labels{"order": "2  1"}},
			} {
				e.Tenant, e.Type, e.Data = tenant, "order.paid", 1
				must(r.Enqueue(r.ctx, e))
			}
		}
		for _, c := range []struct {
			tenant *string
			query  delivery.EventQuery
			want   string
		}{
			{nil, delivery.EventQuery{Labels: labels{" order": "1\n"}}, "/a /d acme/a acme/d globex/a globex/d"},
			{nil, delivery.EventQuery{Labels: labels{"order": "1", "user": "uacme"}}, "acme/a"},
			{nil, delivery.EventQuery{IdempotencyKey: "keyacme"}, "acme/c"},
			{nil, delivery.EventQuery{ID: "a", IdempotencyKey: "keyacme"}, ""},
			{new("acme"), delivery.EventQuery{Labels: labels{"order": "2"}}, "acme/d"},
			{nil, delivery.EventQuery{ID: " c "}, "/c acme/c globex/c"},
			{nil, delivery.EventQuery{ID: "a", Labels: labels{"user": "uglobex"}}, "globex/a"},
			{nil, delivery.EventQuery{Labels: labels{"Order": "1"}}, ""},
			{new("acme"), delivery.EventQuery{Labels: labels{"order": "1"}}, "acme/a acme/d"},
			{new("acme"), delivery.EventQuery{ID: "b"}, "acme/b"},
			{new(""), delivery.EventQuery{Labels: labels{"order": "10"}}, "/b"},
			{new("initech"), delivery.EventQuery{ID: "b"}, ""},
		} {
			for _, c.query.Limit = range []int{1, 2, 0} {
				for _, d := range []*delivery.Dispatcher{r.Dispatcher, r.wrapped()} {
					found := r.findAll(r.finder(d, c.tenant), c.query)
					slices.Reverse(found)
					assert.Equal(t, c.want, strings.Join(found, " "), "newest first: %+v", c.query)
				}
			}
		}
	})
}

func TestABadSearchIsRefusedByName(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.sendIDs("a")
		for _, d := range []*delivery.Dispatcher{r.Dispatcher, r.wrapped()} {
			foreign := must(d.Tenant("acme").FindEvents(r.ctx, delivery.EventQuery{ID: "a"})).Next
			for field, q := range map[string]delivery.EventQuery{
				"Labels": {ID: " "}, "ID": {ID: "a b"}, "Limit": {ID: "a", Limit: 1001}, "After": {ID: "a", After: foreign},
			} {
				_, err := d.Tenant("globex").FindEvents(r.ctx, q)
				requireInvalid(t, err, field, "")
			}
			_, err := d.Tenant("\x00").FindEvents(r.ctx, delivery.EventQuery{ID: "a"})
			requireInvalid(t, err, "Tenant", "")
		}
	})
}

func TestDeliveriesAreFoundByEventType(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.send(delivery.Event{ID: "old", Type: "user.created"})
		r.flood(10_000, delivery.Event{})
		r.send(delivery.Event{ID: "new", Type: "user.created"})
		r.send(delivery.Event{ID: "deleted", Type: "user.deleted"})
		require.NoError(t, r.acme.Cancel(r.ctx, r.delivery("new").ID))

		for want, q := range map[string]delivery.DeliveryQuery{
			"[new] [old]":         {EventType: " user.created\n"},
			"[old] [new deleted]": {EventType: "user.*", OldestFirst: true},
			"[new]":               {EventType: "user.*", Status: delivery.StatusCancelled},
			"[] []":               {EventType: "User.created"},
		} {
			var pages []string
			for more := true; more; {
				page := must(r.acme.Deliveries(r.ctx, q))
				pages = append(pages, fmt.Sprint(each(page.Items, func(d delivery.Delivery) string { return d.EventID })))
				q.After, more = page.Next, page.More
			}
			assert.Equal(t, want, strings.Join(pages, " "))
		}
		_, err := r.acme.Deliveries(r.ctx, delivery.DeliveryQuery{EventType: "user created"})
		requireInvalid(t, err, "EventType", "space")
	})
}

func TestADeliverysBodyIsTheOneThatWasSent(t *testing.T) {
	cfg := delivery.Config{Contracts: map[string]delivery.Contract{
		"cloud": {Envelope: delivery.CloudEvents("", func(m delivery.Message) delivery.Object {
			return delivery.Object{{Name: "all", Value: fmt.Sprint(m)}}
		})},
		"panics": {Envelope: delivery.Envelope{Wrap: func(delivery.Message) ([]byte, error) { panic("broken") }}},
	}}
	running(t, cfg, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{Contract: "cloud"})
		r.send(delivery.Event{ID: "json", Data: 1, OrderingKey: "k", Labels: labels{"a": "b"}})
		r.send(delivery.Event{ID: "raw", Body: []byte("<a/>"), ContentType: "application/xml"})
		pass(0)
		r.update(delivery.EndpointUpdate{Contract: new("panics")})

		require.Len(t, r.got(), 2)
		for _, sent := range r.got() {
			body, contentType, err := r.acme.DeliveryBody(r.ctx, " "+sent.DeliveryID)
			require.NoError(t, err)
			assert.Equal(t, string(sent.Body), string(body))
			assert.Equal(t, sent.Header.Get("Content-Type"), contentType)
		}
		id := r.delivery("json").ID
		_, _, err := r.Tenant("globex").DeliveryBody(r.ctx, id)
		assert.ErrorIs(t, err, delivery.ErrNotFound)
		_, _, err = r.node(delivery.Config{}).acme.DeliveryBody(r.ctx, id)
		assert.ErrorContains(t, err, `contract "cloud" is not in this node's`)

		r.sendIDs("unmade")
		_, _, err = r.acme.DeliveryBody(r.ctx, r.delivery("unmade").ID)
		assert.ErrorContains(t, err, "panic")
	})
}

func TestABodyThatAnEnvelopeNoLongerMakesIsNotShownAndARetryWithAnotherIsMarked(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(status(500))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		must(r.RunOnce(r.ctx))
		deployed := r.node(delivery.Config{Contract: delivery.Contract{Envelope: delivery.NoEnvelope()}})
		_, _, err := deployed.acme.DeliveryBody(r.ctx, r.delivery("e").ID)
		require.ErrorIs(t, err, delivery.ErrBodyChanged)

		for range 2 {
			pass(time.Hour)
			must(deployed.RunOnce(r.ctx))
		}
		assert.Equal(t, []bool{false, true, false}, each(r.attempts("e"), func(a delivery.Attempt) bool { return a.BodyChanged }))
	})
}

func TestNoTwoEventsShareAWebhookIDAndEachIsFoundByItsOwn(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		ids := []string{"café", "caf%C3%A9", "caf%25C3%25A9", "caf%c3%a9", "100%", "a%41", strings.Repeat("é", 128)}
		r.sendIDs(ids...)
		pass(0)
		headers := map[string]string{}
		for _, a := range r.got() {
			header := a.Header.Get("Webhook-Id")
			headers[header] = a.EventID
			assert.Contains(t, r.findAll(r.finder(r.Dispatcher, nil), delivery.EventQuery{ID: header}), "acme/"+a.EventID)
		}
		assert.Len(t, headers, len(ids))
		assert.Empty(t, must(r.FindEvents(r.ctx, delivery.EventQuery{ID: "%00%C3%A9"})).Items)
		assert.Equal(t, []string{"café", "100%", "a%41"}, []string{headers["caf%C3%A9"], headers["100%"], headers["a%41"]})
	})
}
