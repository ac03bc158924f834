// Package web holds the rules that the management API and the portal share:
// who gets in, what a customer may see and do, and how errors are explained.
package web

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/signing"
)

// MaxBody bounds a request's body. The largest valid endpoint fits in it.
const MaxBody = 1 << 20

// Level is how much a request may do. Any value but these two denies.
type Level int

// The levels of access.
const (
	ReadOnly Level = iota + 1
	ReadWrite
)

// Access is what the application grants one request.
type Access struct {
	// Tenant is whose data the request sees. The empty id is a tenant like
	// any other, never "all".
	Tenant string
	// Level is ReadOnly or ReadWrite. The zero Level denies.
	Level Level
	// Actor names the person in the audit trail, in up to 256 bytes. Customers see it.
	Actor string
	// Limits are this tenant's own. Zero fields take the handler's.
	Limits delivery.Limits
	// Contract, if set, replaces the handler's as this tenant's default.
	Contract string
	// Language is a tag such as "es-MX", or an Accept-Language header.
	Language string
	// TimeZone is an IANA name such as "Europe/Madrid". The default is UTC.
	TimeZone string
}

// A Contract is one that customers may choose.
type Contract struct {
	Name, Description string
}

// Config is the part of a handler's configuration that a [Gate] needs.
type Config struct {
	Authorize      func(*http.Request) (Access, error)
	TokenKeys      []signing.Secret
	Limits         delivery.Limits
	Contract       string
	Contracts      []Contract
	EventTypes     []string
	TrustedOrigins []string
	// CORSOrigins may write with a bearer token, which no browser adds by itself.
	CORSOrigins         []string
	Language            string
	Texts, Descriptions locale.Tables
	Logger              *slog.Logger
}

// A Gate turns requests into customers.
type Gate struct {
	Languages *locale.Languages
	Logger    *slog.Logger

	d         *delivery.Dispatcher
	cfg       Config
	catalogue []delivery.EventType
	origins   http.CrossOriginProtection
	// probing has a key for each tenant with a test or a challenge under way.
	probing sync.Map
}

// NewGate checks cfg. It does not touch the store.
func NewGate(d *delivery.Dispatcher, cfg Config) (*Gate, error) {
	if d == nil {
		return nil, errors.New("the dispatcher is nil")
	}
	if cfg.Authorize == nil && len(cfg.TokenKeys) == 0 {
		return nil, errors.New("Config.Authorize or Config.TokenKeys is required, to name each request's tenant")
	}
	for i, key := range cfg.TokenKeys {
		if err := checkTokenKey(key); err != nil {
			return nil, fmt.Errorf("Config.TokenKeys[%d]: %w", i, err)
		}
	}
	if err := cfg.Limits.Validate(); err != nil {
		return nil, fmt.Errorf("Config.Limits: %w", err)
	}
	if err := d.CheckSubscription(cfg.Contract, cfg.EventTypes); err != nil {
		return nil, err
	}
	var err error
	if cfg.Contracts, err = cleanContracts(d, cfg.Contracts); err != nil {
		return nil, fmt.Errorf("Config.Contracts: %w", err)
	}
	cfg.TokenKeys = slices.Clone(cfg.TokenKeys)
	g := &Gate{d: d, cfg: cfg, catalogue: d.EventTypes(), Logger: cmp.Or(cfg.Logger, slog.Default())}
	if g.Languages, err = locale.New(locale.Included(), cfg.Texts, cfg.Language); err != nil {
		return nil, err
	}
	if err := g.Languages.AddDescriptions(cfg.Descriptions); err != nil {
		return nil, err
	}
	for _, origin := range cfg.TrustedOrigins {
		if err := g.origins.AddTrustedOrigin(origin); err != nil {
			return nil, fmt.Errorf("Config.TrustedOrigins: %w", err)
		}
	}
	return g, nil
}

func cleanContracts(d *delivery.Dispatcher, offered []Contract) (clean []Contract, err error) {
	for _, c := range offered {
		c.Name = strings.TrimSpace(c.Name)
		switch err := d.CheckSubscription(c.Name, nil); {
		case c.Name == "":
			return nil, errors.New("a contract has no name")
		case err != nil:
			return nil, fmt.Errorf("the dispatcher lacks a contract: %w", err)
		case slices.ContainsFunc(clean, func(earlier Contract) bool { return earlier.Name == c.Name }):
			return nil, fmt.Errorf("%q is listed twice", c.Name)
		}
		clean = append(clean, c)
	}
	return clean, nil
}

// Catalogue returns the dispatcher's event types. Do not change the result.
func (g *Gate) Catalogue() []delivery.EventType { return g.catalogue }

// Contracts returns those that customers may choose. Do not change the result.
func (g *Gate) Contracts() []Contract { return g.cfg.Contracts }

// offered finds the contract that a customer has named.
func (g *Gate) offered(typed string) (name string, ok bool) {
	for _, c := range g.cfg.Contracts {
		if c.Name == strings.TrimSpace(typed) {
			return c.Name, true
		}
	}
	return "", false
}

// TakesTokens reports whether there is a key to check tokens with.
func (g *Gate) TakesTokens() bool { return len(g.cfg.TokenKeys) > 0 }

// Bearer returns the request's bearer token, whoever issued it.
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(strings.TrimSpace(r.Header.Get("Authorization")), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Admit returns the customer that r comes from, who can at least read. A token
// that is not empty takes the place of Authorize. The locale is for the answer,
// also if that is a refusal.
func (g *Gate) Admit(r *http.Request, token string) (*Customer, locale.Locale, error) {
	access, err := g.access(r, token)
	l := g.Languages.For(access.Language, access.TimeZone)
	if err != nil {
		return nil, l, err
	}
	if access.Level != ReadOnly && access.Level != ReadWrite {
		return nil, l, ErrForbidden
	}
	if err := access.Limits.Validate(); err != nil {
		// Not wrapped, or it would pass for the customer's mistake.
		return nil, l, errors.New("Access.Limits: " + err.Error())
	}
	limits := delivery.Limits{
		MaxEndpoints: cmp.Or(access.Limits.MaxEndpoints, g.cfg.Limits.MaxEndpoints),
		MaxInFlight:  cmp.Or(access.Limits.MaxInFlight, g.cfg.Limits.MaxInFlight),
		RateLimit:    cmp.Or(access.Limits.RateLimit, g.cfg.Limits.RateLimit),
	}
	return &Customer{
		Tenant: g.d.Tenant(access.Tenant).WithLimits(limits).As(access.Actor), CanWrite: access.Level == ReadWrite,
		DefaultContract: strings.TrimSpace(cmp.Or(access.Contract, g.cfg.Contract)), gate: g,
	}, l, nil
}

func (g *Gate) access(r *http.Request, token string) (Access, error) {
	listed := Bearer(r) != "" && slices.Contains(g.cfg.CORSOrigins, r.Header.Get("Origin"))
	switch {
	case !listed && g.origins.Check(r) != nil:
		return Access{}, ErrCrossOrigin
	case token != "":
		return g.tokenAccess(r.Context(), token)
	case g.cfg.Authorize == nil:
		return Access{}, ErrUnauthorized
	}
	access, err := g.cfg.Authorize(r)
	if err != nil {
		// Its text may quote a credential, so it is neither shown nor logged.
		return access, ErrUnauthorized
	}
	return access, nil
}
