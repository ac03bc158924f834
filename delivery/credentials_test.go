package delivery_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/testcert"
	"github.com/outhook/outhook/signing"
)

func markedOAuth2() delivery.OAuth2 {
	return delivery.OAuth2{
		TokenURL: "https://id.example/token?key=MARKER-in-url", ClientID: "outhook", ClientSecret: "MARKER/client secret",
		Params: map[string]string{" audience ": "MARKER-audience\n"},
	}
}

func tlsOf(p testcert.Pair) delivery.EndpointTLS {
	return delivery.EndpointTLS{Certificate: p.Certificate, Key: signing.Secret(p.Key)}
}

// issuingTokens answers token requests with MARKER-token-1, 2 and so on, and passes on the others.
func issuingTokens(then reply) reply {
	var issued atomic.Int64
	return func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
		if req.Attempt > 0 {
			return then(ctx, req)
		}
		return &delivery.Response{Status: 200, Body: fmt.Appendf(nil, `{"access_token":"MARKER-token-%d"}`, issued.Add(1))}, nil
	}
}

func TestCredentialsThatCannotWorkAreRefusedWithTheCause(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		good, other := testcert.New(t, "good"), testcert.New(t, "other")
		old := testcert.ValidBetween(t, "old", time.Now().Add(-2*day), time.Now().Add(-day))
		for _, c := range []struct {
			field, cause string
			change       func(*delivery.EndpointSpec)
		}{
			{"OAuth2.TokenURL", "empty", func(s *delivery.EndpointSpec) { s.OAuth2.TokenURL = "" }},
			{"OAuth2.TokenURL", "HTTPS", func(s *delivery.EndpointSpec) { s.OAuth2.TokenURL = "http://id.example/MARKER" }},
			{"OAuth2.TokenURL", "private", func(s *delivery.EndpointSpec) { s.OAuth2.TokenURL = "https://10.0.0.1/MARKER" }},
			{"OAuth2.TokenURL", "user name", func(s *delivery.EndpointSpec) { s.OAuth2.TokenURL = "https://a:MARKER@id.example" }},
			{"OAuth2.ClientID", "empty", func(s *delivery.EndpointSpec) { s.OAuth2.ClientID = " " }},
			{"OAuth2.ClientSecret", "empty", func(s *delivery.EndpointSpec) { s.OAuth2.ClientSecret = "" }},
			{"OAuth2.ClientSecret", "mask", func(s *delivery.EndpointSpec) { s.OAuth2.ClientSecret = "[redacted]" }},
			{"OAuth2.ClientSecret", "one line", func(s *delivery.EndpointSpec) { s.OAuth2.ClientSecret = "MARKER\nMARKER" }},
			{"OAuth2.Scopes", "limit", func(s *delivery.EndpointSpec) { s.OAuth2.Scopes = []string{strings.Repeat("a", 5000)} }},
			{"OAuth2.Params", "limit", func(s *delivery.EndpointSpec) { s.OAuth2.Params["a"] = strings.Repeat("a", 4096) }},
			{"OAuth2.Params", "limit is 20", func(s *delivery.EndpointSpec) {
				for i := range 20 {
					s.OAuth2.Params[fmt.Sprint("p", i)] = "1"
				}
			}},
			{"OAuth2.Params", "OAuth2.ClientSecret", func(s *delivery.EndpointSpec) { s.OAuth2.Params["client_secret"] = "MARKER" }},
			{"OAuth2.Params", "twice", func(s *delivery.EndpointSpec) { s.OAuth2.Params["audience"] = "MARKER" }},
			{"OAuth2.Params", "without a name", func(s *delivery.EndpointSpec) { s.OAuth2.Params[" "] = "MARKER" }},
			{"OAuth2.Params", "value apart", func(s *delivery.EndpointSpec) { s.OAuth2.Params["resource=MARKER"] = "" }},
			{"OAuth2.Params", "mask", func(s *delivery.EndpointSpec) { s.OAuth2.Params["resource"] = "[redacted]" }},
			{"OAuth2.Params", "one line", func(s *delivery.EndpointSpec) { s.OAuth2.Params["resource"] = "MARKER\nMARKER" }},
			{"OAuth2", "Authorization", func(s *delivery.EndpointSpec) { s.Headers = map[string]string{"authorization": "MARKER"} }},
			{"OAuth2", "user name", func(s *delivery.EndpointSpec) { s.URL = "https://a:MARKER@acme.example" }},
			{"TLS.Certificate", "expired on 1999-12-31", func(s *delivery.EndpointSpec) { s.TLS = tlsOf(old) }},
			{"TLS.Certificate", "empty", func(s *delivery.EndpointSpec) { s.TLS.Certificate = "" }},
			{"TLS.Certificate", "no certificate", func(s *delivery.EndpointSpec) { s.TLS.Certificate = good.Key }},
			{"TLS.Certificate", "cut short", func(s *delivery.EndpointSpec) { s.TLS.Certificate += other.Certificate[:200] }},
			{"TLS.Key", "empty", func(s *delivery.EndpointSpec) { s.TLS.Key = "" }},
			{"TLS.Key", "does not match", func(s *delivery.EndpointSpec) { s.TLS.Key = signing.Secret(other.Key) }},
			{"TLS.Key", "no private key", func(s *delivery.EndpointSpec) { s.TLS.Key = "MARKER" }},
			{"TLS.Key", "encrypted", func(s *delivery.EndpointSpec) {
				s.TLS.Key = signing.Secret(strings.ReplaceAll(good.Key, "PRIVATE", "ENCRYPTED PRIVATE"))
			}},
			{"TLS.RootCAs", "cannot be read", func(s *delivery.EndpointSpec) {
				s.TLS.RootCAs = strings.ReplaceAll(good.Key, "PRIVATE KEY", "CERTIFICATE")
			}},
			{"TLS.RootCAs", "expired", func(s *delivery.EndpointSpec) { s.TLS.RootCAs = old.Certificate }},
			{"TLS.RootCAs", "64 KiB", func(s *delivery.EndpointSpec) { s.TLS.RootCAs = strings.Repeat(good.Certificate, 200) }},
		} {
			spec := delivery.EndpointSpec{URL: "https://acme.example", OAuth2: markedOAuth2(), TLS: tlsOf(good)}
			c.change(&spec)
			_, err := r.acme.CreateEndpoint(r.ctx, spec)
			requireInvalid(t, err, c.field, c.cause)
			assert.NotContains(t, err.Error(), "MARKER")
		}
		assert.Empty(t, must(r.acme.Endpoints(r.ctx, delivery.PageQuery{})).Items)
		assert.Empty(t, r.got())
	})
}

