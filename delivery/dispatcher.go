package delivery

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/guard"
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
	// ownTransport is nil if the host supplied the transport.
	ownTransport *HTTPTransport

	// endpoints is a pointer so that printing a dispatcher shows no secrets.
	endpoints *endpoint.Records
	wakeup    chan struct{}
	pulse     pulse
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
	cfg.Hooks = slices.Clone(cfg.Hooks)
	d := &Dispatcher{
		store:     s,
		cfg:       cfg,
		guard:     guard.Guard{AllowHTTP: cfg.AllowHTTP, AllowNetworks: slices.Clone(cfg.AllowNetworks)},
		contracts: make(map[string]*contract),
		wakeup:    make(chan struct{}, 1),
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

// wake tells Run, if it is running, that there may be work.
func (d *Dispatcher) wake() {
	select {
	case d.wakeup <- struct{}{}:
	default:
	}
}
