package portal

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
)

const (
	stripAttempts = 24
	// maxNamed is how many endpoints get a name, and a place in a menu.
	maxNamed = 1000
)

// directory has the tenant's endpoints, masked, and names that tell them apart.
type directory struct {
	Endpoints []delivery.Endpoint
	// names and contracts are by id. The contracts are not masked.
	names, contracts map[string]string
}

func (v *visit) directory(ctx context.Context) (directory, error) {
	page, err := v.customer.Endpoints(ctx, delivery.PageQuery{Limit: maxNamed})
	d := directory{contracts: map[string]string{}}
	for _, e := range page.Items {
		d.Endpoints = append(d.Endpoints, v.customer.Masked(e))
		d.contracts[e.ID] = e.Contract
	}
	d.names = ui.Names(d.Endpoints)
	return d, err
}

// Name calls an endpoint by its id if it is deleted, or beyond the directory.
func (d directory) Name(id string) string { return cmp.Or(d.names[id], id) }

// WithURLs leaves out pull endpoints.
func (d directory) WithURLs() []delivery.Endpoint {
	return slices.DeleteFunc(slices.Clone(d.Endpoints), func(e delivery.Endpoint) bool { return e.Pull })
}

// find returns the endpoints that have text as their id or their host, or whose URL starts with it.
func (d directory) find(text string) (found []delivery.Endpoint) {
	want := address(text)
	for _, e := range d.Endpoints {
		rest, starts := strings.CutPrefix(address(e.URL), want)
		if e.ID == text || starts && want != "" && (rest == "" || strings.ContainsAny(rest[:1], ":/?")) {
			found = append(found, e)
		}
	}
	return found
}

var schemeAndUser = regexp.MustCompile(`^[a-z]+://([^/?]*@)?`)

// address is a URL from its host on.
func address(url string) string {
	return strings.TrimSuffix(schemeAndUser.ReplaceAllString(strings.ToLower(url), ""), "/")
}

func (d directory) nameOf(masked delivery.Endpoint) string {
	return cmp.Or(d.names[masked.ID], ui.Name(masked))
}

type endpointsView struct {
	Suspended bool
	Stats     delivery.Stats
	Rows      []endpointRow
	Pager     ui.Pager
}

type endpointRow struct {
	Endpoint delivery.Endpoint
	Name     string
	// Attempts are the latest, oldest first, and Failed counts among them.
	Attempts []delivery.Attempt
	Failed   int
}

func showEndpoints(ctx context.Context, v *visit) error {
	page, errPage := v.customer.Endpoints(ctx, delivery.PageQuery{After: v.After(), Limit: ui.PageSize})
	all, errAll := v.directory(ctx)
	stats, errStats := v.customer.Stats(ctx)
	suspended, errSuspended := v.customer.Suspended(ctx)
	if err := cmp.Or(errPage, errAll, errStats, errSuspended); err != nil {
		return err
	}
	view := endpointsView{Suspended: suspended, Stats: stats, Pager: ui.PagerOf(v.Visit, page, false)}
	for _, e := range page.Items {
		attempts, err := v.customer.Attempts(ctx, delivery.AttemptQuery{EndpointID: e.ID, Limit: stripAttempts})
		if err != nil {
			return err
		}
		e = v.customer.Masked(e)
		row := endpointRow{Endpoint: e, Name: all.nameOf(e), Attempts: attempts.Items}
		slices.Reverse(row.Attempts)
		for _, a := range row.Attempts {
			if a.Error != "" {
				row.Failed++
			}
		}
		view.Rows = append(view.Rows, row)
	}
	return ui.Render(v.Visit, "endpoints", locale.Say("endpoints.title"), view)
}
