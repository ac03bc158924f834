//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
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

// address is how to reach a receiver. Certificate is its own, if it uses TLS.
type address struct {
	URL         string
	Certificate []byte
}

// receiver answers 204, and knows when every event has reached every endpoint.
type receiver struct {
	address
	close    func()
	trial    *trial
	counts   []atomic.Int32
	complete atomic.Int64
	all      chan struct{}
	// arrivals has the time of a request, if it has room for it.
	arrivals chan time.Time
}

// startReceiver starts a trial's receiver: in a process of its own if memory is measured.
func startReceiver(ctx context.Context, t *trial) (*receiver, error) {
	r := &receiver{trial: t, counts: make([]atomic.Int32, t.Events), all: make(chan struct{}), arrivals: make(chan time.Time, 1)}
	if t.Mode == memory {
		return r, r.startApart(ctx)
	}
	server := httptest.NewUnstartedServer(r)
	if t.TLS {
		server.StartTLS()
		r.Certificate = server.Certificate().Raw
	} else {
		server.Start()
	}
	r.URL, r.close = server.URL, server.Close
	return r, nil
}

// startApart starts a process that writes its address, writes a number once every event has
// arrived, and ends when its input is closed.
func (r *receiver) startApart(ctx context.Context) error {
	cmd, err := command(ctx, r.trial.with(func(t *trial) { t.Mode = receive }))
	if err != nil {
		return err
	}
	in, errIn := cmd.StdinPipe()
	out, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut, cmd.Start()); err != nil {
		return err
	}
	r.close = func() { _, _ = in.Close(), cmd.Wait() }
	lines := json.NewDecoder(out)
	if err := lines.Decode(&r.address); err != nil {
		return err
	}
	go func() {
		if lines.Decode(new(int)) == nil {
			close(r.all)
		}
	}()
	return nil
}

// receiveApart is that process.
func (t *trial) receiveApart(ctx context.Context) error {
	r, err := startReceiver(ctx, t)
	if err != nil {
		return err
	}
	lines := json.NewEncoder(os.Stdout)
	if err := errors.Join(lines.Encode(r.address), r.waitForAll(ctx), lines.Encode(t.Events)); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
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
