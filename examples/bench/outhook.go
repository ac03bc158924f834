//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

// outhookSystem is one or more dispatchers, each with a store of its own. The
// configuration is the default, apart from letting it reach the receiver.
type outhookSystem struct {
	trial  *trial
	nodes  []*delivery.Dispatcher
	stores []io.Closer

	stopNeighbour func() error

	stop    context.CancelFunc
	running sync.WaitGroup
	errs    []error
}

func openOuthook(ctx context.Context, t *trial, r *receiver) (system, error) {
	s := &outhookSystem{trial: t}
	for range t.Nodes {
		if err := s.addNode(ctx, r); err != nil {
			return nil, err
		}
	}
	err := inParallel(t.Producers, t.Tenants*t.FanOut, func(n int) error {
		return s.point(ctx, tenant(n%t.Tenants), "ep_"+strconv.Itoa(1e9+n), r.URL+"/hooks")
	})
	if err == nil && t.Ballast != "" {
		err = s.addBallast(ctx, r)
	}
	if err == nil && t.Mode == fill {
		err = s.enqueueMany(ctx, t.Events, s.event)
	}
	if err == nil {
		s.stopNeighbour, err = s.startNeighbour(ctx, r)
	}
	return s, err
}

func (s *outhookSystem) addNode(ctx context.Context, r *receiver) (err error) {
	var st interface {
		delivery.Store
		io.Closer
	}
	switch s.trial.Store {
	case onSQLite:
		st, err = sqlite.Open(ctx, s.trial.Database, sqlite.Config{})
	case onPostgres:
		st, err = postgres.Open(ctx, s.trial.Database, postgres.Config{})
	default:
		st, err = mysql.Open(ctx, s.trial.Database, mysql.Config{})
	}
	if err != nil {
		return err
	}
	cfg := delivery.Config{AllowHTTP: true, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, Logger: quiet, Retention: s.trial.Retention}
	if s.trial.TLS {
		certificate, err := x509.ParseCertificate(r.Certificate)
		if err != nil {
			return err
		}
		trusting := &tls.Config{RootCAs: x509.NewCertPool()}
		trusting.RootCAs.AddCert(certificate)
		if cfg.Transport, err = delivery.NewHTTPTransport(delivery.HTTPConfig{AllowNetworks: cfg.AllowNetworks, TLS: trusting}); err != nil {
			return err
		}
	}
	d, err := delivery.New(st, cfg)
	s.nodes, s.stores = append(s.nodes, d), append(s.stores, st)
	return err
}

var quiet = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

func tenant(n int) string { return "tenant-" + strconv.Itoa(n) }

// point creates an endpoint, or moves one that an earlier process made to this
// process's receiver.
func (s *outhookSystem) point(ctx context.Context, tenant, id, url string) error {
	t := s.nodes[0].Tenant(tenant)
	_, err := t.CreateEndpoint(ctx, delivery.EndpointSpec{ID: id, URL: url})
	if errors.Is(err, delivery.ErrExists) {
		_, err = t.UpdateEndpoint(ctx, id, delivery.EndpointUpdate{URL: &url})
	}
	return err
}

func (s *outhookSystem) addBallast(ctx context.Context, r *receiver) error {
	const owner, id = "ballast", "ep_ballast"
	_, missing := s.nodes[0].Tenant(owner).Endpoint(ctx, id)
	if err := s.point(ctx, owner, id, r.URL+stuckPath); err != nil || missing == nil {
		return err
	}
	if s.trial.Ballast == idleEndpoints {
		return inParallel(s.trial.Producers, s.trial.BallastRows, func(n int) error { return s.point(ctx, "idle-"+strconv.Itoa(n), id, r.URL+stuckPath) })
	}
	return s.enqueueMany(ctx, s.trial.BallastRows, func(n int) delivery.Event {
		e := s.event(n)
		if e.Tenant = owner; s.trial.Ballast == stuckKey {
			e.OrderingKey = "one"
		}
		return e
	})
}

// event has a random idempotency key, which is the costliest kind to index.
func (s *outhookSystem) event(n int) delivery.Event {
	e := delivery.Event{Tenant: tenant(n % s.trial.Tenants), Type: "invoice.paid", Data: json.RawMessage(s.trial.payload(n)), IdempotencyKey: rand.Text()}
	if s.trial.Ordered {
		e.OrderingKey = "one"
	}
	if s.trial.Labelled {
		e.Labels = map[string]string{"order": strconv.Itoa(n), "user": strconv.Itoa(n % 10_000), "project": strconv.Itoa(n % 7)}
	}
	return e
}

// findTime looks for events all over the history, by their own label and one that many
// share. It returns the 99th percentile of the time, in milliseconds.
func (s *outhookSystem) findTime(ctx context.Context) (float64, error) {
	times := make([]time.Duration, 500)
	for i := range times {
		labels := s.event(i * s.trial.Events / len(times)).Labels
		delete(labels, "user")
		began := time.Now()
		page, err := s.nodes[0].FindEvents(ctx, delivery.EventQuery{Labels: labels})
		if times[i] = time.Since(began); err != nil || len(page.Items) != 1 {
			return 0, errors.Join(err, fmt.Errorf("%v found %d events", labels, len(page.Items)))
		}
	}
	slices.Sort(times)
	return times[len(times)*99/100].Seconds() * 1000, nil
}

func (s *outhookSystem) enqueueMany(ctx context.Context, count int, event func(n int) delivery.Event) error {
	const size = 1000
	return inParallel(1, (count+size-1)/size, func(batch int) error {
		var events []delivery.Event
		for n := batch * size; n < min(count, (batch+1)*size); n++ {
			events = append(events, event(n))
		}
		_, err := s.nodes[0].EnqueueBatch(ctx, events)
		return err
	})
}

func (s *outhookSystem) enqueue(ctx context.Context, n int) error {
	_, err := s.nodes[n%len(s.nodes)].Enqueue(ctx, s.event(n))
	return err
}

func (s *outhookSystem) start(ctx context.Context) error {
	ctx, s.stop = context.WithCancel(ctx)
	s.errs = make([]error, len(s.nodes))
	for i, d := range s.nodes {
		s.running.Go(func() { s.errs[i] = d.Run(ctx) })
	}
	return nil
}

// finish relies on Run saving its last results before it returns.
func (s *outhookSystem) finish(context.Context) error {
	s.stop()
	s.running.Wait()
	return errors.Join(s.errs...)
}

func (s *outhookSystem) close(ctx context.Context) (err error) {
	err = s.stopNeighbour()
	for n := 0; n < s.trial.Tenants && s.stop != nil && err == nil; n++ {
		var stats delivery.Stats
		if stats, err = s.nodes[0].Tenant(tenant(n)).Stats(ctx); stats.Pending+stats.InFlight+stats.Dead > 0 {
			err = fmt.Errorf("not every delivery of %s is saved as succeeded: %+v", tenant(n), stats)
		}
	}
	for _, st := range s.stores {
		err = errors.Join(err, st.Close())
	}
	return err
}