func TestPEMAsPeoplePasteItIsStoredClean(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		pair := testcert.New(t, "client")
		r.create(delivery.EndpointSpec{})
		both := pair.Key + pair.Certificate
		for _, pasted := range []string{
			both, "\ufeffBag Attributes\n" + both, strings.ReplaceAll(both, "\n", "\r\n    "), strings.ReplaceAll(both, "\n", `\n`),
			strings.TrimSpace(pair.Certificate) + strings.TrimSpace(pair.Key),
		} {
			e := r.update(delivery.EndpointUpdate{TLS: &delivery.EndpointTLS{Certificate: pasted, Key: signing.Secret(pasted), RootCAs: pasted}})
			assert.Equal(t, []string{pair.Certificate, pair.Certificate, pair.Key}, []string{e.TLS.Certificate, e.TLS.RootCAs, e.TLS.Key.Reveal()})
			assert.Equal(t, time.Now().Add(day).UTC(), e.CertificateExpiresAt)
		}
	})
}

func TestAnUpdateKeepsAStoredSecretOnlyWhereItCannotLeak(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		pair, o := testcert.New(t, "client"), markedOAuth2()
		r.create(delivery.EndpointSpec{OAuth2: o, TLS: tlsOf(pair)})

		pass(2 * day) // the stored certificate has expired
		o.ClientSecret, o.Scopes = "", []string{" a  b", "a", ""}
		e := r.update(delivery.EndpointUpdate{OAuth2: &o, TLS: &delivery.EndpointTLS{Certificate: pair.Certificate}})
		assert.Equal(t, []string{markedOAuth2().ClientSecret.Reveal(), pair.Key}, []string{e.OAuth2.ClientSecret.Reveal(), e.TLS.Key.Reveal()})
		assert.Equal(t, []string{"a", "b"}, e.OAuth2.Scopes)
		assert.Equal(t, map[string]string{"audience": "MARKER-audience"}, e.OAuth2.Params)

		o.TokenURL = "https://id.example/elsewhere"
		_, err := r.acme.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{OAuth2: &o})
		requireInvalid(t, err, "OAuth2.ClientSecret", "given again")

		e = r.update(delivery.EndpointUpdate{OAuth2: &delivery.OAuth2{}, TLS: &delivery.EndpointTLS{}})
		assert.Zero(t, e.OAuth2)
		assert.Zero(t, e.TLS)
		assert.Zero(t, e.CertificateExpiresAt)
		assert.NotRegexp(t, "MARKER|PRIVATE", r.store.rawEndpoint("main"))
	})
}

