package delivery_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

func TestAnOldStyleSecretKeepsItsKeyThroughAChangeOfContractAndBack(t *testing.T) {
	const first, second signing.Secret = "an old secret", "another old secret"
	cfg := delivery.Config{Contracts: map[string]delivery.Contract{"dual": {Signers: []signing.Signer{signing.Stripe(), signing.Standard()}}}}
	stopped(t, cfg, func(t *testing.T, r *rig) {
		accepted := func(v signing.Verifier, secret signing.Secret) bool {
			r.answer(behindMiddleware(v, secret))
			return must(r.acme.SendTest(r.ctx, delivery.TestRequest{EndpointID: "main"})).Error == ""
		}
		r.create(delivery.EndpointSpec{Contract: "dual", Secret: first})
		must(r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main", Secret: second}))

		assert.Equal(t, second.Standard().Reveal(), r.update(delivery.EndpointUpdate{Contract: new("")}).Secret.Reveal())
		assert.True(t, accepted(signing.Standard(), first.Standard()))
		assert.True(t, accepted(signing.Standard(), second.Standard()))

		r.update(delivery.EndpointUpdate{Contract: new("dual")})
		assert.True(t, accepted(signing.Stripe(), second))

		r.update(delivery.EndpointUpdate{Contract: new("")})
		rotated := must(r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main"})).Secret
		assert.NotContains(t, r.store.rawEndpoint("main"), second.Reveal())
		assert.Equal(t, rotated.Reveal(), r.update(delivery.EndpointUpdate{Contract: new("dual")}).Secret.Reveal())
	})
}

func TestAnEndpointSaysTrulyWhatRotationDoesToItsOldSecret(t *testing.T) {
	for name, c := range map[string]struct {
		signers          []signing.Signer
		single, overlaps bool
	}{
		"Standard":            {nil, false, true},
		"Stripe":              {[]signing.Signer{signing.Stripe()}, false, true},
		"GitHub":              {[]signing.Signer{signing.GitHub()}, true, false},
		"GitHub and Standard": {[]signing.Signer{signing.GitHub(), signing.Standard()}, true, true},
		"GitHub and v2a":      {append(asymmetric().Contract.Signers, signing.GitHub()), true, false},
	} {
		stopped(t, delivery.Config{Contract: delivery.Contract{Signers: c.signers}}, func(t *testing.T, r *rig) {
			assert.Equal(t, c.single, r.SingleSignature(r.create(delivery.EndpointSpec{}).Contract), name)
			until := must(r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main"})).OldSecretsUntil
			assert.Equal(t, c.overlaps, until.Equal(time.Now().Add(24*time.Hour)), name)
			assert.Equal(t, c.overlaps, !until.IsZero(), name)
		})
	}
}

func TestOnlyAnIDOutsideASCIIIsPercentEncodedInItsHeader(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(behindMiddleware(signing.Standard(), r.create(delivery.EndpointSpec{}).Secret))
		for id, header := range map[string]string{"pedido-año-1": "pedido-a%C3%B1o-1", "ñ%": "%C3%B1%25", "a/50%": "a/50%"} {
			r.sendIDs(id)
			pass(time.Second)
			r.expect(id, delivery.StatusSucceeded, 1, "")
			last := r.got()[len(r.got())-1]
			assert.Equal(t, header, last.Header.Get("Webhook-Id"))
			assert.Contains(t, string(last.Body), `"id":"`+id+`"`)
		}
	})
}
