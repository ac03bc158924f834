// Package ui has what the portal and the console share: the layout and its
// style, tables, charts, paging, and the way in which forms are handled.
//
// A handler makes one [Site], and for each request a [Visit]:
//
//	v := site.Visit(w, r)
//	if the request may not come in { v.Fail(err); return }
//	v.Admit(ui.Viewer{...})
//	v.Serve(show, act) // the functions for v.Page and v.Action
//
// The pages have no script and set no cookie. They keep their place in the
// query, so they work at any path: "page" names a page, "id" what it shows, and
// "do" the action of a POST.
//
// # Forms
//
// A form is `<form method="post" action="{{link "page" "id" .ID "do" "pause"}}">{{once}}`.
// A double click runs its [Action] once, at whichever nodes it arrives. Each
// request is redirected to a page that shows the [Outcome], one time. A refusal
// takes the same way, so a browser never has a POST to ask about sending again.
//
// # Templates
//
// Each file of [Config.Templates] is a page, and defines "main". Its dot has the
// fields of [Frame]. Files whose names start with "_" hold parts for all pages.
// The functions are listed in funcs.go, and the shared parts are in assets.
package ui

import (
	"cmp"
	"context"
	"fmt"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery/internal/forms"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
)

// Config describes a site.
type Config struct {
	// Name, HomeURL and Color are the application's.
	Name, HomeURL, Color string
	// Tabs are the links in the header. The first is the default page.
	Tabs []Tab
	// Templates has the pages as *.html, and Funcs are the site's own functions.
	Templates fs.FS
	Funcs     template.FuncMap
	// Style is CSS to add to the shared style.
	Style string
	// FrameOrigins may show the site in a frame, as its own origin may.
	FrameOrigins []string
	// Place, if set, is a parameter that says where an id is to be looked up, such
	// as "tenant". [Visit.Link] and the function "carry" pass it on.
	Place string

	Languages *locale.Languages
	Store     forms.Store
	Logger    *slog.Logger
}

// A Tab leads to a page, and is marked there and on the pages under it.
type Tab struct {
	Page  string
	Label locale.Message
	Under []string
}

// A Site renders pages. It is safe for concurrent use.
type Site struct {
	cfg   Config
	theme theme
	pages map[string]*page
}

// NewSite checks cfg and parses its templates.
func NewSite(cfg Config) (*Site, error) {
	cfg.Name, cfg.HomeURL, cfg.Logger = strings.TrimSpace(cfg.Name), strings.TrimSpace(cfg.HomeURL), cmp.Or(cfg.Logger, slog.Default())
	origins, err := cleanFrameOrigins(cfg.FrameOrigins)
	if err != nil {
		return nil, err
	}
	s := &Site{cfg: cfg}
	if s.theme, err = newTheme(cfg.Color, cfg.Style, origins); err != nil {
		return nil, err
	}
	if s.pages, err = parsePages(cfg.Templates, cfg.Funcs); err != nil {
		return nil, fmt.Errorf("parsing the pages: %w", err)
	}
	return s, nil
}

// Viewer is who a request comes from.
type Viewer struct {
	// Scope names those who may see each other's outcomes, such as a tenant.
	Scope    string
	CanWrite bool
	// Token, if set, is carried on by every link and form.
	Token string
}

// A Visit is one request to a site.
type Visit struct {
	W http.ResponseWriter
	R *http.Request
	// Page, ID and Action are from the query.
	Page, ID, Action string
	Locale           locale.Locale
	// Outcome is that of the form that led to this page, and is otherwise zero.
	// A page may set its Refusal, to show one beside its content.
	Outcome Outcome

	site   *Site
	viewer *Viewer
}

// Visit starts to answer a request, in the site's default language.
func (s *Site) Visit(w http.ResponseWriter, r *http.Request) *Visit {
	web.SetHeaders(w.Header(), s.theme.policy)
	v := &Visit{W: w, R: r, site: s, Locale: s.cfg.Languages.For("", "")}
	v.Page, v.ID, v.Action = cmp.Or(v.Param("page"), s.cfg.Tabs[0].Page), v.Param("id"), v.Param("do")
	return v
}

// Admit records who the visitor is.
func (v *Visit) Admit(viewer Viewer) { v.viewer = &viewer }

// Param returns a parameter of the query, without space around it.
func (v *Visit) Param(name string) string { return strings.TrimSpace(v.R.URL.Query().Get(name)) }

