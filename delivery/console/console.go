// Package console serves the pages on which an application's own staff watch and
// mend webhook delivery, across all tenants. It is the sibling of package portal,
// and like that has no script and sets no cookie. It shows no secret, and puts
// each change in the audit trail under the name of whoever made it.
package console

import (
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/staff"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

// Access is what [Config.Authorize] grants one request, for all tenants. It is not
// the portal's Access, so a function that admits customers cannot be given by mistake.
type Access struct {
	// Operator names the member of staff in the audit trail and the log, in up to 256
	// bytes. Without it, the actor is "console".
	Operator string
	// Level is ReadOnly or ReadWrite. The zero Level denies.
	Level Level
	// TimeZone is an IANA name such as "Europe/Madrid". The default is UTC.
	TimeZone string
}

// Level is how much a request may do.
type Level int

const (
	// ReadOnly sees every tenant's endpoints, payloads and responses.
	ReadOnly Level = iota + 1
	// ReadWrite may also pause, block, replay, recover, cancel and suspend.
	ReadWrite
)

// Config adjusts the handler. Only Authorize is required.
type Config struct {
	// Authorize is called once for each request. An error gives 401 and is not
	// shown; an Access without a Level gives 403.
	Authorize func(*http.Request) (Access, error)
	// Name is your product's, for the header and titles. HomeURL, if set, is
	// where that name leads. Color is your brand's, as in "#0f766e".
	Name, HomeURL, Color string
	// Logger gets each change at the level Info, and errors. It defaults to
	// [slog.Default].
	Logger *slog.Logger
}

// NewHandler checks cfg and returns the console. It lives at whichever path it is
// given. Its charts need a [Recorder] on each node that delivers.
func NewHandler(d *delivery.Dispatcher, cfg Config) (http.Handler, error) {
	h, err := newHandler(d, cfg)
	if err != nil {
		return nil, fmt.Errorf("console: %w", err)
	}
	return http.MaxBytesHandler(h, web.MaxBody), nil
}

func newHandler(d *delivery.Dispatcher, cfg Config) (h *handler, err error) {
	switch {
	case d == nil:
		return nil, errors.New("the dispatcher is nil")
	case cfg.Authorize == nil:
		return nil, errors.New("Config.Authorize is required, to keep out all but your staff")
	}
	h = &handler{d: d, authorize: cfg.Authorize, logger: cmp.Or(cfg.Logger, slog.Default())}
	if h.languages, err = locale.New(texts(), nil, ""); err != nil {
		return nil, err
	}
	h.site, err = ui.NewSite(ui.Config{
		Name: cfg.Name, HomeURL: cfg.HomeURL, Color: cfg.Color, Tabs: tabs, Place: tenantParam,
		Templates: templates, Style: style, Funcs: template.FuncMap{
			"tenantName": tenantName, "endpointLink": endpointLink, "tenantLink": tenantLink, "troubleLink": troubleLink,
			"describeTrouble": staff.Describe, "nodeFault": staff.Fault,
		},
		Languages: h.languages, Store: d.Store(), Logger: h.logger,
	})
	return h, err
}
