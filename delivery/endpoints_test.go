package delivery_test

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"math"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

const importedSecret signing.Secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"

// standardSignature works out a Standard Webhooks signature without package signing.
func standardSignature(secret signing.Secret, a arrival) string {
	mac := hmac.New(sha256.New, must(base64.StdEncoding.DecodeString(strings.TrimPrefix(secret.Reveal(), "whsec_"))))
	mac.Write([]byte(a.Header.Get("webhook-id") + "." + a.Header.Get("webhook-timestamp") + "." + string(a.Body)))
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// expectSignedBy sends an event and checks that exactly these secrets sign it.
func (r *rig) expectSignedBy(secrets ...signing.Secret) {
	r.t.Helper()
	id := r.send(delivery.Event{}).EventID
	pass(0)
	require.Contains(r.t, r.gotIDs(), id)
	a := r.got()[slices.Index(r.gotIDs(), id)]
	want := each(secrets, func(s signing.Secret) string { return standardSignature(s, a) })
	assert.Equal(r.t, want, strings.Fields(a.Header.Get("webhook-signature")))
}

func TestAnEndpointTypedCarelesslyIsStoredClean(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		created := r.create(delivery.EndpointSpec{
			ID: " main\n", URL: " HTTPS://My_App.example/a%2Fb?q=%7e\r\n", Secret: importedSecret + "\n",
			EventTypes: []string{" invoice.* ", "", "invoice.*"}, Headers: map[string]string{"\tx-api-key": " k\r\n", "user-agent": "Ours"},
			Description: " billing\n", Metadata: map[string]string{"plan": "<pro>"}, MaxInFlight: 3, RateLimit: 2.5,
		})
		want := delivery.Endpoint{
			Tenant: "acme", ID: "main", URL: "HTTPS://My_App.example/a%2Fb?q=%7e", Secret: importedSecret,
			EventTypes: []string{"invoice.*"}, Headers: map[string]string{"X-Api-Key": "k", "User-Agent": "Ours"},
			Description: "billing", Metadata: map[string]string{"plan": "<pro>"}, MaxInFlight: 3, RateLimit: 2.5,
			CreatedAt: r.began.UTC(), Active: true, SigningID: created.SigningID,
		}
		assert.Equal(t, want, created)
		created.Headers["X-Api-Key"], created.EventTypes[0], created.Metadata["plan"] = "x", "x", "x"
		assert.Equal(t, want, r.endpoint(), "what a caller is given is its own")

		r.expectSignedBy(importedSecret)
		assert.Equal(t, want.URL, r.got()[0].URL)
		assert.Subset(t, r.got()[0].Header, http.Header{"X-Api-Key": {"k"}, "User-Agent": {"Ours"}, "Content-Type": {"application/json"}})
	})
}