func TestARefusedTokenIsRenewedOnceWithinItsAttempt(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(issuingTokens(status(http.StatusUnauthorized)))
		r.create(delivery.EndpointSpec{OAuth2: markedOAuth2()})
		r.sendIDs("e")
		pass(time.Second)
		r.expect("e", delivery.StatusPending, 1, "401")
		got := r.got()
		require.Equal(t, []int{0, 1, 0, 1}, each(got, func(a arrival) int { return a.Attempt }))
		assert.Equal(t, "Bearer MARKER-token-1", got[1].Header.Get("Authorization"))
		assert.Equal(t, "Bearer MARKER-token-2", got[3].Header.Get("Authorization"))
	})
}

func TestAReceiverThatRefusesEveryTokenCostsAFew(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(issuingTokens(status(http.StatusUnauthorized)))
		r.create(delivery.EndpointSpec{OAuth2: markedOAuth2()})
		r.flood(100, delivery.Event{})
		pass(2 * time.Hour)
		attempts := each(r.got(), func(a arrival) int { return a.Attempt })
		fetches := len(attempts) - len(slices.DeleteFunc(attempts, func(n int) bool { return n == 0 }))
		assert.GreaterOrEqual(t, len(attempts)-fetches, 100)
		assert.LessOrEqual(t, fetches, 9)
	})
}

func TestATokenServersRetryAfterOutlastsTheEndpointsRetries(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(respond(&delivery.Response{Status: 429, Header: http.Header{"Retry-After": {"600"}}}, nil))
		r.create(delivery.EndpointSpec{OAuth2: markedOAuth2()})
		r.sendIDs("e")
		pass(599 * time.Second)
		assert.Len(t, r.got(), 1)
		r.answer(issuingTokens(status(http.StatusOK)))
		pass(time.Hour)
		assert.Equal(t, delivery.StatusSucceeded, r.delivery("e").Status)
	})
}

func TestEndpointsWithTheSameClientShareNoToken(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(issuingTokens(status(http.StatusOK)))
		r.create(delivery.EndpointSpec{OAuth2: markedOAuth2()})
		r.create(delivery.EndpointSpec{OAuth2: markedOAuth2(), ID: "second"})
		r.flood(20, delivery.Event{})
		pass(time.Second)
		endpointsByToken := map[string]string{}
		for _, a := range r.got() {
			if token := a.Header.Get("Authorization"); a.Attempt > 0 && endpointsByToken[token] != a.EndpointID {
				endpointsByToken[token] += a.EndpointID
			}
		}
		assert.ElementsMatch(t, []string{"main", "second"}, []string{endpointsByToken["Bearer MARKER-token-1"], endpointsByToken["Bearer MARKER-token-2"]})
		assert.Len(t, r.got(), 42)
	})
}

