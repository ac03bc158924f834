package admin

import (
	"encoding/json"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/tests/testcert"
	"github.com/outhook/outhook/delivery/internal/web"
	"github.com/outhook/outhook/signing"
)

func text(t *testing.T, o object) string {
	t.Helper()
	body, err := json.Marshal(o)
	require.NoError(t, err)
	return string(body)
}

func TestCredentialsGoInButNeverComeOut(t *testing.T) {
	a, pair := newAPI(t, Config{}), testcert.New(t, "client")
	made := a.must(201, "POST", "/v1/webhooks", text(t, object{
		"url": "https://b.example", "tls": object{"certificate": pair.Certificate, "key": pair.Key},
		"oauth2": object{"token_url": "https://id.example/token?key=t-token", "client_id": "shop", "client_secret": "oauth-s3cret"},
	}))
	path := "/v1/webhooks/" + made["id"].(string)
	stored := func() delivery.Endpoint {
		e, err := a.Acme.Endpoint(t.Context(), made["id"].(string))
		require.NoError(t, err)
		return e
	}
	before := stored()
	assert.Equal(t, []string{"oauth-s3cret", pair.Key}, []string{before.OAuth2.ClientSecret.Reveal(), before.TLS.Key.Reveal()})
	assert.Equal(t, before.CertificateExpiresAt.Format(time.RFC3339), made["certificate_expires_at"])
	assert.NotRegexp(t, `oauth-s3cret|PRIVATE KEY`, text(t, made)+text(t, a.must(200, "GET", path+"/secret", "")))

	read := parse(t, rig.Do(a, rig.Reader, "GET", path, ""), http.StatusOK)
	assert.NotRegexp(t, `oauth-s3cret|PRIVATE KEY|t-token`, text(t, read))
	a.must(200, "PATCH", path, text(t, object{"oauth2": read["oauth2"], "tls": read["tls"]}))
	for body, field := range map[string]string{
		`{"oauth2":{"token_url":"https://thief.example","client_id":"shop","client_secret":"***"}}`: "oauth2.client_secret",
		`{"oauth2":{"token_url":"http://id.example","client_id":"a","client_secret":"b"}}`:          "oauth2.token_url",
		`{"oauth2":{"secret":"s3cret"}}`: "oauth2.secret",
		`{"oauth2":"s3cret"}`:            "oauth2",
		`{"tls":{"certificate":"bad"}}`:  "tls.certificate",
		`{"filter":{"project":"p1"}}`:    "filter",
		`{"filter":{"project":["p 1"]}}`: "filter",
	} {
		assert.Equal(t, field, a.must(400, "PATCH", path, body)["field"], body)
	}
	assert.Equal(t, before, stored())
	assert.Subset(t, a.must(200, "PATCH", path, `{"oauth2":{},"tls":{}}`), object{"oauth2": nil, "tls": nil, "certificate_expires_at": nil})
}

func TestAChosenContractCanRequireVerification(t *testing.T) {
	a := newAPI(t, Config{Contract: "older", Contracts: []Contract{{"older", "As before."}, {" verified ", ""}}})
	assert.Equal(t, []any{"older", "verified"}, a.list("/v1/contracts", "name"))
	assert.Equal(t, []any{true, false}, a.list("/v1/contracts", "default"))
	assert.Equal(t, true, a.must(201, "POST", "/v1/webhooks", `{"url":"https://b.example"}`)["single_signature"])

	changed := a.must(200, "PATCH", a.hook, `{"contract":"verified"}`)
	assert.Subset(t, changed, object{"unverified": true, "signing_id": a.Endpoint.SigningID, "public_keys": []any{a.Stored().PublicKeys[0]}})
	assert.Equal(t, false, a.must(200, "POST", a.hook+"/verify", "")["succeeded"])
	assert.Equal(t, true, a.must(200, "PATCH", a.hook, `{"contract":"older"}`)["unverified"], "a change of contract is no way round it")
	a.AnswerChallenges(a.Endpoint.Secret)
	assert.Equal(t, true, a.must(200, "POST", a.hook+"/verify", "")["succeeded"])
	assert.False(t, a.Stored().Unverified)

	require.NoError(t, a.Acme.BlockEndpoint(t.Context(), a.Endpoint.ID, "abuse"))
	assert.Equal(t, "blocked", a.must(409, "PATCH", a.hook, `{"active":true}`)["code"])
}

