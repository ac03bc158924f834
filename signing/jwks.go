package signing

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
)

// A jwk is an Ed25519 public key, as RFC 8037 writes it.
type jwk struct {
	Type      string `json:"kty"`
	Curve     string `json:"crv"`
	X         string `json:"x"`
	ID        string `json:"kid"`
	Use       string `json:"use"`
	Algorithm string `json:"alg"`
}

func newJWK(key ed25519.PublicKey) jwk {
	encode := base64.RawURLEncoding.EncodeToString
	thumbprint := sha256.Sum256([]byte(`{"crv":"Ed25519","kty":"OKP","x":"` + encode(key) + `"}`))
	return jwk{Type: "OKP", Curve: "Ed25519", X: encode(key), ID: encode(thumbprint[:]), Use: "sig", Algorithm: "EdDSA"}
}

// JWKS returns a handler that publishes the public keys of "v2a" signatures as a
// JSON Web Key Set. Each key's id is its thumbprint, as RFC 7638 defines it.
//
// The set may be cached for 5 minutes, so publish a new key for longer than that
// before the old one stops signing.
func JWKS(keys ...ed25519.PublicKey) (http.Handler, error) {
	if err := checkPublicKeys(keys); err != nil {
		return nil, err
	}
	set := make([]jwk, len(keys))
	for i, key := range keys {
		set[i] = newJWK(key)
	}
	document, _ := json.Marshal(map[string][]jwk{"keys": set}) // strings always encode
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, http.StatusText(http.StatusMethodNotAllowed), http.StatusMethodNotAllowed)
			return
		}
		w.Header().Set("Content-Type", "application/jwk-set+json")
		w.Header().Set("Cache-Control", "public, max-age=300")
		w.Header().Set("Access-Control-Allow-Origin", "*")
		_, _ = w.Write(document) // the client has gone
	}), nil
}
