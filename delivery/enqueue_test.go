package delivery_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

// awkwardJSON is changed by any trip through a JSON decoder and encoder.
const awkwardJSON = `{"z":1, "a":"<ñ>&","n":9007199254740993,"f":1.10}`

func TestAnEventGoesOnceToEachMatchingEndpointOfItsTenant(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{ID: "all"})
		r.create(delivery.EndpointSpec{ID: "invoices", EventTypes: []string{"invoice.*", "*.added"}})
		r.create(delivery.EndpointSpec{ID: "exact", EventTypes: []string{"transfers#state-change", "third-party:created"}})
		for eventType, want := range map[string][]string{
			"invoice.item.added":     {"all", "invoices"},
			"invoice":                {"all"},
			"Invoice.paid":           {"all"},
			"transfers#state-change": {"all", "exact"},
		} {
			before := len(r.got())
			assert.Equal(t, len(want), r.send(delivery.Event{Type: " " + eventType + "\n"}).Queued)
			pass(0)
			assert.ElementsMatch(t, want, each(r.got()[before:], func(a arrival) string { return a.EndpointID }), eventType)
		}

		for _, tenant := range []string{"Acme", ""} {
			receipt := must(r.Enqueue(r.ctx, delivery.Event{Tenant: tenant, Type: "invoice.paid"}))
			assert.Zero(t, receipt.Queued)
			assert.Equal(t, "null", string(must(r.Tenant(tenant).Event(r.ctx, receipt.EventID)).Data), "it is still stored")
		}
	})
}

func TestARepeatedKeyOrIDReturnsTheFirstEventAndAChangedOneIsRefused(t *testing.T) {
	for _, e := range []delivery.Event{{IdempotencyKey: "order 1", Data: 1}, {ID: "order-1", Data: 1}} {
		running(t, delivery.Config{Retention: time.Hour, PollInterval: time.Hour}, func(t *testing.T, r *rig) {
			r.create(delivery.EndpointSpec{})
			receipts := r.flood(2, e)
			repeat := delivery.Receipt{EventID: receipts[0].EventID, Duplicate: true}
			assert.Equal(t, []delivery.Receipt{{EventID: repeat.EventID, Queued: 1}, repeat}, receipts)
			pass(time.Minute)
			assert.Equal(t, repeat, r.send(e))

			otherType, otherData, otherTenant := e, e, e
			otherType.Type, otherData.Data, otherTenant.Tenant = "invoice.voided", 2, "globex"
			for _, changed := range []delivery.Event{otherType, otherData} {
				_, err := r.Enqueue(r.ctx, forAcme(changed))
				assert.ErrorIs(t, err, delivery.ErrConflict)
			}
			assert.False(t, r.send(otherTenant).Duplicate)
			pass(2 * time.Hour)
			assert.Len(t, r.got(), 1)
			assert.False(t, r.send(e).Duplicate, "the key goes with its event")
		})
	}
}

func TestABatchIsStoredWhollyOrNotAtAll(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		good := forAcme(delivery.Event{})
		for _, bad := range []delivery.Event{{Type: "a b"}, {EndpointID: "nobody"}} {
			_, err := r.EnqueueBatch(r.ctx, []delivery.Event{good, good, forAcme(bad)})
			var batch *delivery.BatchError
			require.ErrorAs(t, err, &batch)
			assert.Equal(t, 2, batch.Index)
			assert.ErrorContains(t, err, "event 2 of the batch")
		}
		_, err := r.EnqueueBatch(r.ctx, slices.Repeat([]delivery.Event{good}, 10_001))
		requireInvalid(t, err, "events", "10000")
		_, err = r.EnqueueTx(r.ctx, nil, good)
		requireInvalid(t, err, "tx", "nil")
		assert.Empty(t, must(r.EnqueueBatch(r.ctx, nil)))
		assert.Empty(t, must(r.acme.Feed(r.ctx, delivery.FeedQuery{})).Items)

		assert.Len(t, r.flood(10_000, delivery.Event{Tenant: "globex"}), 10_000)
	})
}

