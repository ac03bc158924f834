package httpsend

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSendPostsTheRequestAsGivenAndReturnsTheAnswer(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, protocol string) {
		const target = "//a/../b%2fc%7E;x?z=1&a=%zz+{|}"
		body := []byte(`{"z":1, "a":"<ñ>&","n":9007199254740993,"f":1.10}`)
		r := newRig(t, protocol, func(w http.ResponseWriter, req *http.Request) {
			got, _ := io.ReadAll(req.Body)
			assert.Equal(t, body, got)
			assert.Equal(t, http.MethodPost, req.Method)
			assert.Equal(t, target, req.RequestURI)
			assert.Equal(t, protocol == overHTTP2, req.ProtoMajor == 2)
			assert.Equal(t, http.Header{
				"Accept": {"*/*"}, "Content-Length": {fmt.Sprint(len(body))}, "User-Agent": {"test"}, "Webhook-Id": {"evt_1"},
			}, req.Header)
			w.Header().Set("Retry-After", "3")
			http.Error(w, "later", http.StatusTooManyRequests)
		})

		resp, err := r.Send(t.Context(), &Request{
			URL: r.server.URL + target, Body: body, Header: http.Header{"User-Agent": {"test"}, "Webhook-Id": {"evt_1"}},
		})
		require.NoError(t, err)
		assert.Equal(t, http.StatusTooManyRequests, resp.Status)
		assert.Equal(t, "3", resp.Header.Get("Retry-After"))
		assert.Equal(t, "later\n", string(resp.Body))
	})
}

func TestSendReachesHostsAsPeopleTypeThem(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, protocol, func(w http.ResponseWriter, req *http.Request) {
			host, _, _ := strings.Cut(req.Host, ":")
			_, _ = io.WriteString(w, host+req.RequestURI)
		})
		r.reconfigure(t, func(cfg *Config) { cfg.TLS.ServerName = "example.com" })
		for typed, want := range map[string]string{
			"My_App.example": "My_App.example/",
			"example.com.":   "example.com./",
			"app.localhost":  "app.localhost/",
			"BÜCHER.example": "xn--bcher-kva.example/",
		} {
			url := strings.Replace(r.urlAt(typed), "http", " HTTP", 1) + "\n"
			assert.Equal(t, want, string(r.mustPost(t, url).Body))
		}

		// A decomposed letter has two encodings, which must not cause a second connection.
		before := r.accepted.Load()
		_, err := r.post(t.Context(), r.urlAt("mu\u0308ller.example"))
		require.NoError(t, err)
		assert.Equal(t, before+1, r.accepted.Load())
	})
}

func TestSendTurnsUserinfoIntoBasicAuthentication(t *testing.T) {
	r := newRig(t, overHTTP2, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.WriteString(w, req.Header.Get("Authorization"))
	})
	url := r.urlAt("Aladdin:open%20sesame@example.com")
	header := http.Header{"Webhook-Id": {"evt_1"}}

	resp, err := r.Send(t.Context(), &Request{URL: url, Header: header})
	require.NoError(t, err)
	assert.Equal(t, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==", string(resp.Body))
	assert.Len(t, header, 1, "the caller's header is not changed")

	resp, err = r.Send(t.Context(), &Request{URL: url, Header: http.Header{"Authorization": {"Bearer own"}}})
	require.NoError(t, err)
	assert.Equal(t, "Bearer own", string(resp.Body))
}

func TestSendFollowsNoRedirect(t *testing.T) {
	second := newRig(t, overPlainHTTP, answerNoContent)
	for _, status := range []int{301, 302, 303, 307, 308} {
		r := newRig(t, overPlainHTTP, http.RedirectHandler(second.server.URL, status).ServeHTTP)
		r.reconfigure(t, func(*Config) {}, second.server.Listener)
		assert.Equal(t, status, r.mustPost(t, r.server.URL).Status)
	}
	assert.Zero(t, second.accepted.Load())
}

