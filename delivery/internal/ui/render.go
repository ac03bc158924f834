package ui

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
)

//go:embed assets/*.html
var assets embed.FS

// page is the layout, filled with one page.
type page struct {
	// model is never executed, so that it can be cloned.
	model *template.Template
	// idle has *binding values. A template's functions are fixed, but they need
	// the visit's language and token, so each visit borrows a clone.
	idle sync.Pool
}

// binding is a template whose functions answer for one visit at a time.
type binding struct {
	template *template.Template
	*Visit
}

func parsePages(own fs.FS, funcs template.FuncMap) (map[string]*page, error) {
	layout, err := template.New("layout.html").Funcs(new(binding).funcs()).Funcs(funcs).ParseFS(assets, "assets/layout.html", "assets/parts.html", "assets/charts.html")
	if err != nil {
		return nil, err
	}
	files, err := fs.Glob(own, "*.html")
	if err != nil {
		return nil, err
	}
	sources := map[string]fs.FS{"assets/error.html": assets}
	for _, file := range files {
		if !strings.HasPrefix(file, "_") {
			sources[file] = own
		} else if _, err := layout.ParseFS(own, file); err != nil {
			return nil, err
		}
	}
	pages := map[string]*page{}
	for file, source := range sources {
		model, err := layout.Clone()
		if err == nil {
			_, err = model.ParseFS(source, file)
		}
		if err != nil {
			return nil, err
		}
		pages[strings.TrimSuffix(strings.TrimPrefix(file, "assets/"), ".html")] = &page{model: model}
	}
	return pages, nil
}

func (p *page) borrow() (*binding, error) {
	if b, ok := p.idle.Get().(*binding); ok {
		return b, nil
	}
	clone, err := p.model.Clone()
	if err != nil {
		return nil, err
	}
	b := &binding{template: clone}
	clone.Funcs(b.funcs())
	return b, nil
}

// Frame is the dot of a page's template.
type Frame[V any] struct {
	Name, HomeURL      string
	Style              template.CSS
	Language           string
	Title, Page        string
	Tabs               []FrameTab
	SignedIn, CanWrite bool
	Notice, Warning    locale.Message
	Refusal            *web.Refusal
	// Unsaved says that a form was refused, and that what it held is gone.
	Unsaved bool
	// View is the page's own.
	View V
}

// FrameTab is a [Tab] as one page shows it.
type FrameTab struct {
	Tab
	Link    string
	Current bool
}

// Render writes the page that has this template, whole or not at all. Its status
// is that of the visit's refusal, if there is one.
func Render[V any](v *Visit, name string, title locale.Message, view V) error {
	cfg := &v.site.cfg
	f := Frame[V]{
		Name: cfg.Name, HomeURL: cfg.HomeURL, Style: v.site.theme.style, Language: v.Locale.Language(), Title: v.Locale.Text(title), Page: v.Page,
		SignedIn: v.viewer != nil, CanWrite: v.viewer != nil && v.viewer.CanWrite, View: view,
		Notice: v.Outcome.Notice, Warning: v.Outcome.Warning, Refusal: v.Outcome.Refusal, Unsaved: v.unsaved(),
	}
	for _, tab := range cfg.Tabs {
		f.Tabs = append(f.Tabs, FrameTab{tab, Link(tab.Page), tab.Page == v.Page || slices.Contains(tab.Under, v.Page)})
	}
	p := v.site.pages[name]
	if p == nil {
		return fmt.Errorf("there is no template %q", name)
	}
	b, err := p.borrow()
	if err != nil {
		return err
	}
	var html bytes.Buffer
	b.Visit = v
	err = b.template.Execute(&html, f)
	b.Visit = nil
	p.idle.Put(b)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if f.Refusal != nil {
		status = f.Refusal.Status
	}
	v.W.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.W.WriteHeader(status)
	_, _ = html.WriteTo(v.W) // fails only if the client has gone
	return nil
}
