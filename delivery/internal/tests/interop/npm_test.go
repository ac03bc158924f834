package interop

import (
	"crypto/ed25519"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/contracts"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// startNpmReceiver installs a package from npm, and returns the URL of a script that uses it.
func startNpmReceiver(t *testing.T, npmPackage, script string) string {
	needProgram(t, "npm")
	dir := t.TempDir()
	out, err := exec.Command("npm", "install", "--prefix", dir, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", npmPackage).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return "http://127.0.0.1:" + startNode(t, script, "NODE_PATH="+filepath.Join(dir, "node_modules"))
}

func TestNpmsStandardWebhooks(t *testing.T) {
	receiver := startNpmReceiver(t, "standardwebhooks@1.4.2", "receiver.js")
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	v2a, err := signing.NewAsymmetricSigner(key)
	require.NoError(t, err)
	d := newDispatcher(t, memory.New(), delivery.Contract{Signers: []signing.Signer{signing.Standard(), v2a}, RequireVerification: true})

	for name, keyOf := range map[string]func(delivery.Endpoint) url.Values{
		"v1":  func(e delivery.Endpoint) url.Values { return url.Values{"secret": {e.Secret.Reveal()}} },
		"v2a": func(e delivery.Endpoint) url.Values { return url.Values{"id": {e.SigningID}, "key": e.PublicKeys} },
	} {
		t.Run(name, func(t *testing.T) {
			tenant, stranger := d.Tenant(name), d.Tenant("another "+name)
			spec := delivery.EndpointSpec{ID: "main", URL: receiver}
			e := create(t, tenant, spec)
			spec.URL += "/?" + keyOf(e).Encode()
			_, err := tenant.UpdateEndpoint(t.Context(), e.ID, delivery.EndpointUpdate{URL: &spec.URL})
			require.NoError(t, err)

			check, err := tenant.VerifyEndpoint(t.Context(), e.ID)
			require.NoError(t, err)
			require.Empty(t, check.Error, "it answers our challenge")

			for id, header := range map[string]string{"evt_1": "evt_1", "pedido-año-1": "pedido-a%C3%B1o-1"} {
				event := awkwardEvent
				event.Tenant, event.ID = name, id
				got := deliver(t, d, event)
				assert.Equal(t, http.StatusOK, got.Status)
				assert.Equal(t, header+" "+id, string(got.Response))
			}

			// Another tenant's endpoint has the same ID, and points at this one's receiver.
			got, err := stranger.SendTest(t.Context(), delivery.TestRequest{EndpointID: create(t, stranger, spec).ID})
			require.NoError(t, err)
			assert.Equal(t, http.StatusUnauthorized, got.Status)
			assert.Contains(t, string(got.Response), "No matching signature")
		})
	}
}

func TestNpmsSvixVerifiesTheSvixContractUnderEitherSetOfHeaders(t *testing.T) {
	receiver := startNpmReceiver(t, "svix@1.99.1", "svix_receiver.js")
	d := newDispatcher(t, memory.New(), contracts.Svix())
	for _, prefix := range []string{"svix-", "webhook-"} {
		known := signing.NewSecret()
		spec := delivery.EndpointSpec{URL: receiver + "/?" + url.Values{"prefix": {prefix}, "secret": {known.Reveal()}}.Encode(), Secret: known}
		event := awkwardEvent
		event.Tenant = prefix
		e := create(t, d.Tenant(prefix), spec)
		assert.Equal(t, "<ñ>&", string(deliver(t, d, event).Response))

		_, err := d.Tenant(prefix).RotateSecret(t.Context(), delivery.RotateRequest{EndpointID: e.ID})
		require.NoError(t, err)
		event.ID = "after-rotation"
		assert.Equal(t, "<ñ>&", string(deliver(t, d, event).Response))

		spec.Secret, event.Tenant = signing.NewSecret(), "stranger-"+prefix
		create(t, d.Tenant(event.Tenant), spec)
		assert.Contains(t, string(deliver(t, d, event).Response), "No matching signature")
	}
}

func TestNodeVerifiesV2aWithThePublishedKeySet(t *testing.T) {
	receiver := "http://127.0.0.1:" + startNode(t, "jwks_receiver.js")
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	other, _, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	v2a, err := signing.NewAsymmetricSigner(private)
	require.NoError(t, err)
	d := newDispatcher(t, memory.New(), delivery.Contract{Signers: []signing.Signer{v2a}})

	for want, keys := range map[int][]ed25519.PublicKey{http.StatusOK: {other, public}, http.StatusUnauthorized: {other}} {
		jwks, err := signing.JWKS(keys...)
		require.NoError(t, err)
		server := httptest.NewServer(jwks)
		t.Cleanup(server.Close)
		tenant := http.StatusText(want)
		e := create(t, d.Tenant(tenant), delivery.EndpointSpec{URL: receiver})
		_, err = d.Tenant(tenant).UpdateEndpoint(t.Context(), e.ID, delivery.EndpointUpdate{
			URL: new(receiver + "/?" + url.Values{"id": {e.SigningID}, "jwks": {server.URL}}.Encode()),
		})
		require.NoError(t, err)
		assert.Equal(t, want, deliver(t, d, delivery.Event{Tenant: tenant, Type: "a", Data: 1}).Status)
	}
}