func TestABadEndpointIsRefusedByNameWithoutAnEchoAndNothingChanges(t *testing.T) {
	type spec = delivery.EndpointSpec
	header := func(name, value string) spec { return spec{Headers: map[string]string{name: value}} }
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		existing := r.create(spec{})
		for _, c := range []struct {
			field, reason string
			spec          spec
		}{
			{"URL", "empty", spec{URL: " "}},
			{"URL", "scheme", spec{URL: "acme.example/MARKER"}},
			{"URL", "no host", spec{URL: "https:///MARKER"}},
			{"URL", "port", spec{URL: "https://acme.example:99999/MARKER"}},
			{"URL", "fragment", spec{URL: "https://acme.example/#MARKER"}},
			{"URL", "AllowHTTP", spec{URL: "http://acme.example/MARKER"}},
			{"URL", "AllowNetworks", spec{URL: "https://localhost/MARKER"}},
			{"URL", "AllowNetworks", spec{URL: "https://[::ffff:127.0.0.1]/MARKER"}},
			{"URL", "4 KiB", spec{URL: "https://acme.example/" + strings.Repeat("MARKER", 700)}},
			{"Headers", "Host", header("host", "MARKER")},
			{"Headers", "Content-Length", header("content-length", "1")},
			{"Headers", "Content-Type", header("content-type", "MARKER")},
			{"Headers", "Webhook-Signature", header("webhook-signature", "MARKER")},
			{"Headers", "Webhook-Attempt", header("webhook-attempt", "MARKER")},
			{"Headers", "X-Key has a line break", header("X-Key", "MARKER\r\nX-Other: 1")},
			{"Headers", "X-Key:", header("X-Key: MARKER", "")},
			{"Headers", "no name", header(" ", "MARKER")},
			{"Headers", "16 KiB", header("X-Key", strings.Repeat("MARKER", 3000))},
			{"Headers", "twice", spec{Headers: map[string]string{"x-key": "a", "X-KEY": "b"}}},
			{"Headers", "Authorization", spec{URL: "https://a:MARKER@acme.example", Headers: map[string]string{"Authorization": "MARKER"}}},
			{"Secret", "whsec_", spec{Secret: "MARKER"}},
			{"Secret", "blank", spec{Secret: "\n"}},
			{"Secret", "1 KiB", spec{Secret: signing.Secret("whsec_" + strings.Repeat("MARKER", 200))}},
			{"EventTypes", "space", spec{EventTypes: []string{"a, b"}}},
			{"EventTypes", "1000", spec{EventTypes: make([]string, 1001)}},
			{"Contract", "Config.Contracts", spec{Contract: "other"}},
			{"MaxInFlight", "between", spec{MaxInFlight: -1}},
			{"RateLimit", "between", spec{RateLimit: -1}},
			{"RateLimit", "between", spec{RateLimit: math.NaN()}},
			{"RateLimit", "between", spec{RateLimit: math.Inf(1)}},
			{"Description", "1024", spec{Description: strings.Repeat("a", 1025)}},
			{"Metadata", "16 KiB", spec{Metadata: map[string]string{"a": strings.Repeat("a", 16<<10)}}},
			{"Metadata", "UTF-8", spec{Metadata: map[string]string{"a": "\xff"}}},
		} {
			s := c.spec
			s.URL, s.Secret = cmp.Or(s.URL, "https://acme.example/v2"), cmp.Or(s.Secret, importedSecret)
			_, errCreate := r.acme.CreateEndpoint(r.ctx, s)
			_, errUpdate := r.acme.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{
				URL: &s.URL, Contract: &s.Contract, EventTypes: &s.EventTypes, Secret: &s.Secret, Headers: &s.Headers, Paused: new(true),
				MaxInFlight: &s.MaxInFlight, RateLimit: &s.RateLimit, Description: &s.Description, Metadata: &s.Metadata,
			})
			for _, err := range []error{errCreate, errUpdate} {
				requireInvalid(t, err, c.field, c.reason)
				assert.NotContains(t, err.Error(), "MARKER")
			}
		}
		_, err := r.acme.CreateEndpoint(r.ctx, spec{ID: "a.b", URL: existing.URL})
		requireInvalid(t, err, "ID", "full stop")
		assert.Equal(t, []delivery.Endpoint{existing}, must(r.acme.Endpoints(r.ctx, delivery.PageQuery{})).Items)
	})
}

func FuzzAnAcceptedHeaderGoesOnTheWireAsOneHeader(f *testing.F) {
	for _, seed := range [][2]string{{"x-key", "v"}, {" A ", "b\tc\r\n"}, {"a", "b\r\nc: d"}, {"a:", ""}, {"HOST", "h"}, {"é", "\x7f"}, {"a", "ñ"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		r := newRig(t, delivery.Config{})
		e, err := r.acme.CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://acme.example", Headers: map[string]string{name: value}})
		if err != nil {
			requireInvalid(t, err, "Headers", "")
			return
		}
		sent := http.Header{}
		for name, value := range e.Headers {
			sent[name] = []string{value}
		}
		var wire bytes.Buffer
		require.NoError(t, sent.Write(&wire))
		read := must(textproto.NewReader(bufio.NewReader(strings.NewReader(wire.String() + "\r\n"))).ReadMIMEHeader())
		assert.Equal(t, sent, http.Header(read))
		assert.Equal(t, strings.TrimSpace(value), read.Get(strings.TrimSpace(name)))
	})
}

func TestAnImportCanRunTwiceButNotReplaceAnEndpoint(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		spec := delivery.EndpointSpec{ID: "main", URL: "https://acme.example/hooks", Secret: importedSecret}
		r.create(spec)
		edited := r.update(delivery.EndpointUpdate{Active: new(false), Description: new("edited since")})
		assert.Equal(t, edited, r.create(spec))
		assert.Equal(t, edited, r.create(delivery.EndpointSpec{}), "no new secret is made")

		otherURL, otherSecret := spec, spec
		otherURL.URL, otherSecret.Secret = "https://acme.example/v2", signing.NewSecret()
		for _, other := range []delivery.EndpointSpec{otherURL, otherSecret} {
			_, err := r.acme.CreateEndpoint(r.ctx, other)
			assert.ErrorIs(t, err, delivery.ErrExists)
		}
		for field, other := range map[string]delivery.EndpointSpec{
			"EventTypes": {EventTypes: []string{"invoice.*"}}, "Filter": {Filter: map[string][]string{"shop": {"eu"}}},
			"Headers": {Headers: map[string]string{"X-Key": "k"}}, "RateLimit": {RateLimit: 1},
		} {
			other.ID, other.URL, other.Description = spec.ID, spec.URL, edited.Description
			_, err := r.acme.CreateEndpoint(r.ctx, other)
			assert.ErrorIs(t, err, delivery.ErrExists)
			assert.ErrorContains(t, err, field)
		}
		assert.Equal(t, edited, r.endpoint())
		must(r.Tenant("globex").CreateEndpoint(r.ctx, otherURL))
	})
}

