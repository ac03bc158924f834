package delivery_test

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

func TestNewRefusesAConfigThatCannotWork(t *testing.T) {
	type config = delivery.Config
	with := func(c delivery.Contract) config { return config{Contract: c} }
	for _, c := range []struct {
		field, reason string
		cfg           config
	}{
		{"Lease", "longer than the timeout", config{Lease: 10 * time.Second}},
		{"Lease", `Contracts["slow"]`, config{Lease: 20 * time.Second, Contracts: map[string]delivery.Contract{"slow": {Timeout: time.Minute}}}},
		{"Lease", "negative", config{Lease: -1}},
		{"Workers", "negative", config{Workers: -1}},
		{"MaxInFlight", "negative", config{MaxInFlight: -1}},
		{"PollInterval", "negative", config{PollInterval: -1}},
		{"Grace", "negative", config{Grace: -1}},
		{"Retention", "KeepForever", config{Retention: -time.Hour}},
		{"AllowNetworks", "AllowNetworks[0]", config{AllowNetworks: []netip.Prefix{{}}}},
		{"EncryptionKeys", "at least 32", config{EncryptionKeys: []signing.Secret{"short"}}},
		{`Contracts[""]`, "empty", config{Contracts: map[string]delivery.Contract{"": {}}}},
		{"Contract", "Retry", with(delivery.Contract{Retry: retrypolicy.Policy{BaseWait: time.Second}})},
		{"Contract", "Timeout", with(delivery.Contract{Timeout: -1})},
		{"Contract", "ContentType", with(delivery.Contract{Envelope: delivery.Envelope{ContentType: "json"}})},
		{"Contract", "Disable", with(delivery.Contract{Disable: delivery.DisableRule{Failures: -1}})},
		{"Contract", "Disable.After", with(delivery.Contract{Disable: delivery.DisableRule{After: time.Hour}})},
		{"Contract", "Disable.Statuses", with(delivery.Contract{Disable: delivery.DisableRule{Statuses: []int{200}}})},
		{"Contract", "Probe", with(delivery.Contract{Probe: delivery.ProbeRule{MinPause: 2, MaxPause: 1}})},
		{"Contract", "Signers[0] is nil", with(delivery.Contract{Signers: []signing.Signer{nil}})},
		{"Contract", "Signers[0] cannot work", with(delivery.Contract{Signers: []signing.Signer{signing.HMAC{}}})},
	} {
		requireInvalid(t, errorOf(delivery.New(memory.New(), c.cfg)), c.field, c.reason)
	}
	requireInvalid(t, errorOf(delivery.New(nil, config{})), "Store", "nil")
}

// legacy is a configuration with a contract that shares nothing with the default.
func legacy() delivery.Config {
	return delivery.Config{Contracts: map[string]delivery.Contract{"legacy": {
		Retry:    retrypolicy.Policy{MaxAttempts: 2, BaseWait: 5 * time.Second},
		Timeout:  time.Second,
		Envelope: delivery.NoEnvelope(),
		Headers: func(req *delivery.Request) {
			if req.Attempt > 1 {
				req.Header.Set("X-Retry", strconv.Itoa(req.Attempt-1))
			}
		},
		Signers:        []signing.Signer{signing.GitHub()},
		SecretOptional: true,
		NewDeliveryID:  rand.Text,
	}}}
}

func headerNames(a arrival) []string { return slices.Sorted(maps.Keys(a.Header)) }