func TestTheCatalogueLabelsAndFiltersNarrowTheLists(t *testing.T) {
	a := newAPI(t, Config{}, rig.InvoicePaid, delivery.EventType{Name: "order.placed"})
	assert.Equal(t, []any{object{"cents": 4200.0}, nil}, a.list("/v1/event-types", "example"))
	assert.Contains(t, a.must(400, "PATCH", a.hook, `{"event_types":["Invoice.Paid"]}`)["detail"], "the nearest is “invoice.paid”")

	placed := a.Deliver(delivery.Event{Type: "order.placed", Labels: map[string]string{"order": "1002", "project": "p1"}})
	assert.Equal(t, []any{object{"order": "1001"}}, a.list("/v1/events?label=order%3D1001", "labels"))
	assert.Empty(t, a.list("/v1/events?label=order%3D1001&label=project%3Dp1", "id"))
	assert.Equal(t, "label", a.must(400, "GET", "/v1/events?label=order", "")["field"])
	assert.Equal(t, []any{placed.ID}, a.list("/v1/deliveries?event_type=order.*", "id"))

	assert.Equal(t, object{"project": []any{"p*"}}, a.must(200, "PATCH", a.hook, `{"filter":{" project ":["p*"]}}`)["filter"])
	assert.Equal(t, []any{placed.EventID}, a.list("/v1/events?webhook_id="+url.QueryEscape(a.Endpoint.ID), "id"))
	assert.Regexp(t, `"type":"invoice.paid".*"data":\{"cents":4200\}`, a.must(200, "GET", a.dead+"/body", "")["body"])
}

func TestRecoveryTakesATimeOfFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAPI(t, Config{})
		a.Enqueue(delivery.Event{Type: "late"})
		time.Sleep(2 * time.Hour)
		a.Answer(http.StatusBadGateway, "")
		a.Run()
		hourAgo := time.Now().Add(-time.Hour)
		assert.Equal(t, 0.0, a.must(200, "POST", a.hook+"/recover", text(t, object{"since": hourAgo}))["queued"])
		assert.Equal(t, 1.0, a.must(200, "POST", a.hook+"/recover", text(t, object{"failed_since": hourAgo}))["queued"])
	})
}

func TestATokenWorksAsABearerFromListedOriginsOnly(t *testing.T) {
	const key, listed, other = signing.Secret("a key that is 32 characters long"), "https://app.example", "https://other.example"
	a := newAPI(t, Config{TokenKeys: []signing.Secret{key}, CORSOrigins: []string{" HTTPS://App.example/ "}})
	token, err := web.NewToken(key, Access{Tenant: "acme", Level: ReadWrite, Language: "es"}, time.Hour)
	require.NoError(t, err)

	for origin, allowed := range map[string]string{listed: listed, other: ""} {
		rec := rig.Do(a, "", "OPTIONS", a.hook, "", "Origin", origin, "Access-Control-Request-Method", "PATCH")
		assert.Equal(t, allowed, rec.Header().Get("Access-Control-Allow-Origin"))
	}
	parse(t, rig.Do(a, "bearer "+token, "POST", a.hook+"/pause", "", "Origin", listed), http.StatusOK)
	assert.Equal(t, "cross_origin", parse(t, rig.Do(a, "Bearer "+token, "POST", a.hook+"/resume", "", "Origin", other), http.StatusForbidden)["code"])
	assert.Equal(t, "cross_origin", parse(t, rig.Do(a, rig.Owner, "POST", a.hook+"/resume", "", "Origin", listed), http.StatusForbidden)["code"])
	assert.Equal(t, "token_invalid", parse(t, rig.Do(a, "Bearer "+token+"x", "GET", a.hook, ""), http.StatusUnauthorized)["code"])
	assert.Equal(t, "url: este campo no puede estar vacío", parse(t, rig.Do(a, "Bearer "+token, "POST", "/v1/webhooks", "{}"), http.StatusBadRequest)["detail"])
}
