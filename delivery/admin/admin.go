// Package admin is a JSON API with which an application's customers manage
// their own webhooks. It mounts under any path prefix, behind the application's
// login, and describes itself at /v1/openapi.json. It also serves the messages of
// pull endpoints, to whoever has their secrets.
package admin

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
	"github.com/outhook/outhook/signing"
)

// Access is what [Config.Authorize] or a token grants one request. It is the
// same type as portal.Access, and has these fields:
//
//	Tenant   string          // whose data the request sees; "" is a tenant, never "all"
//	Level    Level           // the zero Level denies
//	Actor    string          // the person, for the audit trail; customers see it
//	Limits   delivery.Limits // this tenant's own; zero fields take Config.Limits
//	Contract string          // this tenant's default, in place of Config.Contract
//	Language string          // of a problem's detail: a tag, or an Accept-Language header
//	TimeZone string          // for the portal only
type Access = web.Access

// Level is how much a request may do.
type Level = web.Level

const (
	// ReadOnly sees endpoints, deliveries, payloads and responses. It changes
	// nothing, sends nothing and sees no secret.
	ReadOnly Level = web.ReadOnly
	// ReadWrite may use every route.
	ReadWrite Level = web.ReadWrite
)

// Config adjusts the handler. It needs Authorize, TokenKeys or both.
type Config struct {
	// Authorize is called once for each request that is not a poll and has no token of
	// ours. An error gives 401 and is not shown; an Access without a Level gives 403.
	Authorize func(*http.Request) (Access, error)
	// TokenKeys let in a request whose bearer token is from portal.NewToken,
	// with any of these keys. Taking a key away ends its tokens.
	TokenKeys []signing.Secret
	// Limits bound what each tenant may set up: by default, 50 endpoints.
	Limits delivery.Limits
	// Contract names the contract of the endpoints that customers create,
	// unless their Access names another or they choose one of Contracts.
	Contract string
	// Contracts are those that customers may choose, as a payload's format.
	Contracts []Contract
	// TrustedOrigins, such as "https://app.example.com", may write from a
	// browser although they are not the API's own origin. This sends no CORS
	// headers, so it suits an application that sends its own.
	TrustedOrigins []string
	// CORSOrigins may call the API from a browser with a bearer token. The API
	// answers their preflight requests. It never lets them use cookies.
	CORSOrigins []string
	// OwnParameters name the query parameters that Authorize or your middleware reads.
	// The API refuses any other that it does not know.
	OwnParameters []string
	// Language and Texts are for problems' details, as in portal.Config.
	Language string
	Texts    map[string]map[string]string
	// Logger gets the errors that customers see only as 500. It defaults to
	// [slog.Default].
	Logger *slog.Logger
}

// Contract offers customers one of the dispatcher's contracts, by its name in
// [delivery.Config.Contracts].
type Contract struct {
	Name, Description string
}

// NewHandler checks cfg and returns the API. Mount it behind [http.StripPrefix],
// or as it is on an [http.ServeMux] pattern that ends in a slash.
func NewHandler(d *delivery.Dispatcher, cfg Config) (http.Handler, error) {
	origins, err := web.CleanOrigins("Config.CORSOrigins", cfg.CORSOrigins)
	if err != nil {
		return nil, fmt.Errorf("admin: %w", err)
	}
	rules := web.Config{
		Authorize: cfg.Authorize, TokenKeys: cfg.TokenKeys, Limits: cfg.Limits, Contract: cfg.Contract,
		TrustedOrigins: cfg.TrustedOrigins, CORSOrigins: origins, Language: cfg.Language, Texts: cfg.Texts, Logger: cfg.Logger,
	}
	for _, c := range cfg.Contracts {
		rules.Contracts = append(rules.Contracts, web.Contract(c))
	}
	gate, err := web.NewGate(d, rules)
	if err != nil {
		return nil, fmt.Errorf("admin: %w", err)
	}
	return http.MaxBytesHandler(handler{d, gate, origins, slices.Clone(cfg.OwnParameters)}, web.MaxBody), nil
}

type handler struct {
	d                          *delivery.Dispatcher
	gate                       *web.Gate
	corsOrigins, ownParameters []string
}

// call is one admitted request.
type call struct {
	*web.Customer
	gate *web.Gate
	r    *http.Request
	// id is the one in the path.
	id string
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	web.SetHeaders(w.Header(), "default-src 'none'; frame-ancestors 'none'")
	if h.answerCORS(w, r) {
		return
	}
	if p, ok := findPoll(r); ok {
		h.servePoll(w, r, p)
		return
	}
	rt, id, allowed := findRoute(r)
	var body []byte
	token := h.tokenOf(r)
	customer, reader, err := h.gate.Admit(r, token)
	switch {
	case err != nil:
	case len(allowed) == 0:
		err = web.Refuse(http.StatusNotFound, "no_route")
	case rt.serve == nil:
		methods := strings.Join(allowed, ", ")
		w.Header().Set("Allow", methods)
		err = &web.Refusal{Status: http.StatusMethodNotAllowed, Code: "method_not_allowed", Message: locale.Say("refusal.method", "methods", methods)}
	case rt.level == ReadWrite && !customer.CanWrite:
		err = web.ErrReadOnly
	default:
		err = checkQuery(r.URL.RawQuery, rt.parameters(), h.ownParameters)
	}
	if err == nil {
		body, err = rt.serve(r.Context(), call{customer, h.gate, r, id})
	}

	status, contentType := rt.status, "application/json"
	if err != nil {
		refusal := web.Explain(h.gate.Logger, r, rt.method+" "+rt.path, err)
		status, contentType, body = refusal.Status, "application/problem+json", problemJSON(refusal, reader)
		if status == http.StatusUnauthorized && token != "" {
			w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		}
	}
	if body != nil {
		w.Header().Set("Content-Type", contentType)
	}
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the client has gone
}

// tokenOf returns the request's bearer token if it is one of ours. Any other is
// for Authorize.
func (h handler) tokenOf(r *http.Request) string {
	if token := web.Bearer(r); h.gate.TakesTokens() && strings.HasPrefix(token, web.TokenPrefix) {
		return token
	}
	return ""
}

// answerCORS lets a listed origin read the response, and reports whether r was
// its preflight request, which carries no credentials and needs no more.
func (h handler) answerCORS(w http.ResponseWriter, r *http.Request) bool {
	if len(h.corsOrigins) == 0 {
		return false
	}
	header, origin := w.Header(), r.Header.Get("Origin")
	header.Add("Vary", "Origin")
	if !slices.Contains(h.corsOrigins, origin) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PATCH, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, *") // the wildcard does not cover Authorization
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}

// operation answers a call with a JSON body, or with none.
type operation func(context.Context, call) ([]byte, error)
