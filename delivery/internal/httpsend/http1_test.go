package httpsend

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const emptyOK = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

func overHTTP1(t *testing.T, test func(t *testing.T, protocol string)) {
	for _, protocol := range []string{overPlainHTTP, overTLS} {
		t.Run(protocol, func(t *testing.T) { test(t, protocol) })
	}
}

// answerAndHandOver writes reply without reading the body, and leaves the open connection in conns.
func answerAndHandOver(t *testing.T, reply string, conns chan<- net.Conn) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			t.Cleanup(func() { _ = conn.Close() })
			conns <- conn
			_, _ = io.WriteString(conn, reply)
		}
	}
}

func TestAnyNumberOfConnectionsThatWereClosedWhileIdleCostNoAttempt(t *testing.T) {
	overHTTP1(t, func(t *testing.T, protocol string) {
		var g gathering
		r := newRig(t, protocol, g.serve)
		r.fillPool(t, &g, 2*maxOffers)
		r.server.CloseClientConnections()
		assert.Equal(t, http.StatusOK, r.mustPost(t, r.server.URL).Status)
	})
}

func TestWhatAReceiverSaysUnaskedIsNotTheNextRequestsAnswer(t *testing.T) {
	const unasked = "HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n"
	overHTTP1(t, func(t *testing.T, protocol string) {
		for _, c := range []struct{ atOnce, whileIdle string }{{unasked, ""}, {"", unasked}} {
			conns := make(chan net.Conn, 2)
			r := newRig(t, protocol, answerAndHandOver(t, emptyOK+c.atOnce, conns))
			r.mustPost(t, r.server.URL)
			_, err := io.WriteString(<-conns, c.whileIdle)
			require.NoError(t, err)
			assert.Equal(t, http.StatusOK, r.mustPost(t, r.server.URL).Status)
			assert.EqualValues(t, 2, r.accepted.Load())
		}
	})
}

func TestInformationalAnswersAreSkippedUpToTheLimitOnHeaders(t *testing.T) {
	overHTTP1(t, func(t *testing.T, protocol string) {
		r := newRig(t, protocol, func(w http.ResponseWriter, req *http.Request) {
			w.WriteHeader(http.StatusContinue)
			for more := true; more; more = req.URL.Path == "/endless" && req.Context().Err() == nil {
				w.WriteHeader(http.StatusProcessing)
			}
			w.WriteHeader(http.StatusAccepted)
		})
		for range 2 {
			assert.Equal(t, http.StatusAccepted, r.mustPost(t, r.server.URL).Status)
		}
		assert.EqualValues(t, 1, r.accepted.Load())
		_, err := r.Send(t.Context(), &Request{URL: r.server.URL + "/endless"})
		assert.ErrorIs(t, err, errLongHeaders)
	})
}

func TestAnAnswerIsHeardWhileALargeWriteIsStuck(t *testing.T) {
	overHTTP1(t, func(t *testing.T, protocol string) {
		r := newRig(t, protocol, answerAndHandOver(t, "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno", make(chan net.Conn, 2)))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		for range 2 {
			resp, err := r.Send(ctx, &Request{URL: r.server.URL, Body: make([]byte, 32<<20)})
			require.NoError(t, err)
			assert.Equal(t, "no", string(resp.Body))
		}
		assert.EqualValues(t, 2, r.accepted.Load(), "half a request spoils its connection")
	})
}

func TestCancellingEndsALargeWriteThatIsStuck(t *testing.T) {
	overHTTP1(t, func(t *testing.T, protocol string) {
		conns := make(chan net.Conn)
		r := newRig(t, protocol, answerAndHandOver(t, "", conns))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		go func() {
			<-conns
			cancel()
		}()
		_, err := r.Send(ctx, &Request{URL: r.server.URL, Body: make([]byte, 32<<20)})
		assert.ErrorIs(t, err, context.Canceled)
	})
}

func TestBodiesOfEverySizeArriveWholeOnOneConnection(t *testing.T) {
	overHTTP1(t, func(t *testing.T, protocol string) {
		r := newRig(t, protocol, func(_ http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			assert.Equal(t, strings.Repeat("x", int(req.ContentLength)), string(body))
		})
		for _, size := range []int{0, 1, smallBodyBytes, smallBodyBytes + 1, 1 << 20, 1} {
			_, err := r.Send(t.Context(), &Request{URL: r.server.URL, Body: bytes.Repeat([]byte("x"), size)})
			require.NoError(t, err)
		}
		assert.EqualValues(t, 1, r.accepted.Load())
	})
}

func TestARequestWhoseContextHasEndedIsNotSent(t *testing.T) {
	var requests atomic.Int64
	r := newRig(t, overPlainHTTP, func(http.ResponseWriter, *http.Request) { requests.Add(1) })
	r.mustPost(t, r.server.URL)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.post(ended, r.server.URL)
	require.ErrorIs(t, err, context.Canceled)
	r.mustPost(t, r.server.URL)
	assert.EqualValues(t, 2, requests.Load())
}
