package portal

import (
	"context"
	"embed"
	"io/fs"
	"net/http"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/forms"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

//go:embed assets/*.html
var assets embed.FS

var templates, _ = fs.Sub(assets, "assets") // fails only for a malformed path

type handler struct {
	d    *delivery.Dispatcher
	gate *web.Gate
	// apiURL has no final slash, and is empty if pull endpoints are not offered.
	apiURL string
	site   *ui.Site
	// choices are the event types that the form offers.
	choices []EventType
}

func (h *handler) tabs() []ui.Tab {
	tabs := []ui.Tab{
		{Page: "endpoints", Label: locale.Say("endpoints.title"), Under: []string{"endpoint", "new", "edit"}},
		{Page: "deliveries", Label: locale.Say("deliveries.title"), Under: []string{"delivery"}},
	}
	if len(h.gate.Catalogue()) > 0 {
		tabs = append(tabs, ui.Tab{Page: "types", Label: locale.Say("types.title"), Under: []string{"type"}})
	}
	return append(tabs, ui.Tab{Page: "changes", Label: locale.Say("trail.title")})
}

func (h *handler) typeNames() (names []string) {
	for _, t := range h.choices {
		names = append(names, t.Name)
	}
	return names
}

// visit is one admitted request.
type visit struct {
	*ui.Visit
	customer *web.Customer
	h        *handler
	// again says that the form has acted before, and has come back through the browser's history.
	again bool
}

var pages = map[string]func(context.Context, *visit) error{
	"endpoints":  showEndpoints,
	"new":        showNewForm,
	"endpoint":   showEndpoint,
	"edit":       showEditForm,
	"deliveries": showDeliveries,
	"delivery":   showDelivery,
	"changes":    showChanges,
	"types":      showTypes,
	"type":       showType,
	"payload":    download((*ui.Visit).DownloadPayload),
	"body":       download((*ui.Visit).DownloadBody),
	"response":   download((*ui.Visit).DownloadResponse),
}

func download(send func(*ui.Visit, context.Context, *delivery.Tenant) error) func(context.Context, *visit) error {
	return func(ctx context.Context, v *visit) error { return send(v.Visit, ctx, v.customer.Tenant) }
}

// action does what a form asks. The visit's customer acts once for that form.
type action func(context.Context, *visit) (ui.Outcome, error)

// onlyOnce is for an action that would do harm if someone who had gone Back repeated it by mistake.
func onlyOnce(do action) action {
	return func(ctx context.Context, v *visit) (ui.Outcome, error) {
		if v.again {
			return v.AlreadyUsed(), nil
		}
		return do(ctx, v)
	}
}

var actions = map[string]map[string]action{
	"new":  {"save": onlyOnce(createEndpoint)},
	"edit": {"save": editEndpoint},
	"endpoint": {
		"enable":  change(delivery.EndpointUpdate{Active: new(true)}, locale.Say("done.enabled")),
		"disable": change(delivery.EndpointUpdate{Active: new(false)}, locale.Say("done.disabled")),
		"pause":   change(delivery.EndpointUpdate{Paused: new(true)}, locale.Say("done.paused")),
		"resume":  change(delivery.EndpointUpdate{Paused: new(false)}, locale.Say("done.resumed")),
		"delete":  deleteEndpoint,
		"reveal":  revealSecret,
		"rotate":  onlyOnce(rotateSecret),
		"test":    sendTest,
		"verify":  verifyEndpoint,
		"recover": recoverDeliveries,
	},
	"type":     {"test": sendExample},
	"delivery": {"replay": replayDelivery},
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := &visit{Visit: h.site.Visit(w, r), h: h}
	var token string
	if h.gate.TakesTokens() {
		token = v.Param(ui.TokenParam)
	}
	var err error
	if v.customer, v.Locale, err = h.gate.Admit(r, token); err != nil {
		v.Fail(err)
		return
	}
	v.Admit(ui.Viewer{Scope: "portal " + v.customer.ID(), CanWrite: v.customer.CanWrite, Token: token})

	var show ui.Show
	if page := pages[v.Page]; page != nil {
		show = func(ctx context.Context) error { return page(ctx, v) }
	}
	var act ui.Action
	if do := actions[v.Page][v.Action]; do != nil {
		act = func(ctx context.Context, use forms.Use) (ui.Outcome, error) {
			return do(ctx, &visit{Visit: v.Visit, customer: v.customer.Once(use.Key), h: h, again: use.Again})
		}
	}
	v.Serve(show, act)
}
