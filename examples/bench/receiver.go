//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"time"
)

// Requests to these paths are answered with 500 and 204, and are not counted.
const stuckPath, neighbourPath = "/stuck", "/neighbour"

const numberField = `{"n":`

// payload is JSON of the trial's size that carries the event's number.
func (t *trial) payload(n int) []byte {
	b := append(strconv.AppendInt(append(make([]byte, 0, t.Bytes), numberField...), int64(n), 10), `,"text":"`...)
	for len(b) < t.Bytes-2 {
		const filler = "the quick brown fox jumps over the lazy dog 0123456789 "
		b = append(b, filler[:min(len(filler), t.Bytes-2-len(b))]...)
	}
	return append(b, `"}`...)
}

// receiver answers 204, and knows when every event has reached every endpoint.
type receiver struct {
	*httptest.Server
	trial    *trial
	counts   []atomic.Int32
	complete atomic.Int64
	all      chan struct{}
	// arrivals has the time of a request, if it has room for it.
	arrivals chan time.Time
}

func newReceiver(t *trial) *receiver {
	r := &receiver{trial: t, counts: make([]atomic.Int32, t.Events), all: make(chan struct{}), arrivals: make(chan time.Time, 1)}
	if t.TLS {
		r.Server = httptest.NewTLSServer(r)
	} else {
		r.Server = httptest.NewServer(r)
	}
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.URL.Path == neighbourPath {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	var head [200]byte
	read, _ := io.ReadFull(req.Body, head[:]) // a short body has no number, and fails below
	_, err := io.Copy(io.Discard, req.Body)
	_, rest, _ := bytes.Cut(head[:read], []byte(numberField))
	digits, _, _ := bytes.Cut(rest, []byte(","))
	n, errNumber := strconv.Atoi(string(digits))
	if req.URL.Path == stuckPath || err != nil || errNumber != nil || n >= len(r.counts) || req.Header.Get("Webhook-Signature") == "" {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	select {
	case r.arrivals <- time.Now():
	default:
	}
	time.Sleep(r.trial.Delay)
	w.WriteHeader(http.StatusNoContent)
	if int(r.counts[n].Add(1)) == r.trial.FanOut && int(r.complete.Add(1)) == len(r.counts) {
		close(r.all)
	}
}

func (r *receiver) waitForAll(ctx context.Context) error {
	select {
	case <-r.all:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("only %d of %d events arrived: %w", r.complete.Load(), len(r.counts), ctx.Err())
	}
}