func TestSendReturnsTheStatusWhateverTheBodyDoes(t *testing.T) {
	kib := strings.Repeat("x", 1<<10)
	flush := func(w http.ResponseWriter, text string) bool {
		_, err := io.WriteString(w, text)
		return err == nil && http.NewResponseController(w).Flush() == nil
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		excerpt string
	}{
		"5 MiB": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(5<<20))
			flush(w, strings.Repeat(kib, 5<<10))
		}, "^" + strings.Repeat(kib, 4) + "$"},
		"endless": {func(w http.ResponseWriter, _ *http.Request) {
			for open := true; open; {
				open = flush(w, kib)
			}
		}, "^" + strings.Repeat(kib, 4) + "$"},
		"stalled": {func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			flush(w, "so far")
			<-req.Context().Done()
		}, "^so far$"},
		"trickling": {func(w http.ResponseWriter, _ *http.Request) {
			for tick := time.Tick(100 * time.Millisecond); flush(w, "."); {
				<-tick
			}
		}, `^\.{1,100}$`},
		"cut off": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			flush(w, "half")
		}, "^half$"},
		"badly compressed": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			flush(w, "not gzip")
		}, "^not gzip$"},
		"not UTF-8": {func(w http.ResponseWriter, _ *http.Request) { flush(w, "a\xff\x00") }, `^a\x{fffd}\x00$`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			overEachProtocol(t, func(t *testing.T, protocol string) {
				var requests atomic.Int64
				r := newRig(t, protocol, func(w http.ResponseWriter, req *http.Request) {
					requests.Add(1)
					c.handler(w, req)
				})
				resp := r.mustPost(t, r.server.URL)
				assert.Equal(t, http.StatusOK, resp.Status)
				assert.Regexp(t, c.excerpt, string(resp.Body))
				assert.EqualValues(t, 1, requests.Load())
			})
		})
	}
}

func TestSendReturnsTheStatusOfAnUnusualReply(t *testing.T) {
	for reply, status := range map[string]int{
		"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 202 Accepted\r\n\r\n":       202,
		"HTTP/1.0 200 OK\r\n\r\nto the end":                                   200,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnot a chunk":    200,
		"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n": 101,
		"HTTP/1.1 302 Found\r\nLocation: ::\r\n\r\n":                          302,
		"HTTP/1.1 999\r\n\r\n":                                                999,
	} {
		r := newRig(t, overPlainHTTP, answerRawly(func(*http.Request) string { return reply }))
		assert.Equal(t, status, r.mustPost(t, r.server.URL).Status, reply)
	}
}

func TestSendReturnsAStatusThatComesBeforeTheRequestIsRead(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, protocol, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		})
		resp, err := r.Send(t.Context(), &Request{URL: r.server.URL, Body: bytes.Repeat([]byte("x"), 5<<20)})
		require.NoError(t, err)
		assert.Equal(t, http.StatusRequestEntityTooLarge, resp.Status)
	})
}

func TestSendBoundsTheResponseHeaders(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, protocol, func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Filler", strings.Repeat("x", len(req.URL.Path)*16<<10))
		})
		assert.Len(t, r.mustPost(t, r.server.URL+"/a").Header.Get("Filler"), 32<<10)
		_, err := r.post(t.Context(), r.server.URL+"/much-more")
		requireTransientSend(t, err, "")
	})
}

func TestSendErrorsHoldNoSecret(t *testing.T) {
	for name, c := range map[string]struct {
		reply  func(*http.Request) string
		header http.Header
		cause  string
	}{
		"hang-up":        {func(*http.Request) string { return "" }, nil, "closed the connection"},
		"echoed request": {func(r *http.Request) string { return "POST " + r.RequestURI + " HTTP/1.1\r\n" }, nil, "malformed"},
		"echoed header": {func(r *http.Request) string {
			return "HTTP/1.1 200 OK\r\n" + r.Header.Get("Token") + "\r\n\r\n"
		}, http.Header{"Token": {"marker"}}, "malformed"},
		"bad header value": {nil, http.Header{"Token": {"marker\n"}}, "invalid header"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, overPlainHTTP, answerRawly(c.reply))
			_, err := r.Send(t.Context(), &Request{URL: r.urlAt("marker:marker@example.com") + "/marker?marker", Header: c.header})
			requireTransientSend(t, err, c.cause)
			assert.NotContains(t, fmt.Sprintf("%v %+v %#v", err, err, err), "marker")
		})
	}
}

