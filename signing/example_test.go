package signing_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/outhook/outhook/signing"
)

func ExampleMiddleware() {
	secrets := []signing.Secret{signing.NewSecret()}
	verified, err := signing.Middleware(signing.Standard(), signing.MiddlewareConfig{
		Secrets:  secrets,
		OnReject: func(_ *http.Request, err error) { fmt.Println(err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	handler := verified(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		m, _ := signing.FromContext(r.Context())
		fmt.Printf("%s: %s\n", m.ID, m.Body)
	}))

	// The sender signs one body; the second request has been tampered with.
	m := signing.Message{ID: "evt_1", Timestamp: time.Now(), Body: []byte(`{"amount":5}`)}
	for _, sent := range []string{`{"amount":5}`, `{"amount":500}`} {
		r := httptest.NewRequest(http.MethodPost, "/hooks", strings.NewReader(sent))
		if err := signing.Standard().Sign(r.Context(), r.Header, m, secrets); err != nil {
			log.Fatal(err)
		}
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		fmt.Println(w.Code)
	}
	// Output:
	// evt_1: {"amount":5}
	// 200
	// signing: no signature matches
	// 401
}

func ExampleHMAC() {
	scheme := signing.HMAC{
		Header:          "X-Acme-Signature",
		Content:         "{timestamp}\n{body}", // also {id} and {body.NAME}
		Encoding:        signing.Base64,
		Prefix:          "sha256=",
		TimestampHeader: "X-Acme-Timestamp",
	}
	secrets := []signing.Secret{"an old secret"}
	h, m := http.Header{}, signing.Message{Timestamp: time.Now().Add(-time.Hour), Body: []byte(`{}`)}
	if err := scheme.Sign(context.Background(), h, m, secrets); err != nil {
		log.Fatal(err)
	}

	_, err := scheme.Verify(h, m.Body, signing.VerifyConfig{Secrets: secrets})
	fmt.Println(err)
	// Output: signing: stale timestamp: more than 5m0s old
}

func ExampleNewAsymmetricSigner() {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	signer, err := signing.NewAsymmetricSigner(private)
	if err != nil {
		log.Fatal(err)
	}
	h, m := http.Header{}, signing.Message{ID: "evt_1", Timestamp: time.Now(), Body: []byte(`{}`), SigningID: "sid_1"}
	if err := signer.Sign(context.Background(), h, m, nil); err != nil {
		log.Fatal(err)
	}

	// The receiver needs only the public key and its endpoint's signing id.
	verifier, err := signing.NewAsymmetricVerifier("sid_1", public)
	if err != nil {
		log.Fatal(err)
	}
	got, err := verifier.Verify(h, m.Body, signing.VerifyConfig{})
	fmt.Println(got.ID, err)
	// Output: evt_1 <nil>
}

func ExampleJWKS() {
	public, err := signing.ParseEd25519PublicKey(os.Getenv("WEBHOOK_PUBLIC_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	jwks, err := signing.JWKS(public)
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/.well-known/jwks.json", jwks)
}

func ExampleSecret() {
	secret := signing.Secret("an old secret")
	fmt.Println(secret)
	fmt.Println(secret.Reveal())
	fmt.Println(secret.Standard().Reveal())
	// Output:
	// [redacted]
	// an old secret
	// whsec_YW4gb2xkIHNlY3JldA==
}

func Example() {
	verified, err := signing.Middleware(signing.Standard(), signing.MiddlewareConfig{
		Secrets: []signing.Secret{signing.Secret(os.Getenv("WEBHOOK_SECRET"))},
	})
	if err != nil {
		log.Fatal(err) // the variable is not set, for one
	}
	http.Handle("POST /hooks", verified(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m, _ := signing.FromContext(r.Context())
		log.Printf("event %q, %d bytes", m.ID, len(m.Body)) // r.Body can still be read
		w.WriteHeader(http.StatusNoContent)
	})))
}

func ExampleHMAC_Verify() {
	secrets, body := []signing.Secret{"an old secret"}, []byte(`{"amount":5}`)
	r := httptest.NewRequest(http.MethodPost, "/hooks", nil)
	if err := signing.Stripe().Sign(r.Context(), r.Header, signing.Message{Timestamp: time.Now(), Body: body}, secrets); err != nil {
		log.Fatal(err)
	}

	m, err := signing.Stripe().Verify(r.Header, body, signing.VerifyConfig{Secrets: secrets})
	fmt.Println(string(m.Body), err)
	// Output: {"amount":5} <nil>
}
