package delivery

import (
	"cmp"

	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/maintain"
	"github.com/outhook/outhook/delivery/internal/record"
)

// Dispatcher enqueues and delivers webhooks. It is safe for concurrent use,
// and any number of them, in any number of processes, may share a store.
//
// Only [Dispatcher.Run] and [Dispatcher.RunOnce] deliver. Everything else
// works without them, so web nodes can enqueue while other nodes send.
type Dispatcher struct {
	store     Store
	cfg       Config
	guard     guard.Guard
	contracts contractSet
	catalog   catalog
	// plainEvent is the Extra of an event for which there is nothing special to record.
	plainEvent []byte
	// endpoints is a pointer so that printing a dispatcher shows no secrets.
	endpoints *record.Endpoints
	hooks     hookSet

	sender   *sender
	engine   *engine.Engine
	services *maintain.Services
	// ownTransport is nil if the application supplied the transport.
	ownTransport *HTTPTransport
}

// New checks cfg and returns a dispatcher on s. It starts nothing and does
// not touch the store, which the caller closes once Run has returned.
func New(s Store, cfg Config) (*Dispatcher, error) {
	if s == nil {
		return nil, invalid("Store", "is nil; open one with package sqlite, postgres, mysql or memory")
	}
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	keys, err := record.NewRing(cfg.EncryptionKeys)
	if err != nil {
		return nil, invalid("EncryptionKeys", err.Error())
	}
	cfg = cfg.withDefaults()
	cfg.EncryptionKeys = nil // fmt would print them from an unexported field

	d := &Dispatcher{store: s, cfg: cfg, guard: guard.Guard{AllowHTTP: cfg.AllowHTTP, AllowNetworks: cfg.AllowNetworks}}
	d.endpoints = record.NewEndpoints(s, keys, d.wake)
	d.hooks = hookSet{hooks: cfg.Hooks, logger: cfg.Logger}
	d.plainEvent = record.Encode(d.eventState(&addressing{}, nil))
	if err := d.catalog.addAll(cfg.EventTypes); err != nil {
		return nil, err
	}
	if d.contracts, err = newContractSet(cfg); err != nil {
		return nil, err
	}
	transport := cfg.Transport
	if transport == nil {
		if d.ownTransport, err = NewHTTPTransport(HTTPConfig{AllowHTTP: cfg.AllowHTTP, AllowNetworks: cfg.AllowNetworks}); err != nil {
			return nil, err
		}
		transport = d.ownTransport
	}
	d.sender = &sender{contracts: d.contracts, transport: transport, hooks: d.hooks}
	d.wire()
	return d, nil
}

// wire makes the parts that run.
func (d *Dispatcher) wire() {
	cfg, nodeID, wishes := &d.cfg, newID("node_"), d.cfg.wishes()
	d.services = maintain.New(maintain.Config{
		Store: d.store, Endpoints: d.endpoints, Logger: cfg.Logger,
		NodeID: nodeID, Wishes: wishes, Contracts: d.contracts.names(), Notify: d.hooks.notifier(cfg.Notify),
	})
	d.engine = engine.New(engine.Config{
		Store: d.store, Endpoints: d.endpoints, Sender: d.sender, Upkeep: d.services,
		Hooks: d.hooks.forEngine(d.endpointOf), Logger: cfg.Logger, NodeID: nodeID, Wishes: wishes,
		Workers: cfg.Workers, MaxInFlight: cfg.MaxInFlight, PollInterval: cfg.PollInterval,
		Grace: cmp.Or(cfg.Grace, d.contracts.longestTimeout()),
	})
}

// Store returns the store that the dispatcher was made with.
func (d *Dispatcher) Store() Store { return d.store }

// wake tells Run, if it is running, that there may be work.
func (d *Dispatcher) wake() { d.engine.Wake(nil) }
