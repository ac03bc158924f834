package delivery

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/httpsend"
	"github.com/outhook/outhook/delivery/internal/record"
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
	// Retention is how long an event is kept after its last delivery has finished, or
	// [KeepForever]. The store remembers what a running node has set, and zero means that
	// value, or 30 days if none has set one. Where nodes differ, the longest wins. When it
	// is shortened, what is already stored keeps the longer one for seven more days.
	Retention time.Duration
	// TrailRetention is how long the audit trail is kept, by the same rules. The default is a year.
	TrailRetention time.Duration

	// AllowHTTP accepts URLs that are not HTTPS.
	AllowHTTP bool
	// AllowNetworks accepts addresses in these networks, public or not.
	AllowNetworks []netip.Prefix

	// EncryptionKeys encrypt endpoints' secrets, URLs, headers and credentials at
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
	// Every node records notices for as long as any has had a Notify within seven days.
	Notify func(ctx context.Context, n Notice) error
}

func (c Config) withDefaults() Config {
	c.Workers = cmp.Or(c.Workers, httpsend.Share())
	c.MaxInFlight = cmp.Or(c.MaxInFlight, 16)
	c.PollInterval = cmp.Or(c.PollInterval, 250*time.Millisecond)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Hooks, c.Plans, c.AllowNetworks = slices.Clone(c.Hooks), maps.Clone(c.Plans), slices.Clone(c.AllowNetworks)
	if c.NewID == nil {
		c.NewID = newID
	}
	return c
}

// wishes returns what a node with this config asks of the store's policy.
func (c Config) wishes() record.Wishes {
	age := func(d time.Duration) time.Duration {
		if d == KeepForever {
			return record.Forever
		}
		return d
	}
	w := record.Wishes{Retention: age(c.Retention), TrailAge: age(c.TrailRetention), Notify: c.Notify != nil, Plans: map[string]time.Duration{}}
	for name, plan := range c.Plans {
		w.Plans[name] = age(cmp.Or(plan.Retention, KeepForever))
	}
	return w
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
	if c.TrailRetention < 0 && c.TrailRetention != KeepForever {
		return invalid("TrailRetention", "is negative; use KeepForever to keep the whole trail")
	}
	for name, plan := range c.Plans {
		field := fmt.Sprintf("Plans[%q]", name)
		if err := checkWord(field, name); err != nil {
			return err
		}
		if err := plan.validate(cmp.Or(c.Retention, record.DefaultRetention)); err != nil {
			return invalid(field, err.Error())
		}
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