// A Show writes a page, usually with [Render]. If it fails, it has written nothing.
type Show func(context.Context) error

// ErrNoPage refuses a page or an action that does not exist.
var ErrNoPage = web.Refuse(http.StatusNotFound, "no_page")

// Serve answers an admitted request: a GET with show, and a POST with act.
// Either is nil if the site has no such page or action.
func (v *Visit) Serve(show Show, act Action) {
	var err error
	switch method := v.R.Method; {
	case show == nil:
		err = ErrNoPage
	case method == http.MethodGet || method == http.MethodHead:
		v.takeOutcome()
		err = show(v.R.Context())
	case method != http.MethodPost:
		v.W.Header().Set("Allow", "GET, HEAD, POST")
		err = web.Refuse(http.StatusMethodNotAllowed, "get_or_post")
	case !v.viewer.CanWrite:
		err = web.ErrReadOnly
	case act == nil:
		err = ErrNoPage
	default:
		err = v.submit(show, act)
	}
	if err != nil {
		v.Fail(err)
	}
}

// Explain turns an error into what the visitor is told, and logs one that is not theirs.
func (v *Visit) Explain(err error) *web.Refusal {
	return web.Explain(v.site.cfg.Logger, v.R, strings.TrimSpace(v.Page+" "+v.Action), err)
}

// Fail answers with the error page.
func (v *Visit) Fail(err error) {
	refusal := v.Explain(err)
	if refusal.Status == http.StatusUnauthorized && v.R.Method == http.MethodPost && v.R.PostFormValue(onceField) != "" {
		// The session ended while the form was open. Its page will say so too.
		v.redirect(with(v.queryWithout(formParams...), unsavedParam, "1"))
		return
	}
	v.Outcome = Outcome{Refusal: refusal, Warning: v.Outcome.Warning}
	title := locale.Say("title." + refusal.Code)
	if !v.Locale.Has(title) {
		title = locale.Say("title.refused")
	}
	if Render(v, "error", title, struct{}{}) != nil {
		http.Error(v.W, v.Locale.Text(refusal.Message), refusal.Status)
	}
}

// Link leads to a page, with those of the name and value pairs that have a
// value. It is only a query, so it holds at any path and on any host. It lacks
// the visitor's token, which [Visit.Redirect] and the function "href" add.
func Link(page string, pairs ...string) string { return with("?page="+url.QueryEscape(page), pairs...) }

// Link is the function [Link] for a page in the same [Config.Place] as this one.
func (v *Visit) Link(page string, pairs ...string) string {
	return with(Link(page, v.site.cfg.Place, v.Place()), pairs...)
}

// Place returns the value of [Config.Place], with any space around it.
func (v *Visit) Place() string {
	if v.site.cfg.Place == "" {
		return ""
	}
	return v.R.URL.Query().Get(v.site.cfg.Place)
}

func with(link string, pairs ...string) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			link += "&" + pairs[i] + "=" + url.QueryEscape(pairs[i+1])
		}
	}
	return link
}

// TokenParam is the parameter that carries [Viewer.Token].
const TokenParam = "token"

func (v *Visit) href(link string) string {
	if v.viewer == nil {
		return link
	}
	return with(link, TokenParam, v.viewer.Token)
}

// Here returns the [Link] to this page as it is filtered and paged, without the
// named parameters.
func (v *Visit) Here(without ...string) string {
	return v.queryWithout(slices.Concat(without, formParams, []string{TokenParam})...)
}

// formParams belong to one use of a form, and not to its page.
var formParams = []string{"do", onceField, ticketParam, unsavedParam}

func (v *Visit) queryWithout(names ...string) string {
	query := v.R.URL.Query()
	for name, values := range query {
		if strings.Join(values, "") == "" {
			query.Del(name)
		}
	}
	for _, name := range slices.Concat(names, []string{"page"}) {
		query.Del(name)
	}
	return strings.TrimSuffix(Link(v.Page)+"&"+query.Encode(), "&")
}

// Redirect answers with a [Link].
func (v *Visit) Redirect(link string) { v.redirect(v.href(link)) }

// redirect avoids http.Redirect, which would resolve the query against a path
// that may have lost its prefix.
func (v *Visit) redirect(query string) {
	v.W.Header().Set("Location", query)
	v.W.WriteHeader(http.StatusSeeOther)
}
