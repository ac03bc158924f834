package console

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/forms"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/staff"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

//go:embed assets/*.html
var assets embed.FS

//go:embed assets/style.css
var style string

var templates, _ = fs.Sub(assets, "assets") // fails only for a malformed path

// tenantParam says whose id a page shows. Without it, that is the tenant with the empty id.
const tenantParam = "tenant"

func tenantName(id string) string { return cmp.Or(id, "(the empty id)") }

func tenantLink(id string) string { return ui.Link("tenant", tenantParam, id) }

func endpointLink(e delivery.Endpoint) string {
	return ui.Link("endpoint", tenantParam, e.Tenant, "id", e.ID)
}

type handler struct {
	d         *delivery.Dispatcher
	authorize func(*http.Request) (Access, error)
	logger    *slog.Logger
	languages *locale.Languages
	site      *ui.Site
	origins   http.CrossOriginProtection
}

// visit is one admitted request.
type visit struct {
	*ui.Visit
	d *delivery.Dispatcher
	// tenant is the one that the query names.
	tenant *delivery.Tenant
	// acting returns a tenant that acts as the operator, once for this form. It is nil outside an action.
	acting func(tenant string) *delivery.Tenant
}

var tabs = []ui.Tab{
	{Page: "overview", Label: locale.Say("overview.title")},
	{Page: "tenants", Label: locale.Say("tenants.title"), Under: []string{"tenant", "usage", "changes", "endpoint", "deliveries", "delivery"}},
	{Page: "failing", Label: locale.Say("failing.title")},
	{Page: "recover", Label: locale.Say("recover.title")},
	{Page: "trail", Label: locale.Say("trail.title")},
	{Page: "search", Label: locale.Say("search.title")},
}

var pages = map[string]func(context.Context, *visit) error{
	"overview":   showOverview,
	"failing":    showFailing,
	"search":     showSearch,
	"recover":    showRecovery,
	"trail":      showTrail,
	"tenants":    showTenants,
	"tenant":     showTenant,
	"usage":      showUsage,
	"changes":    showChanges,
	"endpoint":   showEndpoint,
	"deliveries": showDeliveries,
	"delivery":   showDelivery,
	"payload":    func(ctx context.Context, v *visit) error { return v.DownloadPayload(ctx, v.tenant) },
	"body":       func(ctx context.Context, v *visit) error { return v.DownloadBody(ctx, v.tenant) },
	"response":   func(ctx context.Context, v *visit) error { return v.DownloadResponse(ctx, v.tenant) },
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := h.site.Visit(w, r)
	access, err := h.admit(r)
	if err != nil {
		v.Fail(err)
		return
	}
	v.Locale = h.languages.For("", access.TimeZone)
	v.Admit(ui.Viewer{Scope: "console " + access.Operator, CanWrite: access.Level == ReadWrite})
	tenant := h.d.Tenant(v.Place())

	var show ui.Show
	if page := pages[v.Page]; page != nil {
		show = func(ctx context.Context) error {
			return missingIfBadTenant(page(ctx, &visit{Visit: v, d: h.d, tenant: tenant}))
		}
	}
	var act ui.Action
	if do := actions[v.Page][v.Action]; do != nil {
		act = func(ctx context.Context, use forms.Use) (ui.Outcome, error) {
			actor := cmp.Or(staff.Actor(access.Operator), "console")
			acting := func(id string) *delivery.Tenant { return h.d.Tenant(id).As(actor).Once(use.Key) }
			outcome, err := do(ctx, &visit{Visit: v, d: h.d, tenant: acting(tenant.ID()), acting: acting})
			// A recovery that fails may have done part of its work, so failures are logged too.
			result := slog.String("result", v.Locale.Text(outcome.Notice))
			if err != nil {
				result = slog.String("error", err.Error())
			}
			h.logger.InfoContext(ctx, "outhook: a change in the console", "operator", access.Operator, "action", v.Action, "tenant", tenant.ID(), "id", v.ID, result)
			return outcome, missingIfBadTenant(err)
		}
	}
	v.Serve(show, act)
}

// missingIfBadTenant treats an id that no tenant can have as one that none has. It
// comes from a link here, so it is no fault of the application.
func missingIfBadTenant(err error) error {
	if bad, ok := errors.AsType[*delivery.InputError](err); ok && bad.Field == "Tenant" {
		return web.ErrNotFound
	}
	return err
}

func (h *handler) admit(r *http.Request) (Access, error) {
	if h.origins.Check(r) != nil {
		return Access{}, web.ErrCrossOrigin
	}
	access, err := h.authorize(r)
	switch {
	case err != nil:
		// Its text may quote a credential, so it is neither shown nor logged.
		return Access{}, web.ErrUnauthorized
	case access.Level != ReadOnly && access.Level != ReadWrite:
		return Access{}, web.ErrForbidden
	}
	return access, nil
}

// masked hides what the portal hides from read-only customers.
func masked(endpoints ...delivery.Endpoint) []delivery.Endpoint {
	for i, e := range endpoints {
		endpoints[i] = web.MaskedFor(e, false)
	}
	return endpoints
}