func TestEachEndpointGetsItsOwnContract(t *testing.T) {
	running(t, legacy(), func(t *testing.T, r *rig) {
		r.answer(when(func(req *delivery.Request) bool { return req.EndpointID == "old" }, hang()))
		r.create(delivery.EndpointSpec{})
		r.create(delivery.EndpointSpec{ID: "old", Contract: " legacy ", Secret: "any text"})
		r.send(delivery.Event{EndpointID: "main"})
		pass(time.Second)
		r.send(delivery.Event{ID: "e", EndpointID: "old", Data: 7})
		pass(time.Minute)

		assert.Equal(t, [][]string{
			{"Content-Type", "User-Agent", "Webhook-Attempt", "Webhook-Delivery-Id", "Webhook-Id", "Webhook-Signature", "Webhook-Timestamp"},
			{"Content-Type", "User-Agent", "X-Hub-Signature-256"},
			{"Content-Type", "User-Agent", "X-Hub-Signature-256", "X-Retry"},
		}, each(r.got(), headerNames))
		assert.Equal(t, []float64{0, 1, 7}, each(r.gotTimes(), time.Duration.Seconds))
		must(signing.GitHub().Verify(r.got()[1].Header, []byte("7"), signing.VerifyConfig{Secrets: []signing.Secret{"any text"}}))
		r.expect("e", delivery.StatusDead, 2, "no response within 1s")
		assert.NotContains(t, r.delivery("e").ID, "whd_")

		_, err := r.acme.UpdateEndpoint(r.ctx, "old", delivery.EndpointUpdate{Headers: &map[string]string{"x-retry": "1"}})
		requireInvalid(t, err, "Headers", "X-Retry")
	})
}

func TestChangingAContractKeepsTheBodiesOfQueuedDeliveries(t *testing.T) {
	stopped(t, legacy(), func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{Contract: "legacy", Secret: importedSecret, MaxInFlight: 1})
		r.send(delivery.Event{Data: 1})
		r.update(delivery.EndpointUpdate{Contract: new("")})
		r.send(delivery.Event{Data: 2})
		must(r.RunOnce(r.ctx))

		assert.Equal(t, "1", string(r.got()[0].Body))
		assert.Contains(t, string(r.got()[1].Body), `"data":2`)
		assert.Equal(t, standardSignature(importedSecret, r.got()[0]), r.got()[0].Header.Get("webhook-signature"))
	})
}

func TestAnOptionalSecretIsNotMadeAndAContractThatNeedsOneThenMakesIt(t *testing.T) {
	running(t, legacy(), func(t *testing.T, r *rig) {
		assert.Empty(t, r.create(delivery.EndpointSpec{Contract: "legacy"}).Secret)
		r.sendIDs("e")
		pass(0)
		assert.Equal(t, []string{"Content-Type", "User-Agent"}, headerNames(r.got()[0]))
		requireInvalid(t, errorOf(r.acme.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{Contract: new(""), Secret: new(signing.Secret(""))})), "Secret", "needs one")
		assert.Contains(t, r.update(delivery.EndpointUpdate{Contract: new("")}).Secret.Reveal(), "whsec_")
	})
}

func TestStandardWebhooksBesideAnOlderSchemeSignsWithTheOldSecretsBytes(t *testing.T) {
	both := delivery.Contract{Signers: []signing.Signer{signing.Standard(), signing.GitHub()}}
	running(t, delivery.Config{Contract: both}, func(t *testing.T, r *rig) {
		old := r.create(delivery.EndpointSpec{Secret: "old text"}).Secret
		fresh := must(r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main"})).Secret
		r.expectSignedBy(fresh, old.Standard())
		_, err := signing.GitHub().Verify(r.got()[0].Header, r.got()[0].Body, signing.VerifyConfig{Secrets: []signing.Secret{fresh}})
		assert.NoError(t, err, "a scheme with one signature changes at once")
	})
}

func TestAContractsCheckCanRefuseAnEventOrPanicWithNothingStored(t *testing.T) {
	check := func(m delivery.Message) error {
		if m.Type == "panics" {
			panic("private")
		}
		return errors.New("it has no txid")
	}
	stopped(t, delivery.Config{Contract: delivery.Contract{Check: check}}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		requireInvalid(t, errorOf(r.Enqueue(r.ctx, forAcme(delivery.Event{}))), "Data", "it has no txid")
		assert.ErrorContains(t, errorOf(r.Enqueue(r.ctx, forAcme(delivery.Event{Type: "panics"}))), "panicked")
		assert.Empty(t, must(r.acme.Feed(r.ctx, delivery.FeedQuery{})).Items)
	})
}

