package httpsend

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// speakingFrames replaces a server's HTTP/2 with onRequest, which is given each
// complete request's stream and its number on the connection, from 1.
func speakingFrames(onRequest func(f *http2.Framer, stream uint32, nth int)) func(*httptest.Server) {
	serve := func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		f := http2.NewFramer(conn, conn)
		_ = f.WriteSettings()
		for {
			frame, err := f.ReadFrame()
			if err != nil {
				return
			}
			if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
				onRequest(f, data.StreamID, int(data.StreamID+1)/2)
			}
		}
	}
	return func(s *httptest.Server) {
		s.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
		s.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": serve}
	}
}

func writeOK(f *http2.Framer, stream uint32) {
	var block bytes.Buffer
	_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: ":status", Value: "200"})
	_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
}

func TestAServerThatRequiresHTTP1GetsItInTheSameSend(t *testing.T) {
	for name, refuse := range map[string]func(*http2.Framer, uint32) error{
		"reset": func(f *http2.Framer, stream uint32) error {
			return f.WriteRSTStream(stream, http2.ErrCodeHTTP11Required)
		},
		"GOAWAY": func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeHTTP11Required, nil) },
	} {
		var refused atomic.Int64
		r := newRig(t, overTLS, func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			_, _ = io.WriteString(w, req.Proto+string(body))
		}, speakingFrames(func(f *http2.Framer, stream uint32, _ int) {
			refused.Add(1)
			_ = refuse(f, stream)
		}))
		for range 3 {
			assert.Equal(t, "HTTP/1.1{}", string(r.mustPost(t, r.server.URL).Body), name)
		}
		assert.EqualValues(t, 1, refused.Load(), "%s: the answer is remembered", name)
	}
}

func TestRequestsBeyondAGoawayAreSentAgainEvenWithAnIdempotencyKey(t *testing.T) {
	const perConnection = 50
	var taken atomic.Int64
	r := newRig(t, overTLS, nil, speakingFrames(func(f *http2.Framer, stream uint32, nth int) {
		if nth <= perConnection {
			taken.Add(1)
			writeOK(f, stream)
		} else {
			_ = f.WriteGoAway(2*perConnection-1, http2.ErrCodeNo, nil)
		}
	}))
	var senders sync.WaitGroup
	for range 16 {
		senders.Go(func() {
			for range 25 {
				_, err := r.Send(t.Context(), &Request{URL: r.server.URL, Header: http.Header{"Idempotency-Key": {"1"}}, Body: []byte("{}")})
				assert.NoError(t, err)
			}
		})
	}
	senders.Wait()
	assert.EqualValues(t, 400, taken.Load())
}

func TestOnlyAStreamThatWasRefusedIsSentAgain(t *testing.T) {
	for code, want := range map[http2.ErrCode]int64{http2.ErrCodeRefusedStream: maxOffers, http2.ErrCodeInternal: 1} {
		var offers atomic.Int64
		r := newRig(t, overTLS, nil, speakingFrames(func(f *http2.Framer, stream uint32, _ int) {
			offers.Add(1)
			_ = f.WriteRSTStream(stream, code)
		}))
		_, err := r.post(t.Context(), r.server.URL)
		require.ErrorContains(t, err, code.String())
		assert.Equal(t, want, offers.Load())
	}
}
