package signing_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/signing"
)

func TestJWKSWritesAKeyAndItsThumbprintAsRFC8037Does(t *testing.T) {
	const x, thumbprint = "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo", "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"
	handler := must(signing.JWKS(must(base64.RawURLEncoding.DecodeString(x))))

	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	assert.Equal(t, "application/jwk-set+json", w.Header().Get("Content-Type"))
	assert.JSONEq(t, `{"keys":[{"kty":"OKP","crv":"Ed25519","use":"sig","alg":"EdDSA","x":"`+x+`","kid":"`+thumbprint+`"}]}`, w.Body.String())
	assert.HTTPStatusCode(t, handler.ServeHTTP, http.MethodPost, "/", nil, http.StatusMethodNotAllowed)
}

func TestJWKSRefusesWhatIsNotAPublicKey(t *testing.T) {
	assert.ErrorContains(t, errOf(signing.JWKS()), "needs a public key")
	assert.ErrorContains(t, errOf(signing.JWKS([]byte(edKey))), "has 64 bytes, not 32")
}