func TestSendEndsWithItsContext(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, protocol string) {
		ctx, cancel := context.WithCancel(t.Context())
		r := newRig(t, protocol, func(_ http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			if req.URL.Path == "/cancel" {
				cancel()
			}
			<-req.Context().Done()
		})
		r.mustTimeOut(t, r.server.URL)
		_, err := r.post(ctx, r.server.URL+"/cancel")
		assert.ErrorIs(t, err, context.Canceled)
	})
}

func TestSendVerifiesTheReceiversCertificate(t *testing.T) {
	r := newRig(t, overHTTP2, answerNoContent)
	assert.Equal(t, http.StatusNoContent, r.mustPost(t, r.urlAt("example.com")).Status)

	_, err := r.post(t.Context(), r.urlAt("other.example"))
	requireTransientSend(t, err, "not other.example")

	r.reconfigure(t, func(cfg *Config) { cfg.TLS = nil })
	_, err = r.post(t.Context(), r.urlAt("example.com"))
	requireTransientSend(t, err, "failed to verify certificate")
}

func TestSendPresentsAClientCertificateOverHTTP2(t *testing.T) {
	r := newRig(t, overHTTP2, func(w http.ResponseWriter, req *http.Request) {
		_, _ = fmt.Fprint(w, req.Proto, req.TLS.PeerCertificates[0].Subject.Organization)
	}, func(s *httptest.Server) { s.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert} })

	_, err := r.post(t.Context(), r.server.URL)
	requireTransientSend(t, err, "")

	var given *tls.Config
	r.reconfigure(t, func(cfg *Config) {
		cfg.TLS.Certificates = r.server.TLS.Certificates
		given = cfg.TLS
	})
	assert.Equal(t, "HTTP/2.0[Acme Co]", string(r.mustPost(t, r.server.URL).Body))
	assert.Empty(t, given.NextProtos, "the caller's config is not changed")
}

func TestNewRefusesAConfigThatCannotWork(t *testing.T) {
	for cause, cfg := range map[string]Config{
		"AllowNetworks.*valid": {AllowNetworks: make([]netip.Prefix, 1)},
		"Proxy.*scheme":        {Proxy: "socks5://u:marker@proxy.example"},
		"Proxy.*port":          {Proxy: "http://u:marker@proxy.example:99999"},
		"Proxy.*path":          {Proxy: "http://proxy.example/marker.pac"},
	} {
		_, err := New(cfg)
		require.Error(t, err)
		assert.Regexp(t, cause, err.Error())
		assert.NotContains(t, err.Error(), "marker")
	}
}

// BenchmarkSend compares Send with a bare http.Client. Both figures
// include the receiver's work.
func BenchmarkSend(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(answerNoContent))
	defer server.Close()
	ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()
	req := &Request{URL: server.URL + "/hooks", Header: http.Header{"Webhook-Id": {"evt_1"}}, Body: make([]byte, 1<<10)}

	b.Run("Send", func(b *testing.B) {
		transport, err := New(Config{AllowHTTP: true, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
		require.NoError(b, err)
		b.ReportAllocs()
		for b.Loop() {
			_, err := transport.Send(ctx, req)
			require.NoError(b, err)
		}
	})
	b.Run("bare", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			post, err := http.NewRequestWithContext(ctx, http.MethodPost, req.URL, bytes.NewReader(req.Body))
			require.NoError(b, err)
			post.Header = req.Header
			resp, err := server.Client().Do(post)
			require.NoError(b, err)
			require.NoError(b, resp.Body.Close())
		}
	})
}
