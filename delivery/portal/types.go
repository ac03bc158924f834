package portal

import (
	"context"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

// summary returns a description's first paragraph, which stands for it in a list.
func summary(description string) string {
	first, _, _ := strings.Cut(strings.ReplaceAll(strings.TrimSpace(description), "\r", ""), "\n\n")
	return first
}

func showTypes(_ context.Context, v *visit) error {
	if len(v.h.gate.Catalogue()) == 0 {
		return ui.ErrNoPage
	}
	return ui.Render(v.Visit, "types", locale.Say("types.title"), v.h.gate.Catalogue())
}

type typeView struct {
	Name, Description string
	Schema, Example   string
	Fields            []schemaField
	Directory         directory
}

func showType(ctx context.Context, v *visit) error {
	types := v.h.gate.Catalogue()
	i := slices.IndexFunc(types, func(t delivery.EventType) bool { return t.Name == v.ID })
	if i < 0 {
		return web.ErrNotFound
	}
	all, err := v.directory(ctx)
	if err != nil {
		return err
	}
	t := types[i]
	return ui.Render(v.Visit, "type", locale.Say("deliveries.type"), typeView{
		Name: t.Name, Description: t.Description, Schema: ui.Readable(t.Schema), Example: ui.Readable(t.Example),
		Fields: fieldsOf("", t.Schema), Directory: all,
	})
}

func sendExample(ctx context.Context, v *visit) (ui.Outcome, error) {
	return v.test(ctx, delivery.TestRequest{EndpointID: v.R.PostForm.Get("endpoint"), Type: v.ID})
}