func TestJSONReachesTheReceiverByteForByteAlsoAfterARestart(t *testing.T) {
	for _, asData := range []func([]byte) any{func(b []byte) any { return b }, func(b []byte) any { return json.RawMessage(b) }} {
		running(t, delivery.Config{}, func(t *testing.T, r *rig) {
			r.answer(inTurn(status(500), status(200)))
			secret, buffer := r.create(delivery.EndpointSpec{}).Secret, []byte(awkwardJSON)
			r.send(delivery.Event{ID: "e", Data: asData(buffer)})
			clear(buffer)
			pass(time.Second)
			require.NoError(t, r.stop())
			r.node(delivery.Config{}).start()
			pass(time.Minute)

			require.Len(t, r.got(), 2)
			for _, a := range r.got() {
				assert.Equal(t, `{"id":"e","type":"invoice.paid","timestamp":"2000-01-01T00:00:00.000000Z","data":`+awkwardJSON+`}`, string(a.Body))
				assert.Equal(t, standardSignature(secret, a), a.Header.Get("webhook-signature"))
			}
		})
	}
}

func TestARawBodyIsSentAndSignedWithNoEnvelope(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		secret := r.create(delivery.EndpointSpec{}).Secret
		for i, body := range []string{"<a>\xff\x00</a>", ""} {
			r.send(delivery.Event{Body: []byte(body), ContentType: " application/xml; charset=latin1\n"})
			pass(0)
			a := r.got()[i]
			assert.Equal(t, body, string(a.Body))
			assert.Equal(t, "application/xml; charset=latin1", a.Header.Get("Content-Type"))
			assert.Equal(t, standardSignature(secret, a), a.Header.Get("webhook-signature"))
		}
	})
}

func TestADelayedEventIsNotSentEarlyNotEvenByAReplay(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.send(delivery.Event{ID: "later", SendAt: time.Now().Add(time.Minute + 1)})
		r.send(delivery.Event{ID: "past", SendAt: time.Now().Add(-time.Hour)})
		require.NoError(t, r.acme.Cancel(r.ctx, r.delivery("later").ID))
		require.NoError(t, r.acme.Replay(r.ctx, r.delivery("later").ID))
		pass(2 * time.Minute)
		assert.Equal(t, []time.Duration{0, time.Minute + time.Microsecond}, r.gotTimes())
	})
}

func TestACallbackURLIsUsedOnlyWhileItIsOnTheEndpointsOrigin(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{EventTypes: []string{"other"}})
		r.create(delivery.EndpointSpec{ID: "bystander"})
		job := delivery.Event{EndpointID: " main ", CallbackURL: " https://ACME.example:443/jobs/7?t=a%2Fb\n"}
		r.send(job)
		job.ID, job.SendAt = "later", time.Now().Add(time.Minute)
		r.send(job)
		pass(0)
		r.update(delivery.EndpointUpdate{URL: new("https://moved.example/hooks")})
		pass(time.Minute)
		assert.Equal(t, []string{"https://ACME.example:443/jobs/7?t=a%2Fb"}, each(r.got(), func(a arrival) string { return a.URL }))
		r.expect("later", delivery.StatusDead, 1, "another origin")
	})
}