func TestADeletedEndpointsQueueDiesAndItsLogStays(t *testing.T) {
	running(t, delivery.Config{MaxInFlight: 1}, func(t *testing.T, r *rig) {
		r.answer(after(time.Second, status(200)))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("in-flight", "queued")
		pass(0)
		require.NoError(t, r.acme.DeleteEndpoint(r.ctx, "main"))
		assert.Zero(t, r.send(delivery.Event{}).Queued)
		pass(time.Minute)
		r.expect("in-flight", delivery.StatusSucceeded, 1, "")
		r.expect("queued", delivery.StatusDead, 0, "endpoint deleted")
		assert.ErrorIs(t, r.acme.DeleteEndpoint(r.ctx, "main"), delivery.ErrNotFound)
		assert.ErrorIs(t, r.acme.Replay(r.ctx, r.delivery("queued").ID), delivery.ErrDisabled)
		assert.NotContains(t, r.logs.String(), "ERROR")
	})
}

func TestAnEndpointCreatedAgainInheritsNeitherTheQueueNorTheFailuresOfTheOldOne(t *testing.T) {
	running(t, delivery.Config{MaxInFlight: 1}, func(t *testing.T, r *rig) {
		r.answer(when(eventIs("in-flight"), after(time.Second, retryAfter(429, "600"))))
		old := r.create(delivery.EndpointSpec{})
		r.sendIDs("in-flight")
		r.send(delivery.Event{ID: "queued", SendAt: time.Now().Add(time.Minute)})
		pass(0)
		require.NoError(t, r.acme.DeleteEndpoint(r.ctx, "main"))
		assert.NotEqual(t, old.Secret, r.create(delivery.EndpointSpec{URL: "https://new.example/"}).Secret)
		pass(2 * time.Second)
		assert.Zero(t, r.endpoint().ConsecutiveFailures)
		r.sendIDs("new")
		pass(0)
		r.expect("new", delivery.StatusSucceeded, 1, "")

		pass(11 * time.Minute)
		r.expect("queued", delivery.StatusDead, 0, "endpoint deleted")
		assert.Equal(t, []string{"in-flight", "new"}, r.gotIDs())
	})
}

func TestANewURLDoesNotAnswerForARequestStillInFlightToTheOldOne(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(when(eventIs("in-flight"), after(time.Second, retryAfter(429, "600"))))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("in-flight")
		pass(0)
		r.update(delivery.EndpointUpdate{URL: new("https://new.example/")})
		pass(2 * time.Second)
		assert.Zero(t, r.endpoint().ConsecutiveFailures)
		r.sendIDs("new")
		pass(0)
		r.expect("new", delivery.StatusSucceeded, 1, "")
	})
}

func TestRotationSignsWithBothSecretsForADay(t *testing.T) {
	running(t, delivery.Config{PollInterval: time.Hour}, func(t *testing.T, r *rig) {
		old := r.create(delivery.EndpointSpec{}).Secret
		rotated := must(r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main"}))
		assert.Equal(t, r.began.Add(day).UTC(), rotated.OldSecretsUntil)
		pass(day - time.Second)
		r.update(delivery.EndpointUpdate{URL: new("https://acme.example/v2")})
		r.expectSignedBy(rotated.Secret, old)
		pass(time.Second)
		r.expectSignedBy(rotated.Secret)
	})
}

func TestRotationIsSafeToRepeatKeepsFourOldSecretsAndEndsWhenASecretIsReplaced(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		live := []signing.Secret{r.create(delivery.EndpointSpec{}).Secret}
		for range 6 {
			rotation := delivery.RotateRequest{EndpointID: "main", Secret: signing.NewSecret(), Overlap: time.Hour}
			must(r.acme.RotateSecret(r.ctx, rotation))
			must(r.acme.RotateSecret(r.ctx, rotation))
			live = slices.Insert(live, 0, rotation.Secret)
			r.expectSignedBy(live[:min(len(live), 5)]...)
		}
		_, err := r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main", Secret: "plain"})
		requireInvalid(t, err, "Secret", "whsec_")
		_, err = r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main", Overlap: -1})
		requireInvalid(t, err, "Overlap", "between")
		r.expectSignedBy(live[:5]...)

		r.update(delivery.EndpointUpdate{Secret: new(importedSecret)})
		r.expectSignedBy(importedSecret)
	})
}