func TestAFailedFetchIsTransientWhateverItsCause(t *testing.T) {
	for cause, answer := range map[string]reply{
		"invalid_client": respond(&delivery.Response{Status: 401, Body: []byte(`{"error":"invalid_client"}`)}, nil),
		"404":            status(http.StatusNotFound),
		"timeout":        hang(),
		"not public":     respond(nil, delivery.Fatal(fmt.Errorf("not public: %s", markedOAuth2().TokenURL))),
		"redacted":       respond(&delivery.Response{Status: 400, Body: []byte(`{"error":"MARKER/client secret"}`)}, nil),
	} {
		running(t, delivery.Config{}, func(t *testing.T, r *rig) {
			r.answer(answer)
			r.create(delivery.EndpointSpec{OAuth2: markedOAuth2()})
			r.sendIDs("e")
			pass(2 * time.Hour)
			r.expect("e", delivery.StatusDead, 8, cause)
			assert.Equal(t, 8, r.endpoint().ConsecutiveFailures)
			r.expectNoMarker("e")
		})
	}
}

func TestNoCredentialIsPrintedLoggedOrStoredInPlain(t *testing.T) {
	running(t, withKeys(oldKey), func(t *testing.T, r *rig) {
		pair := testcert.New(t, "client")
		spec := delivery.EndpointSpec{OAuth2: markedOAuth2(), TLS: tlsOf(pair)}
		spec.TLS.Certificate += pair.Key
		var contexts []any
		r.answer(issuingTokens(func(ctx context.Context, _ *delivery.Request) (*delivery.Response, error) {
			contexts = append(contexts, ctx)
			echo := each(r.got(), func(a arrival) string { return a.Header.Get("Authorization") })
			return &delivery.Response{Status: 401, Body: must(json.Marshal(echo))}, nil
		}))
		e := r.create(spec)
		r.sendIDs("e")
		pass(time.Second)
		r.expectNoMarker("e")
		assert.Regexp(t, `^\["Basic \w{8,12}\[redacted\].{0,4}","Bearer \[redacted\]"`, string(r.attempts("e")[0].Response))

		update := delivery.EndpointUpdate{OAuth2: &spec.OAuth2, TLS: &e.TLS}
		out := printed(spec, e, e.OAuth2, &e.OAuth2, spec.TLS, e.TLS, update, r.got()[0].Request, r.got()[1].Request, r.Dispatcher) +
			fmt.Sprint(contexts...) + r.store.rawEndpoint("main")
		assert.Contains(t, out, "https://id.example")
		assert.NotContains(t, out, "MARKER")
		assert.NotContains(t, out, strings.Split(pair.Key, "\n")[2])
	})
}

func TestTheLogKeepsWhatReadOnlyUsersSeeAndNoCredentialAcrossItsCut(t *testing.T) {
	const key = "MARKER/0123456789+abcdefghij/0123456"
	filler := strings.Repeat(".", 4096-35)
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{URL: "https://acme.example/webhooks", Headers: map[string]string{"X-Api-Key": key, "X-Format": "application/json", "X-Key": "k3Y9zQ", "X-Debug": "true"}})
		for body, want := range map[string]string{
			`{"key":"k3Y9zQ","ok":true}`:           `{"key":"[redacted]","ok":true}`,
			"Cannot POST /webhooks":                "Cannot POST /webhooks",
			"expected application/json":            "expected application/json",
			strings.ReplaceAll(key, "/", `\/`):     "[redacted]",
			filler + key[:35]:                      filler + "[redacted]",
			filler + key + strings.Repeat("!", 99): filler + "[redacted]" + strings.Repeat("!", 25),
		} {
			r.answer(respond(&delivery.Response{Status: 404, Body: []byte(body)}, nil))
			assert.Equal(t, want, string(must(r.acme.SendTest(r.ctx, delivery.TestRequest{EndpointID: "main"})).Response))
		}
	})
}