func TestOurOwnFailureToSignIsRetriedAndOneToMakeABodyIsNot(t *testing.T) {
	running(t, delivery.Config{Contracts: map[string]delivery.Contract{
		"unsignable": {Signers: []signing.Signer{signing.Chaingateway()}},
		"unwritable": {Envelope: delivery.JSONEnvelope(func(delivery.Message) delivery.Object { return delivery.Object{{Name: "n", Value: math.NaN()}} })},
	}}, func(t *testing.T, r *rig) {
		for _, name := range []string{"unsignable", "unwritable"} {
			r.create(delivery.EndpointSpec{ID: name, Contract: name})
			r.send(delivery.Event{ID: name, EndpointID: name})
		}
		pass(0)
		r.expect("unsignable", delivery.StatusPending, 1, "signing")
		r.expect("unwritable", delivery.StatusDead, 1, `field "n"`)
		assert.Empty(t, r.got())
		assert.Empty(t, must(r.FailingEndpoints(r.ctx, delivery.PageQuery{})).Items)
	})
}

func TestEnvelopesKeepTheirOrderAndTheEventsBytes(t *testing.T) {
	custom := delivery.JSONEnvelope(func(m delivery.Message) delivery.Object {
		return delivery.Object{{Name: `"z"`, Value: m.Tenant}, {Name: "a", Value: delivery.Object{{Name: "object", Value: json.RawMessage(m.Data)}}}}
	})
	cloud := delivery.CloudEvents("/billing", func(m delivery.Message) delivery.Object { return delivery.Object{{Name: "to", Value: m.EndpointID}} })
	for _, c := range []struct {
		envelope          delivery.Envelope
		contentType, body string
	}{
		{delivery.Envelope{}, "application/json", `{"id":"e\"","type":"invoice.paid","timestamp":"2026-03-01T11:00:00.123456Z","data":DATA,"sequence":SEQ}`},
		{delivery.NoEnvelope(), "application/json", `DATA`},
		{custom, "application/json", `{"\"z\"":"acme","a":{"object":DATA}}`},
		{cloud, "application/cloudevents+json", `{"specversion":"1.0","id":"e\"","source":"/billing","type":"invoice.paid","time":"2026-03-01T11:00:00.123456Z",` +
			`"datacontenttype":"application/json","partitionkey":"k","sequence":"0000SEQ","to":"main","data":DATA}`},
	} {
		running(t, delivery.Config{Contract: delivery.Contract{Envelope: c.envelope}}, func(t *testing.T, r *rig) {
			r.create(delivery.EndpointSpec{})
			occurred := time.Date(2026, time.March, 1, 12, 0, 0, 123456789, time.FixedZone("", 3600))
			r.send(delivery.Event{ID: `e"`, OrderingKey: "k", OccurredAt: occurred, Data: []byte(awkwardJSON)})
			pass(0)
			sequence := fmt.Sprint(must(r.acme.Event(r.ctx, `e"`)).Sequence)
			assert.Equal(t, strings.NewReplacer("DATA", awkwardJSON, "SEQ", sequence).Replace(c.body), string(r.got()[0].Body))
			assert.Equal(t, c.contentType, r.got()[0].Header.Get("Content-Type"))
		})
	}
}

func TestAContractCanHaveATransportAndURLsOfItsOwn(t *testing.T) {
	broker := &receiver{reply: status(200)}
	nats := delivery.Contract{Transport: broker, CheckURL: func(url string) error {
		if !strings.HasPrefix(url, "nats://") {
			return errors.New("must start with nats://")
		}
		return nil
	}}
	running(t, delivery.Config{Contracts: map[string]delivery.Contract{"nats": nats}}, func(t *testing.T, r *rig) {
		requireInvalid(t, errorOf(r.acme.CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://a.example", Contract: "nats"})), "URL", "nats://")
		r.create(delivery.EndpointSpec{URL: " nats://orders ", Contract: "nats"})
		requireInvalid(t, errorOf(r.acme.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{Contract: new("")})), "URL", "")
		r.sendIDs("e")
		pass(0)
		assert.Empty(t, r.got())
		assert.Equal(t, "nats://orders", broker.got()[0].URL)
	})
	for reason, c := range map[string]delivery.Contract{
		"CheckURL needs a Transport":         {CheckURL: nats.CheckURL},
		"RequireVerification needs a signer": {RequireVerification: true, Signers: []signing.Signer{}},
	} {
		requireInvalid(t, errorOf(delivery.New(memory.New(), delivery.Config{Contract: c})), "Contract", reason)
	}
}
