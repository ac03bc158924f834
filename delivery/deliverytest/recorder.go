package deliverytest

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/outhook/outhook/delivery"
)

// Recorder is a [delivery.Transport] that keeps each request. The zero value
// sends nothing and answers 200, so it works in a testing/synctest bubble. It
// is safe for concurrent use.
type Recorder struct {
	// Transport, if set, answers the requests. See [Statuses].
	Transport delivery.Transport

	requests list[delivery.Request]
}

// Send records req and answers it.
func (r *Recorder) Send(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
	kept := *req
	kept.Header, kept.Trace, kept.Labels = req.Header.Clone(), maps.Clone(req.Trace), maps.Clone(req.Labels)
	kept.Body, kept.Data = bytes.Clone(req.Body), bytes.Clone(req.Data)
	r.requests.add(kept)
	if r.Transport == nil {
		return &delivery.Response{Status: http.StatusOK}, nil
	}
	return r.Transport.Send(ctx, req)
}

// Requests returns every attempt so far, failed ones too, in the order they
// were made. Only events that share an ordering key have a fixed order.
func (r *Recorder) Requests() []delivery.Request { return r.requests.all() }

// Statuses returns a transport that answers its first request with first, the
// following ones with rest in turn, and all later ones with the last status.
func Statuses(first int, rest ...int) delivery.Transport {
	statuses := append([]int{first}, rest...)
	var sent atomic.Int64
	return delivery.TransportFunc(func(context.Context, *delivery.Request) (*delivery.Response, error) {
		return &delivery.Response{Status: statuses[min(int(sent.Add(1)), len(statuses))-1]}, nil
	})
}

// list is a slice that is safe for concurrent use.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}
