package delivery_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

// behindMiddleware answers as a receiver that uses package signing.
func behindMiddleware(v signing.Verifier, secrets ...signing.Secret) reply {
	handler := must(signing.Middleware(v, signing.MiddlewareConfig{Secrets: secrets}))(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	return func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
		w, arrived := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, req.URL, bytes.NewReader(req.Body))
		arrived.Header = req.Header
		handler.ServeHTTP(w, arrived)
		return &delivery.Response{Status: w.Code, Header: w.Header()}, nil
	}
}

func verifying() delivery.Config {
	return delivery.Config{Contract: delivery.Contract{RequireVerification: true}, Contracts: map[string]delivery.Contract{"lax": {}}}
}

func (r *rig) verify() string { return must(r.acme.VerifyEndpoint(r.ctx, "main")).Error }

func TestEventsWaitUntilTheirURLHasAnsweredAChallenge(t *testing.T) {
	running(t, verifying(), func(t *testing.T, r *rig) {
		r.answer(behindMiddleware(signing.Standard(), r.create(delivery.EndpointSpec{}).Secret))
		for _, id := range []string{"first", "second"} {
			r.sendIDs(id)
			r.update(delivery.EndpointUpdate{Active: new(true), Paused: new(false)})
			pass(time.Hour)
			require.True(t, r.endpoint().Unverified)
			r.expect(id, delivery.StatusPending, 0, "")

			require.Empty(t, r.verify())
			pass(time.Second)
			r.expect(id, delivery.StatusSucceeded, 1, "")
			assert.False(t, r.update(delivery.EndpointUpdate{URL: new(" " + r.endpoint().URL)}).Unverified, "the URL is the same")
			r.update(delivery.EndpointUpdate{URL: new("https://acme.example/after-" + id)})
		}
		got := r.got()
		assert.NotEqual(t, got[0].Header.Get("Webhook-Challenge"), got[2].Header.Get("Webhook-Challenge"))
		assert.Empty(t, got[1].Header.Get("Webhook-Challenge"))
	})
}

func TestAWrongAnswerToAChallengeChangesNothing(t *testing.T) {
	stopped(t, verifying(), func(t *testing.T, r *rig) {
		right := behindMiddleware(signing.Standard(), r.create(delivery.EndpointSpec{}).Secret)
		for cause, answer := range map[string]reply{
			"no webhook-challenge-response": status(http.StatusOK),
			"timeout":                       hang(),
			"is wrong": func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
				return &delivery.Response{Status: 200, Header: http.Header{"Webhook-Challenge-Response": req.Header["Webhook-Challenge"]}}, nil
			},
			"500": func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
				return &delivery.Response{Status: 500, Header: must(right(ctx, req)).Header}, nil
			},
		} {
			r.answer(answer)
			assert.Contains(t, r.verify(), cause)
			assert.True(t, r.endpoint().Unverified)
			assert.Zero(t, r.endpoint().ConsecutiveFailures)
		}
	})
}

func TestAPassCountsOnlyForTheEndpointThatWasChallenged(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig){
		"another URL": func(r *rig) { r.update(delivery.EndpointUpdate{URL: new("https://victim.example")}) },
		"another endpoint": func(r *rig) {
			require.NoError(t, r.acme.DeleteEndpoint(r.ctx, "main"))
			r.create(delivery.EndpointSpec{})
		},
	} {
		stopped(t, verifying(), func(t *testing.T, r *rig) {
			right := behindMiddleware(signing.Standard(), r.create(delivery.EndpointSpec{}).Secret)
			r.answer(func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
				meanwhile(r)
				return right(ctx, req)
			})
			assert.Contains(t, r.verify(), "changed during the check", name)
			assert.True(t, r.endpoint().Unverified, name)
		})
	}
}

func TestOnlyTheApplicationCanLiftVerificationByChangingTheContract(t *testing.T) {
	stopped(t, verifying(), func(t *testing.T, r *rig) {
		lax, strict := delivery.EndpointUpdate{Contract: new("lax")}, delivery.EndpointUpdate{Contract: new("")}
		byCustomer := func(u delivery.EndpointUpdate) bool {
			return must(r.acme.WithLimits(delivery.Limits{}).UpdateEndpoint(r.ctx, "main", u)).Unverified
		}
		r.answer(behindMiddleware(signing.Standard(), r.create(delivery.EndpointSpec{}).Secret))
		assert.True(t, byCustomer(lax))
		assert.False(t, r.update(lax).Unverified)
		assert.True(t, byCustomer(strict), "it has never passed")

		require.Empty(t, r.verify())
		assert.False(t, byCustomer(lax))
		assert.False(t, byCustomer(strict))
		assert.True(t, byCustomer(delivery.EndpointUpdate{Contract: lax.Contract, URL: new("https://victim.example")}))
	})
}

func TestEndpointsFromBeforeVerificationKeepReceiving(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r = r.node(verifying()).start()
		e := must(r.acme.WithLimits(delivery.Limits{}).UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{URL: new(r.endpoint().URL), Contract: new("")}))
		assert.False(t, e.Unverified)
		r.sendIDs("e")
		pass(time.Second)
		r.expect("e", delivery.StatusSucceeded, 1, "")
	})
}

func asymmetric() delivery.Config {
	signer := must(signing.NewAsymmetricSigner(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))
	return delivery.Config{Contract: delivery.Contract{Signers: []signing.Signer{signer}, SecretOptional: true}}
}

func receiverOf(e delivery.Endpoint) reply {
	return behindMiddleware(must(signing.NewAsymmetricVerifier(e.SigningID, must(signing.ParseEd25519PublicKey(e.PublicKeys[0])))))
}

// storedByTheFirstRelease removes the signing id from an endpoint's record.
func (r *rig) storedByTheFirstRelease() delivery.Endpoint {
	r.store.rewriteEndpoint("main", func(record string) string {
		return regexp.MustCompile(`,?"signing_id":"\w+"`).ReplaceAllString(record, "")
	})
	return r.endpoint()
}

func TestARequestForOneEndpointFailsAtAnotherWithTheSameID(t *testing.T) {
	stopped(t, asymmetric(), func(t *testing.T, r *rig) {
		endpoints := []delivery.Endpoint{must(r.Tenant("other").CreateEndpoint(r.ctx, delivery.EndpointSpec{ID: "main", URL: "https://other.example"}))}
		for range 2 {
			for _, e := range []func() delivery.Endpoint{func() delivery.Endpoint { return r.create(delivery.EndpointSpec{}) }, r.storedByTheFirstRelease} {
				own := e()
				assert.Regexp(t, `^sid_\w{26}$`, own.SigningID)
				for _, other := range endpoints {
					r.answer(receiverOf(other))
					assert.Contains(t, r.verify(), "401")
				}
				r.answer(receiverOf(own))
				assert.Empty(t, r.verify())
				assert.Equal(t, own.SigningID, r.update(delivery.EndpointUpdate{URL: new("https://" + own.SigningID + ".example")}).SigningID)
				endpoints = append(endpoints, own)
			}
			require.NoError(t, r.acme.DeleteEndpoint(r.ctx, "main"))
		}
	})
}

func TestTheSigningIDOfAnEndpointFromTheFirstReleaseNeverChanges(t *testing.T) {
	stopped(t, asymmetric(), func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		// The base32 of the SHA-256 of "acme\x00main\x00946684800000000\x00946684800000000", from Python.
		assert.Equal(t, "sid_XY5OCJKBS4S4UU4G54VH4U4M6K", r.storedByTheFirstRelease().SigningID)
	})
}
