//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/outhook/outhook/delivery"
)

// The values of a trial's Neighbour, which is what goes on beside it.
const (
	// manyTypes is a tenant whose 50 endpoints each list 1,000 long event types.
	manyTypes = "many types"
	// manyEndpoints is a tenant whose every event goes to NeighbourEndpoints endpoints.
	manyEndpoints = "many endpoints"
	// oldSnapshot is a transaction that keeps PostgreSQL from removing dead rows.
	oldSnapshot = "old snapshot"
)

// neighbourProducers enqueue for a neighbouring tenant without a pause.
const neighbourProducers = 4

// startNeighbour starts the trial's neighbour, and returns a function that ends it.
func (s *outhookSystem) startNeighbour(ctx context.Context, r *receiver) (stop func() error, err error) {
	switch s.trial.Neighbour {
	case oldSnapshot:
		return holdSnapshot(ctx, s.trial.Database)
	case manyTypes:
		types := make([]string, 1000)
		for i := range types {
			types[i] = fmt.Sprintf("%0250d.*", i)
		}
		return s.startTenant(ctx, 50, delivery.EndpointSpec{URL: r.URL + neighbourPath, EventTypes: types})
	case manyEndpoints:
		return s.startTenant(ctx, s.trial.NeighbourEndpoints, delivery.EndpointSpec{URL: r.URL + neighbourPath})
	}
	return func() error { return nil }, nil
}

func (s *outhookSystem) startTenant(ctx context.Context, endpoints int, spec delivery.EndpointSpec) (stop func() error, err error) {
	const neighbour = "neighbour"
	d := s.nodes[0]
	err = inParallel(s.trial.Producers, endpoints, func(n int) error {
		spec := spec
		spec.ID = "ep_" + strconv.Itoa(n)
		_, err := d.Tenant(neighbour).CreateEndpoint(ctx, spec)
		return err
	})
	ctx, cancel := context.WithCancel(ctx)
	var producers sync.WaitGroup
	errs := make([]error, neighbourProducers)
	for i := range errs {
		producers.Go(func() {
			for errs[i] == nil && ctx.Err() == nil {
				if _, err := d.Enqueue(ctx, delivery.Event{Tenant: neighbour, Type: "invoice.paid"}); ctx.Err() == nil {
					errs[i] = err
				}
			}
		})
	}
	return func() error {
		cancel()
		producers.Wait()
		return errors.Join(errs...)
	}, err
}

func holdSnapshot(ctx context.Context, database string) (release func() error, err error) {
	conn, err := pgx.Connect(ctx, database)
	if err != nil {
		return nil, err
	}
	_, err = conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	return func() error { return conn.Close(ctx) }, err
}
