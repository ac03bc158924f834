// Package portal serves the pages on which an application's customers manage
// their webhook endpoints, and see and replay what was sent to them. The pages
// have no script, set no cookie and load nothing but a favicon. They sit behind the
// application's login, or in an iframe with a token from [NewToken].
package portal

import (
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
	"github.com/outhook/outhook/signing"
)

// Access is what [Config.Authorize] or a token grants one request. It is the
// same type as admin.Access, so one function can serve both, and has these fields:
//
//	Tenant   string          // whose data the request sees; "" is a tenant, never "all"
//	Level    Level           // the zero Level denies
//	Actor    string          // the person, for the audit trail; customers see it
//	Limits   delivery.Limits // this tenant's own; zero fields take Config.Limits
//	Contract string          // this tenant's default, in place of Config.Contract
//	Language string          // a tag such as "es-MX", or an Accept-Language header
//	TimeZone string          // an IANA name such as "Europe/Madrid"; the default is UTC
type Access = web.Access

// Level is how much a request may do.
type Level = web.Level

const (
	// ReadOnly gets the pages without their buttons, and sees no secret.
	ReadOnly Level = web.ReadOnly
	// ReadWrite may also change endpoints, send to them and reveal secrets.
	ReadWrite Level = web.ReadWrite
)

// Config adjusts the handler. It needs Authorize, TokenKeys or both.
type Config struct {
	// Authorize is called once for each request that has no token. An error
	// gives 401 and is not shown; an Access without a Level gives 403.
	Authorize func(*http.Request) (Access, error)
	// TokenKeys let in a request whose "token" parameter is from [NewToken],
	// with any of these keys. Taking a key away ends its tokens.
	TokenKeys []signing.Secret
	// FrameOrigins, such as "https://app.example.com", may show the portal in
	// an iframe. Its own origin always may.
	FrameOrigins []string

	// Limits bound what each tenant may set up: by default, 50 endpoints.
	Limits delivery.Limits
	// Contract names the contract of the endpoints that customers create,
	// unless their Access names another or they choose one of Contracts.
	Contract string
	// Contracts are those that customers may choose, as a payload's format.
	Contracts []Contract
	// EventTypes are offered as checkboxes. The default is the dispatcher's
	// catalogue. Customers can also type patterns.
	EventTypes []EventType
	// APIURL is where you serve the management API, less its "/v1", as in "https://example.com/api".
	// With it, customers can add pull endpoints, whose events they fetch from there.
	APIURL string

	// Name is your product's, for the header and titles. HomeURL, if set, is
	// where that name leads.
	Name, HomeURL string
	// Color is your brand's, as in "#0f766e" or "#07c". Text in it is lightened
	// or darkened to stay legible.
	Color string
	// Language is for viewers whose Access names none that has texts. The
	// default is "en", and "es" is included too.
	Language string
	// Texts replaces texts or adds languages: by language tag, then by the keys
	// that [Texts] lists. A text that a language lacks is shown in English.
	Texts map[string]map[string]string
	// Descriptions translates those of your event types, their schemas' fields and your
	// contracts: by language tag, then by the description as you wrote it.
	Descriptions map[string]map[string]string

	// Logger gets the errors that customers see only as 500. It defaults to
	// [slog.Default].
	Logger *slog.Logger
}

// EventType is a type of event, or a pattern, that customers can pick.
type EventType struct {
	Name, Description string
}

// Contract offers customers one of the dispatcher's contracts, by its name in
// [delivery.Config.Contracts].
type Contract struct {
	Name, Description string
}

// NewToken returns a token that grants access for between a second and 24
// hours. It opens the portal as the query parameter "token", and the management
// API as a bearer token, wherever key is among the TokenKeys. The key is random
// text of at least 32 characters. Whoever has the token can read the Access.
// [delivery.Tenant.RevokeTokens] ends one tenant's tokens early.
func NewToken(key signing.Secret, access Access, lifetime time.Duration) (string, error) {
	token, err := web.NewToken(key, access, lifetime)
	if err != nil {
		return "", fmt.Errorf("portal: %w", err)
	}
	return token, nil
}

// Texts returns a copy of the included texts, by language tag and then by key,
// as a starting point for [Config.Texts].
func Texts() map[string]map[string]string { return locale.Included() }

// NewHandler checks cfg and returns the portal. The portal lives at whichever
// path it is given, and keeps its place in the query, so it needs no stripping
// and is not upset by any.
func NewHandler(d *delivery.Dispatcher, cfg Config) (http.Handler, error) {
	h, err := newHandler(d, cfg)
	if err != nil {
		return nil, fmt.Errorf("portal: %w", err)
	}
	return http.MaxBytesHandler(h, web.MaxBody), nil
}

func newHandler(d *delivery.Dispatcher, cfg Config) (h *handler, err error) {
	h = &handler{d: d, apiURL: strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(cfg.APIURL), "/"), "/v1")}
	if _, err := guard.ParseForm(h.apiURL); h.apiURL != "" && err != nil {
		return nil, fmt.Errorf("Config.APIURL: %w", err)
	}
	rules := web.Config{
		Authorize: cfg.Authorize, TokenKeys: cfg.TokenKeys, Limits: cfg.Limits, Contract: cfg.Contract,
		Language: cfg.Language, Texts: cfg.Texts, Descriptions: cfg.Descriptions, Logger: cfg.Logger,
	}
	for _, t := range cfg.EventTypes {
		if t.Name = strings.TrimSpace(t.Name); t.Name != "" && !slices.Contains(rules.EventTypes, t.Name) {
			rules.EventTypes, h.choices = append(rules.EventTypes, t.Name), append(h.choices, t)
		}
	}
	for _, c := range cfg.Contracts {
		rules.Contracts = append(rules.Contracts, web.Contract(c))
	}
	if h.gate, err = web.NewGate(d, rules); err != nil {
		return nil, err
	}
	if len(h.choices) == 0 {
		for _, t := range h.gate.Catalogue() {
			h.choices = append(h.choices, EventType{Name: t.Name, Description: t.Description})
		}
	}
	h.site, err = ui.NewSite(ui.Config{
		Name: cfg.Name, HomeURL: cfg.HomeURL, Color: cfg.Color, FrameOrigins: cfg.FrameOrigins,
		Tabs: h.tabs(), Templates: templates, Funcs: template.FuncMap{"summary": summary},
		Languages: h.gate.Languages, Store: d.Store(), Logger: h.gate.Logger,
	})
	return h, err
}
