package console

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

// maxOriginReads bounds one search by origin. Each read covers 10,000 endpoints.
const maxOriginReads = 10

type searchView struct {
	Text string
	// IsTenant says that Text is the id of a tenant that is listed.
	IsTenant   bool
	Endpoints  []delivery.Endpoint
	Events     ui.EventTable
	Deliveries ui.DeliveryTable
	Pager      ui.Pager
}

// Empty reports that this page has no result.
func (s searchView) Empty() bool {
	return !s.IsTenant && len(s.Endpoints)+len(s.Events.Rows)+len(s.Deliveries.Rows) == 0
}

// showSearch tries the text as an id of each kind, since an id may look like anything.
// Its form then decides which list is paged: endpoints by origin, or events.
func showSearch(ctx context.Context, v *visit) error {
	view := searchView{Text: v.Param("find"), Events: ui.EventTable{Tenants: true}, Deliveries: ui.DeliveryTable{Targets: true}}
	if view.Text == "" {
		return ui.Render(v.Visit, "search", locale.Say("search.title"), view)
	}
	if v.After() == "" {
		if err := view.findIDs(ctx, v); err != nil {
			return err
		}
	}
	// "localhost:8080" could be a label or an origin, and any word could be a host.
	var errOrigin error
	labels, errLabels := web.SearchLabels(view.Text)
	isLabels := labels != nil || errLabels != nil
	if !isLabels && (view.Empty() || strings.Contains(view.Text, ".")) || hostAndPort.MatchString(view.Text) {
		errOrigin = view.findOrigin(ctx, v)
	}
	if labels != nil && len(view.Endpoints) == 0 {
		errLabels = view.findLabelled(ctx, v, labels)
	}
	if isInputError(errOrigin) && !strings.Contains(view.Text, "://") {
		errOrigin = nil // it was not meant as one
	}
	if err := cmp.Or(errLabels, errOrigin); err != nil && (view.Empty() || !isInputError(err)) {
		v.Outcome.Refusal = v.Explain(err)
	}
	return ui.Render(v.Visit, "search", locale.Say("search.title"), view)
}

var hostAndPort = regexp.MustCompile(`^[^\s:=]+:\d+(/.*)?$`)

func isInputError(err error) bool {
	return errors.As(err, new(*delivery.InputError)) || errors.As(err, new(*web.Refusal))
}

// findIDs finds the first page of each kind of record that has the text as its id or its idempotency key.
func (s *searchView) findIDs(ctx context.Context, v *visit) error {
	listed, errTenant := isTenant(ctx, v.d.Tenant(s.Text))
	keyed, errKeyed := v.d.FindEvents(ctx, delivery.EventQuery{IdempotencyKey: s.Text, Limit: ui.PageSize})
	endpoints, errEndpoints := v.d.FindEndpoints(ctx, delivery.EndpointQuery{ID: s.Text, Limit: ui.PageSize})
	events, errEvents := v.d.FindEvents(ctx, delivery.EventQuery{ID: s.Text, Limit: ui.PageSize})
	deliveries, errDeliveries := v.d.FindDeliveries(ctx, s.Text, delivery.PageQuery{Limit: ui.PageSize})
	s.IsTenant, s.Endpoints = listed, masked(endpoints.Items...)
	s.addEvents(events.Items)
	s.addEvents(keyed.Items)
	for _, d := range deliveries.Items {
		s.Deliveries.Rows = append(s.Deliveries.Rows, ui.DeliveryRow{Delivery: d, Target: tenantName(d.Tenant), Link: ui.Link("delivery", tenantParam, d.Tenant, "id", d.ID)})
	}
	// Text that cannot be an id is simply nobody's.
	if err := cmp.Or(errTenant, errKeyed, errEndpoints, errEvents, errDeliveries); !isInputError(err) {
		return err
	}
	return nil
}

func isTenant(ctx context.Context, t *delivery.Tenant) (bool, error) {
	endpoints, errEndpoints := t.Endpoints(ctx, delivery.PageQuery{Limit: 1})
	usage, errUsage := t.Usage(ctx, delivery.UsageQuery{Limit: 1})
	plan, errPlan := t.Plan(ctx)
	suspended, errSuspended := t.Suspended(ctx)
	return len(endpoints.Items)+len(usage.Items) > 0 || plan != "" || suspended, cmp.Or(errEndpoints, errUsage, errPlan, errSuspended)
}

// addEvents adds those that are not there yet.
func (s *searchView) addEvents(events []delivery.StoredEvent) {
	for _, e := range events {
		link := ui.Link("deliveries", tenantParam, e.Tenant, "find", e.ID)
		if !slices.ContainsFunc(s.Events.Rows, func(row ui.EventRow) bool { return row.Link == link }) {
			s.Events.Rows = append(s.Events.Rows, ui.EventRow{StoredEvent: e, Link: link})
		}
	}
}

func (s *searchView) findLabelled(ctx context.Context, v *visit, labels map[string]string) error {
	page, err := v.d.FindEvents(ctx, delivery.EventQuery{Labels: labels, After: v.After(), Limit: ui.PageSize})
	s.addEvents(page.Items)
	s.Pager = ui.PagerOf(v.Visit, page, false)
	return err
}

func (s *searchView) findOrigin(ctx context.Context, v *visit) (err error) {
	page, found := delivery.Page[delivery.Endpoint]{Next: v.After(), More: true}, 0
	for reads := 0; page.More && found < ui.PageSize && reads < maxOriginReads; reads++ {
		page, err = v.d.FindEndpoints(ctx, delivery.EndpointQuery{Origin: s.Text, After: page.Next, Limit: ui.PageSize - found})
		if err != nil {
			return err
		}
		s.Endpoints, found = append(s.Endpoints, masked(page.Items...)...), found+len(page.Items)
	}
	s.Pager = ui.PagerOf(v.Visit, page, false)
	return nil
}
