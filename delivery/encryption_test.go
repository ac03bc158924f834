package delivery_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

const (
	oldKey signing.Secret = "the first key of these tests: 0123456789"
	newKey signing.Secret = "the second key of these tests: 0123456789"
)

func withKeys(keys ...signing.Secret) delivery.Config { return delivery.Config{EncryptionKeys: keys} }

func TestEncryptionCanBeTurnedOnAndRotatedWithDeliveriesQueued(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, plain *rig) {
		plain.create(markedSpec("https", "acme.example"))
		want := must(plain.acme.RotateSecret(plain.ctx, delivery.RotateRequest{EndpointID: "main"}))
		plain.send(delivery.Event{ID: "e", EndpointID: "main", CallbackURL: "https://acme.example/MARKER"})
		populate(plain, 1, 501, 0)
		require.Contains(t, plain.store.rawEndpoint("main"), "MARKER")
		requireInvalid(t, errorOf(plain.Reencrypt(plain.ctx, delivery.ReencryptRequest{})), "EncryptionKeys", "empty")

		for _, r := range []*rig{plain.node(withKeys(oldKey)), plain.node(withKeys(newKey, oldKey+"\n"))} {
			assert.Equal(t, want, r.endpoint())
			assert.Equal(t, delivery.ReencryptResult{Rewritten: 502}, must(r.Reencrypt(r.ctx, delivery.ReencryptRequest{})))
			assert.Zero(t, must(r.Reencrypt(r.ctx, delivery.ReencryptRequest{})))
			stored := r.store.rawEndpoint("main") + string(r.store.rawDelivery("e").Extra)
			assert.NotRegexp(t, "MARKER|whsec_|acme.example", stored)
		}

		r := plain.node(withKeys(newKey))
		assert.Equal(t, want, r.endpoint())
		assert.Equal(t, 1, must(r.RunOnce(r.ctx)).Succeeded)
		assert.Equal(t, "https://acme.example/MARKER", r.got()[0].URL)
	})
}

