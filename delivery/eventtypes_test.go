package delivery_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/memory"
)

func catalogued() delivery.Config {
	return delivery.Config{EventTypes: []delivery.EventType{
		{Name: "invoice.paid", Schema: json.RawMessage(`{"required":["cents"]}`), Example: json.RawMessage(`{"cents": 4200}`)},
		{Name: " invoice.voided\n"},
		{Name: "user.created"},
	}}
}

func requireSuggestion(t *testing.T, err error, field, nearest string) {
	t.Helper()
	requireInvalid(t, err, field, fmt.Sprintf("the nearest is %q", nearest))
	var input *delivery.InputError
	require.ErrorAs(t, err, &input)
	assert.Equal(t, nearest, input.Suggestion)
}

func TestWhatIsNotInTheCatalogueIsRefusedWithTheNearestName(t *testing.T) {
	stopped(t, catalogued(), func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{EventTypes: []string{"*", "invoice.**", " user.created", "webhook.test"}})
		for typed, nearest := range map[string]string{
			"invoice.payed": "invoice.paid", "INVOICE.VOIDED": "invoice.voided", "user.create": "user.created", "users.*": "user.created", "*.Voided": "invoice.voided",
		} {
			_, err := r.acme.CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://acme.example/", EventTypes: []string{"invoice.paid", typed}})
			requireSuggestion(t, err, "EventTypes", nearest)
			_, err = r.acme.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{EventTypes: &[]string{typed}})
			requireSuggestion(t, err, "EventTypes", nearest)
			requireSuggestion(t, r.CheckSubscription("", []string{typed}), "EventTypes", nearest)
			if !strings.Contains(typed, "*") {
				_, err = r.Enqueue(r.ctx, forAcme(delivery.Event{Type: typed}))
				requireSuggestion(t, err, "Type", nearest)
				_, err = r.acme.SendTest(r.ctx, delivery.TestRequest{EndpointID: "main", Type: typed})
				requireSuggestion(t, err, "Type", nearest)
			}
		}
		assert.Empty(t, must(r.acme.Feed(r.ctx, delivery.FeedQuery{})).Items)
		assert.Len(t, must(r.acme.Endpoints(r.ctx, delivery.PageQuery{})).Items, 1)
		assert.Equal(t, 1, r.send(delivery.Event{Type: " invoice.paid\n", Data: "payloads are not checked"}).Queued)
	})
}

func TestADroppedTypeLeavesItsSubscriptionsEditableAndItsQueueSendable(t *testing.T) {
	stopped(t, catalogued(), func(t *testing.T, r *rig) {
		spec := delivery.EndpointSpec{ID: "main", URL: "https://acme.example/", EventTypes: []string{"user.*"}}
		r.create(spec)
		r.send(delivery.Event{ID: "queued", Type: "user.created"})

		later := r.node(delivery.Config{EventTypes: catalogued().EventTypes[:2]}).start()
		later.update(delivery.EndpointUpdate{Description: new("edited")})
		assert.Equal(t, []string{"user.*", "invoice.paid"}, later.update(delivery.EndpointUpdate{EventTypes: &[]string{"user.* ", "invoice.paid"}}).EventTypes)
		_, err := later.acme.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{EventTypes: &[]string{"user.created"}})
		requireInvalid(t, err, "EventTypes", "matches no event type")
		pass(0)
		assert.Equal(t, []string{"queued"}, r.gotIDs())
	})
}

func TestATestSendsItsTypesExampleAndIsMarked(t *testing.T) {
	running(t, catalogued(), func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		for _, test := range []delivery.TestRequest{{Type: "invoice.paid "}, {Type: "invoice.paid", Data: 1}, {Type: "user.created"}, {}} {
			test.EndpointID = "main"
			must(r.acme.SendTest(r.ctx, test))
		}
		r.send(delivery.Event{Data: 2})
		pass(0)
		assert.Equal(t, []string{
			`invoice.paid {"cents": 4200} true`, `invoice.paid 1 true`, `user.created {"test":true} true`, `webhook.test {"test":true} true`, `invoice.paid 2 `,
		}, each(r.got(), func(a arrival) string { return fmt.Sprintf("%s %s %s", a.Type, a.Data, a.Header.Get("Webhook-Test")) }))
	})
}

func TestTheCatalogueIsCopiedInAndOut(t *testing.T) {
	cfg := catalogued()
	d := must(delivery.New(memory.New(), cfg))
	cfg.EventTypes[0].Example[0], d.EventTypes()[0].Example[1] = 'x', 'x'
	assert.Equal(t, `{"cents": 4200}`, string(d.EventTypes()[0].Example))
	assert.Equal(t, "invoice.voided", d.EventTypes()[1].Name)
}

func TestACatalogueThatCannotWorkIsRefusedByName(t *testing.T) {
	for reason, types := range map[string][]delivery.EventType{
		"has 5001 entries; the limit is 5000":    make([]delivery.EventType, 5001),
		`"a" is listed twice`:                    {{Name: "a"}, {Name: " a"}},
		`the Name of "": is empty`:               {{Name: " "}},
		`the Name of "a.*": contains *`:          {{Name: "a.*"}},
		`the Description of "a": must be UTF-8`:  {{Name: "a", Description: "\xff"}},
		"the limit is 64 KiB":                    {{Name: "a", Description: strings.Repeat("x", 64<<10+1)}},
		`the Schema of "a": is not a JSON objec`: {{Name: "a", Schema: []byte(`[]`)}},
		`the Schema of "b": is not a JSON objec`: {{Name: "b", Schema: []byte(" ")}},
		"the limit is 1 MiB":                     {{Name: "a", Schema: []byte(`{"title":"` + strings.Repeat("x", 1<<20) + `"}`)}},
		`the Example of "a": is not valid JSON`:  {{Name: "a", Example: []byte(`{`)}},
		"the limit is 5 MiB":                     {{Name: "a", Example: []byte(strings.Repeat("1", 5<<20+1))}},
	} {
		_, err := delivery.New(memory.New(), delivery.Config{EventTypes: types})
		requireInvalid(t, err, "EventTypes", reason)
	}
}
