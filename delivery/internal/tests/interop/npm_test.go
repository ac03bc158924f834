package interop

import (
	"crypto/ed25519"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// startNpmReceiver installs npm's standardwebhooks, and returns the URL of a receiver that uses it.
func startNpmReceiver(t *testing.T) string {
	needProgram(t, "npm")
	dir := t.TempDir()
	out, err := exec.Command("npm", "install", "--prefix", dir, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "standardwebhooks@1.4.2").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return "http://127.0.0.1:" + startNode(t, "receiver.js", "NODE_PATH="+filepath.Join(dir, "node_modules"))
}

func TestNpmsStandardWebhooks(t *testing.T) {
	receiver := startNpmReceiver(t)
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
