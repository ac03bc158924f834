package delivery

import (
	"cmp"
	"context"
	"encoding/hex"
	"log/slog"
	"net/netip"
	"time"

	"github.com/google/uuid"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/openfiles"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

// Store is where a dispatcher keeps everything.
type Store = store.Store

// KeepForever is the [Config.Retention] that turns retention off.
const KeepForever time.Duration = -1

// Config adjusts a [Dispatcher]. The zero value is fit for production.
type Config struct {
	// Transport sends the requests. The default is an [HTTPTransport] with
	// this config's AllowHTTP and AllowNetworks.
	Transport Transport

	// Contract is for endpoints that name none.
	Contract Contract
	// Contracts are chosen by [EndpointSpec.Contract].
	Contracts map[string]Contract
	// EventTypes is the catalogue of up to 5,000 types, which package catalog can make
	// from Go types. If there is one, an event of another type is refused, and so is a
	// new subscription that matches none. Payloads are not checked against it.
	EventTypes []EventType
	// Plans are chosen by [Tenant.SetPlan].
	Plans map[string]Plan

	// Lease is how long a claimed delivery is left to its worker before it
	// counts as lost. It must exceed every contract's timeout. The default
	// is the timeout plus 10 seconds.
	Lease time.Duration
	// Workers is how many requests this node has in flight at most. The default is
	// 4,096, or a quarter of the files that the process may open if that is less.
	// Slow receivers get half of them at most, so that they leave room for others.
	Workers int
	// MaxInFlight caps the requests in flight, across all nodes, to an
	// endpoint that has no cap of its own. The default is 16.
	MaxInFlight int
	// PollInterval is the longest that Run waits before it looks for work
	// that another process stored. The default is 250 ms.
	PollInterval time.Duration
	// Grace is how long Run lets requests finish once its context has ended.
	// The default is the longest timeout of any contract.
	Grace time.Duration
	// Retention is how long an event is kept after its last delivery has
	// finished: 30 days by default, or [KeepForever]. Each process that runs applies
	// its own value to the whole store, so the shortest wins: give them all the same.
	Retention time.Duration

	// AllowHTTP accepts URLs that are not HTTPS.
	AllowHTTP bool
	// AllowNetworks accepts addresses in these networks, public or not.
	AllowNetworks []netip.Prefix

	// EncryptionKeys encrypt endpoints' secrets, URLs and header values at
	// rest. The first encrypts and all decrypt. Each is random text of at
	// least 32 characters. See [Dispatcher.Reencrypt].
	EncryptionKeys []signing.Secret

	// NewID makes the ids that the application does not give. The prefix is "ep_",
	// "evt_" or "whd_". The default appends a version 7 UUID in hex, which
	// indexes faster than random text. It must not block or use the store.
	NewID func(prefix string) string

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Hooks are called in order.
	Hooks []Hooks
	// Notify is given each [Notice] until it returns nil. An endpoint's notices come in
	// order, on one node at a time; those of different endpoints come concurrently. Its
	// context ends after a minute. A slow or failing Notify delays no delivery.
	//
	// Only a node that has a Notify records notices, so give it to all that deliver.
	Notify func(ctx context.Context, n Notice) error
}

func (c Config) withDefaults() Config {
	c.Workers = cmp.Or(c.Workers, openfiles.Share())
	c.MaxInFlight = cmp.Or(c.MaxInFlight, 16)
	c.PollInterval = cmp.Or(c.PollInterval, 250*time.Millisecond)
	c.Retention = cmp.Or(c.Retention, 30*24*time.Hour)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.NewID == nil {
		c.NewID = newID
	}
	return c
}

func (c Config) validate() error {
	for _, f := range []struct {
		name  string
		value int64
	}{
		{"Lease", int64(c.Lease)},
		{"Workers", int64(c.Workers)},
		{"MaxInFlight", int64(c.MaxInFlight)},
		{"PollInterval", int64(c.PollInterval)},
		{"Grace", int64(c.Grace)},
	} {
		if f.value < 0 {
			return invalid(f.name, "is negative; leave it zero for the default")
		}
	}
	if c.Retention < 0 && c.Retention != KeepForever {
		return invalid("Retention", "is negative; use KeepForever to turn retention off")
	}
	if err := (guard.Guard{AllowNetworks: c.AllowNetworks}).Validate(); err != nil {
		return invalid("AllowNetworks", err.Error())
	}
	return nil
}

func newID(prefix string) string {
	id := uuid.Must(uuid.NewV7()) // fails only if crypto/rand does, which is fatal anyway
	return string(hex.AppendEncode(append(make([]byte, 0, 40), prefix...), id[:]))
}
