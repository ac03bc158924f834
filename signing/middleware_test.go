package signing_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/signing"
)

// An outcome is what became of one request to a guarded handler.
type outcome struct {
	status   int
	handled  bool
	rejected error
}

// serve sends one request through Standard's middleware, with newSecret.
func serve(t *testing.T, cfg signing.MiddlewareConfig, h http.Header, body io.Reader) outcome {
	t.Helper()
	var o outcome
	cfg.Secrets = []signing.Secret{newSecret}
	cfg.OnReject = func(_ *http.Request, err error) { o.rejected = err }
	handler := must(signing.Middleware(signing.Standard(), cfg))(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		o.handled = true
	}))
	r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "/", body))
	r.Header = h
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	o.status = w.Code
	assert.NotContains(t, w.Body.String(), "signing:")
	return o
}

func signedNow(t *testing.T, s signing.Signer, body string) http.Header {
	t.Helper()
	return sign(t, s, signing.Message{SigningID: message.SigningID, ID: "evt_1", Timestamp: time.Now(), Body: []byte(body)}, newSecret)
}

func assertRejected(t *testing.T, status int, kind error, o outcome) {
	t.Helper()
	assert.Equal(t, status, o.status)
	assert.False(t, o.handled)
	assert.ErrorIs(t, o.rejected, kind)
}

var accepted = outcome{status: http.StatusOK, handled: true}

func TestOverHTTPTheHandlerGetsTheBodyAndTheVerifiedID(t *testing.T) {
	forSchemes(t, all, func(t *testing.T, s scheme) {
		var cfg signing.MiddlewareConfig
		if s.needsSecrets {
			cfg.Secrets = []signing.Secret{oldSecret, newSecret + "\n"}
		}
		server := httptest.NewServer(must(signing.Middleware(s, cfg))(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			m, ok := signing.FromContext(r.Context())
			assert.True(t, ok)
			assert.Equal(t, s.signsID, m.ID == "evt_1")
			assert.Equal(t, body, string(m.Body))
			assert.Equal(t, body, string(must(io.ReadAll(r.Body))))
			w.WriteHeader(http.StatusNoContent)
		})))
		defer server.Close()

		for sent, want := range map[string]int{body: http.StatusNoContent, `{"txid":"other"}`: http.StatusUnauthorized} {
			r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, strings.NewReader(sent)))
			r.Header = signedNow(t, s, body)
			resp, err := server.Client().Do(r)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			assert.Equal(t, want, resp.StatusCode)
		}
	})
}

func TestAnUnverifiedRequestGets401AndItsCauseGoesToOnReject(t *testing.T) {
	var cfg signing.MiddlewareConfig
	h := signedNow(t, signing.Standard(), body)
	assertRejected(t, 401, signing.ErrMismatch, serve(t, cfg, h, strings.NewReader(body+" ")))
	assertRejected(t, 401, signing.ErrMissingHeader, serve(t, cfg, http.Header{}, nil))
}

func TestTheMiddlewareJudgesFreshnessByTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := signedNow(t, signing.Standard(), "")
		time.Sleep(5 * time.Minute)
		assert.Equal(t, accepted, serve(t, signing.MiddlewareConfig{}, h, nil))
		time.Sleep(time.Second)
		assertRejected(t, 401, signing.ErrStaleTimestamp, serve(t, signing.MiddlewareConfig{}, h, nil))
		assert.Equal(t, accepted, serve(t, signing.MiddlewareConfig{Tolerance: time.Hour}, h, nil))
	})
}

func TestABodyMayFillTheLimitAndNoMore(t *testing.T) {
	for setting, limit := range map[int64]int{0: 6 << 20, 10: 10} {
		cfg := signing.MiddlewareConfig{MaxBodyBytes: setting}
		full := strings.Repeat("x", limit)
		h := signedNow(t, signing.Standard(), full)
		assert.Equal(t, accepted, serve(t, cfg, h, strings.NewReader(full)))

		declared := strings.NewReader(full + "x")
		assertRejected(t, 413, signing.ErrBodyTooLarge, serve(t, cfg, h, declared))
		assert.Equal(t, limit+1, declared.Len(), "a declared length is refused unread")

		undeclared := strings.NewReader(full + strings.Repeat("x", 100))
		assertRejected(t, 413, signing.ErrBodyTooLarge, serve(t, cfg, h, io.MultiReader(undeclared)))
		assert.Equal(t, 99, undeclared.Len(), "reading stops one byte past the limit")
	}
}

func TestABodyThatBreaksOffGets400(t *testing.T) {
	broken := io.MultiReader(strings.NewReader(body), iotest.ErrReader(io.ErrUnexpectedEOF))
	assertRejected(t, 400, io.ErrUnexpectedEOF, serve(t, signing.MiddlewareConfig{}, signedNow(t, signing.Standard(), body), broken))
}

func TestMiddlewareThatCouldPassNothingIsRefused(t *testing.T) {
	forSchemes(t, withSecrets, func(t *testing.T, s scheme) {
		assert.ErrorIs(t, errOf(signing.Middleware(s, signing.MiddlewareConfig{Secrets: nonSecrets})), signing.ErrNoSecret)
	})
	s := signing.Standard()
	assert.ErrorContains(t, errOf(signing.Middleware(nil, signing.MiddlewareConfig{})), "Verifier is nil")
	assert.ErrorContains(t, errOf(signing.Middleware(signing.HMAC{}, signing.MiddlewareConfig{})), "HMAC.Header")
	assert.ErrorContains(t, errOf(signing.Middleware(s, signing.MiddlewareConfig{Tolerance: -1})), "Tolerance")
	assert.ErrorContains(t, errOf(signing.Middleware(s, signing.MiddlewareConfig{MaxBodyBytes: -1})), "MaxBodyBytes")
}

func TestOutsideTheMiddlewareThereIsNoMessage(t *testing.T) {
	_, ok := signing.FromContext(t.Context())
	assert.False(t, ok)
}