func TestANodeThatLacksAKeyAtItsStartEnqueuesButNeitherClaimsNorWritesSecrets(t *testing.T) {
	for _, lacking := range []delivery.Config{withKeys(), withKeys(newKey)} {
		stopped(t, withKeys(oldKey), func(t *testing.T, good *rig) {
			good.create(delivery.EndpointSpec{})
			r := good.node(lacking).start()
			r.sendIDs("e")
			pass(time.Minute)
			r.expect("e", delivery.StatusPending, 0, "")
			assert.True(t, r.endpoint().Unreadable)
			assert.Less(t, strings.Count(r.logs.String(), "\n"), 4)
			assert.Contains(t, r.logs.String(), "EncryptionKeys")
			for _, err := range []error{
				r.Health(),
				errorOf(r.RunOnce(r.ctx)),
				errorOf(r.acme.CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://acme.example"})),
				errorOf(r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main"})),
				errorOf(r.acme.SendTest(r.ctx, delivery.TestRequest{EndpointID: "main"})),
			} {
				assert.ErrorIs(t, err, delivery.ErrKeyMissing)
			}
			r.update(delivery.EndpointUpdate{Description: new("needs no key")})
			assert.Equal(t, 1, must(good.RunOnce(r.ctx)).Succeeded)
		})
	}
}

func TestANodeThatComesToLackAKeyStopsWithoutKillingTheQueueAndResumes(t *testing.T) {
	running(t, withKeys(oldKey), func(t *testing.T, r *rig) {
		pass(100 * time.Millisecond)
		r.node(withKeys(newKey, oldKey)).create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(time.Second)
		assert.ErrorIs(t, r.Health(), delivery.ErrKeyMissing)
		pass(time.Minute)
		r.expect("e", delivery.StatusPending, 0, "")

		must(r.node(withKeys(oldKey, newKey)).Reencrypt(r.ctx, delivery.ReencryptRequest{}))
		pass(3 * time.Second)
		assert.NoError(t, r.Health())
		r.expect("e", delivery.StatusSucceeded, 1, "")
	})
}

// expectRepairable checks that an unreadable endpoint hurts only itself, and
// that a repair and Recover bring its deliveries back.
func expectRepairable(t *testing.T, r *rig) {
	t.Helper()
	r.create(delivery.EndpointSpec{ID: "sound"})
	r.send(delivery.Event{ID: "lost", EndpointID: "main"})
	r.send(delivery.Event{ID: "fine", EndpointID: "sound"})
	r.start()
	pass(time.Second)
	r.expect("lost", delivery.StatusDead, 0, "secret unreadable")
	r.expect("fine", delivery.StatusSucceeded, 1, "")
	assert.NoError(t, r.Health())
	assert.True(t, r.endpoint().Unreadable)

	repair := delivery.EndpointUpdate{URL: new("https://acme.example/again")}
	requireInvalid(t, errorOf(r.acme.UpdateEndpoint(r.ctx, "main", repair)), "Secret", "give both again")
	repair.Secret = new(importedSecret)
	assert.False(t, r.update(repair).Unreadable)
	must(r.acme.Recover(r.ctx, delivery.RecoverRequest{EndpointID: "main"}))
	pass(0)
	r.expect("lost", delivery.StatusSucceeded, 1, "")
}

func TestALostKeyCanBeGivenUpByTheIDThatTheErrorNames(t *testing.T) {
	stopped(t, withKeys(oldKey), func(t *testing.T, before *rig) {
		before.create(delivery.EndpointSpec{})
		r := before.node(withKeys(newKey))
		_, err := r.Reencrypt(r.ctx, delivery.ReencryptRequest{})
		require.ErrorIs(t, err, delivery.ErrKeyMissing)
		id := strings.Split(err.Error(), `"`)[1]
		assert.Equal(t, delivery.ReencryptResult{Unreadable: 1}, must(r.Reencrypt(r.ctx, delivery.ReencryptRequest{LostKeyIDs: []string{" " + id + "\n"}})))
		expectRepairable(t, r)
	})
}

func TestADamagedEndpointCanBeRepaired(t *testing.T) {
	for name, damage := range map[string]func(r *rig, raw string) string{
		"altered ciphertext": func(_ *rig, raw string) string { return strings.Replace(raw, `"sealed":"`, `"sealed":"AAAA`, 1) },
		"not base64":         func(_ *rig, raw string) string { return strings.Replace(raw, `"sealed":"`, `"sealed":"!`, 1) },
		"a mistyped member":  func(_ *rig, raw string) string { return `{"version":"x",` + raw[1:] },
		"cut short":          func(_ *rig, raw string) string { return raw[:20] },
		"empty":              func(*rig, string) string { return "" },
		"another endpoint's": func(r *rig, _ string) string { return r.store.rawEndpoint("other") },
	} {
		t.Run(name, func(t *testing.T) {
			stopped(t, withKeys(oldKey), func(t *testing.T, r *rig) {
				r.create(delivery.EndpointSpec{})
				r.create(delivery.EndpointSpec{ID: "other"})
				damaged := damage(r, r.store.rawEndpoint("main"))
				r.store.rewriteEndpoint("main", func(string) string { return damaged })
				expectRepairable(t, r)
			})
		})
	}
}

func TestPausingAnUnreadableEndpointKeepsItsQueueUntilItIsRepaired(t *testing.T) {
	running(t, delivery.Config{}, func(_ *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.store.rewriteEndpoint("main", func(string) string { return "{" })
		r.update(delivery.EndpointUpdate{Paused: new(true)})
		r.sendIDs("e")
		pass(time.Minute)
		r.update(delivery.EndpointUpdate{URL: new("https://acme.example"), Secret: new(importedSecret), Paused: new(false)})
		pass(0)
		r.expect("e", delivery.StatusSucceeded, 1, "")
	})
}
