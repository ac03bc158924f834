package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/notify"
	"github.com/outhook/outhook/delivery/internal/retention"
	"github.com/outhook/outhook/delivery/internal/seal"
)

// Dispatcher enqueues and delivers webhooks. It is safe for concurrent use,
// and any number of them, in any number of processes, may share a store.
//
// Only [Dispatcher.Run] and [Dispatcher.RunOnce] deliver. Everything else
// works without them, so web nodes can enqueue while other nodes send.
type Dispatcher struct {
	store Store
	cfg   Config
	guard guard.Guard
	// contracts holds the default contract under the empty name.
	contracts      map[string]*contract
	longestTimeout time.Duration
	catalog        catalog
	// ownTransport is nil if the application supplied the transport.
	ownTransport *HTTPTransport

	// endpoints is a pointer so that printing a dispatcher shows no secrets.
	endpoints *endpoint.Records
	turnstile endpoint.Turnstile

	engine   *engine.Engine
	pruner   *retention.Pruner
	notifier *notify.Notifier
}

// New checks cfg and returns a dispatcher on s. It starts nothing and does
// not touch the store, which the caller closes once Run has returned.
func New(s Store, cfg Config) (*Dispatcher, error) {
	if s == nil {
		return nil, invalid("Store", "is nil; open one with package sqlite, postgres or memory")
	}
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	cfg.Hooks, cfg.Plans = slices.Clone(cfg.Hooks), maps.Clone(cfg.Plans)
	d := &Dispatcher{
		store:     s,
		cfg:       cfg,
		guard:     guard.Guard{AllowHTTP: cfg.AllowHTTP, AllowNetworks: slices.Clone(cfg.AllowNetworks)},
		contracts: make(map[string]*contract),
	}

	if err := d.catalog.addAll(cfg.EventTypes); err != nil {
		return nil, err
	}
	if err := d.addPlans(); err != nil {
		return nil, err
	}
	if err := d.addContract("", "Contract", cfg.Contract); err != nil {
		return nil, err
	}
	for name, c := range cfg.Contracts {
		field := fmt.Sprintf("Contracts[%q]", name)
		if err := checkWord(field, name); err != nil {
			return nil, err
		}
		if err := d.addContract(name, field, c); err != nil {
			return nil, err
		}
	}
	d.cfg.Grace = cmp.Or(cfg.Grace, d.longestTimeout)

	keys, err := seal.NewRing(cfg.EncryptionKeys)
	if err != nil {
		return nil, invalid("EncryptionKeys", err.Error())
	}
	d.endpoints = endpoint.NewRecords(s, keys, d.wake)
	d.cfg.EncryptionKeys = nil // fmt would print them from an unexported field
	if cfg.Transport == nil {
		d.ownTransport, err = NewHTTPTransport(HTTPConfig{AllowHTTP: cfg.AllowHTTP, AllowNetworks: cfg.AllowNetworks})
		if err != nil {
			return nil, err
		}
		d.cfg.Transport = d.ownTransport
	}
	d.notifier = &notify.Notifier{Store: s, Endpoints: d.endpoints, Logger: cfg.Logger, Notify: d.notify}
	d.engine = engine.New(engine.Config{
		Store: s, Endpoints: d.endpoints, Logger: cfg.Logger, Hooks: d.engineHooks(),
		Rules: d.rulesFor, Send: d.send, Noticed: d.notifier.Noticed,
		Workers: cfg.Workers, MaxInFlight: cfg.MaxInFlight, PollInterval: cfg.PollInterval, Grace: d.cfg.Grace,
	})
	return d, nil
}

func (d *Dispatcher) addContract(name, field string, c Contract) error {
	resolved, err := c.resolve(field, d.cfg)
	if err != nil {
		return err
	}
	d.contracts[name] = resolved
	d.longestTimeout = max(d.longestTimeout, resolved.Timeout)
	return nil
}

// addPlans checks the plans, and sets up retention by them.
func (d *Dispatcher) addPlans() error {
	d.pruner = &retention.Pruner{Store: d.store, Logger: d.cfg.Logger, Age: max(d.cfg.Retention, 0), Plans: map[string]time.Duration{}}
	for name, plan := range d.cfg.Plans {
		field := fmt.Sprintf("Plans[%q]", name)
		if err := checkWord(field, name); err != nil {
			return err
		}
		switch err := plan.validate(&d.cfg, d.store); {
		case errors.Is(err, errors.ErrUnsupported):
			return fmt.Errorf("%s: %w", field, err)
		case err != nil:
			return invalid(field, err.Error())
		case plan.shortensRetention(&d.cfg):
			d.pruner.Plans[name] = plan.Retention
		}
	}
	return nil
}

// Store returns the store that the dispatcher was made with.
func (d *Dispatcher) Store() Store { return d.store }

// wake tells Run, if it is running, that there may be work.
func (d *Dispatcher) wake() { d.engine.Wake() }