func TestIDsHaveTheirPrefixesUnlessTheHostMakesThem(t *testing.T) {
	for suffix, newID := range map[string]func(string) string{
		"[0-9a-f]{32}$": nil,
		"ours$":         func(prefix string) string { return prefix + "ours" },
	} {
		stopped(t, delivery.Config{NewID: newID}, func(t *testing.T, r *rig) {
			must(r.acme.CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://acme.example"}))
			d := r.delivery(r.send(delivery.Event{}).EventID)
			assert.Regexp(t, "^ep_"+suffix, d.EndpointID)
			assert.Regexp(t, "^evt_"+suffix, d.EventID)
			assert.Regexp(t, "^whd_"+suffix, d.ID)
		})
	}
}

func TestABadEventIsRefusedByNameAndNothingIsStored(t *testing.T) {
	long, huge := strings.Repeat("é", 128)+"x", bytes.Repeat([]byte("1"), 5<<20+1)
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		for _, c := range []struct {
			field, reason string
			event         delivery.Event
		}{
			{"Type", "empty", delivery.Event{Type: " "}},
			{"Type", "space", delivery.Event{Type: "invoice paid"}},
			{"Type", "unprintable", delivery.Event{Type: "invoice\u200bpaid"}},
			{"Type", "*", delivery.Event{Type: "invoice.*"}},
			{"Type", "256", delivery.Event{Type: long}},
			{"Tenant", "256", delivery.Event{Tenant: long}},
			{"Tenant", "control", delivery.Event{Tenant: "a\x00"}},
			{"IdempotencyKey", "256", delivery.Event{IdempotencyKey: long}},
			{"IdempotencyKey", "UTF-8", delivery.Event{IdempotencyKey: "\xff"}},
			{"OrderingKey", "256", delivery.Event{OrderingKey: long}},
			{"OrderingKey", "control", delivery.Event{OrderingKey: "a\nb"}},
			{"ID", "full stop", delivery.Event{ID: "a.b"}},
			{"ID", "empty", delivery.Event{ID: " "}},
			{"Data", "not valid JSON", delivery.Event{Data: []byte(`{"a":`)}},
			{"Data", "not valid JSON", delivery.Event{Data: json.RawMessage(nil)}},
			{"Data", "UTF-8", delivery.Event{Data: []byte("\"\xff\"")}},
			{"Data", "cannot be written as JSON", delivery.Event{Data: math.NaN()}},
			{"Data", "5 MiB", delivery.Event{Data: huge}},
			{"Data", "5 MiB", delivery.Event{Data: string(huge)}},
			{"Data", "combined", delivery.Event{Data: 1, Body: []byte("a"), ContentType: "text/plain"}},
			{"Body", "5 MiB", delivery.Event{Body: huge, ContentType: "text/plain"}},
			{"ContentType", "media type", delivery.Event{Body: []byte("a")}},
			{"ContentType", "media type", delivery.Event{Body: []byte("a"), ContentType: "text/plain;\r\n a=b"}},
			{"OccurredAt", "year", delivery.Event{OccurredAt: time.Unix(time.Now().UnixMilli(), 0)}},
			{"SendAt", "year", delivery.Event{SendAt: time.Unix(time.Now().UnixMilli(), 0)}},
			{"EndpointID", "blank", delivery.Event{EndpointID: " "}},
			{"CallbackURL", "EndpointID", delivery.Event{CallbackURL: "https://acme.example/a"}},
			{"CallbackURL", "scheme", delivery.Event{EndpointID: "main", CallbackURL: "acme.example/a"}},
			{"CallbackURL", "the endpoint's", delivery.Event{EndpointID: "main", CallbackURL: "https://acme.example:8443/a"}},
		} {
			_, err := r.Enqueue(r.ctx, forAcme(c.event))
			requireInvalid(t, err, c.field, c.reason)
			assert.NotContains(t, err.Error(), "batch")
		}
		assert.Empty(t, must(r.acme.Feed(r.ctx, delivery.FeedQuery{})).Items)

		full := long[:256]
		r.send(delivery.Event{ID: full, Tenant: full, Type: full, IdempotencyKey: full, OrderingKey: full, Data: huge[1:]})
		assert.Len(t, must(r.Tenant(full).Event(r.ctx, full)).Data, 5<<20, "the limits themselves are allowed")
	})
}

func TestARepeatThatIsAnotherEventIsAConflictThatNamesTheField(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.create(delivery.EndpointSpec{ID: "other"})
		first := forAcme(delivery.Event{IdempotencyKey: "k", EndpointID: "main", Labels: labels{"a": "1 2"}, SendAt: time.Now().Add(day)})
		id := r.send(first).EventID
		for field, change := range map[string]func(*delivery.Event){
			"EndpointID":  func(e *delivery.Event) { e.EndpointID = "other" },
			"Labels":      func(e *delivery.Event) { e.Labels = labels{"a": "1"} },
			"OrderingKey": func(e *delivery.Event) { e.OrderingKey = "o" },
			"CallbackURL": func(e *delivery.Event) { e.CallbackURL = "https://acme.example/job" },
			"Type":        func(e *delivery.Event) { e.Type = "other" },
			"Data":        func(e *delivery.Event) { e.Data = 2 },
		} {
			again := first
			change(&again)
			err := errorOf(r.Enqueue(r.ctx, again))
			assert.ErrorIs(t, err, delivery.ErrConflict)
			assert.ErrorContains(t, err, "another "+field)
		}

		later := first
		later.SendAt, later.OccurredAt, later.Labels = first.SendAt.Add(time.Hour), time.Now().Add(time.Hour), labels{"a": "2 1"}
		assert.True(t, r.send(later).Duplicate, "callers take those times from the clock")
		require.NoError(t, r.acme.Cancel(r.ctx, r.delivery(id).ID))
		assert.True(t, r.send(first).Duplicate)
		assert.ErrorIs(t, errorOf(r.Enqueue(r.ctx, later)), delivery.ErrConflict)
	})
}

func TestABatchWithTooManyDeliveriesIsRefusedWhole(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		for i := range 50 {
			r.create(delivery.EndpointSpec{ID: fmt.Sprint("ep", i)})
		}
		_, err := r.EnqueueBatch(r.ctx, slices.Repeat([]delivery.Event{forAcme(delivery.Event{})}, 2001))
		requireInvalid(t, err, "events", "more than 100000 deliveries")
		assert.Zero(t, r.stats())
	})
}
