package portal

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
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
	// Describes names the offered formats that send the data as the schema describes it.
	Describes string
	// Others are the customer's formats that do not.
	Others []format
}

// A format is how an event type's example reaches some of the customer's endpoints.
type format struct {
	// Name is empty for a contract that is not offered.
	Name, Endpoints, Body string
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
	view := typeView{
		Name: t.Name, Description: t.Description, Schema: ui.Readable(t.Schema), Example: ui.Readable(t.Example),
		Fields: fieldsOf("", t.Schema), Directory: all,
	}
	if len(t.Example) > 0 {
		view.Describes, view.Others = v.describedFormats(t), v.otherFormats(t, all)
	}
	return ui.Render(v.Visit, "type", locale.Say("deliveries.type"), view)
}

func (v *visit) describedFormats(t delivery.EventType) string {
	var names []string
	for _, c := range v.h.gate.Contracts() {
		if _, asIs := v.exampleBody(c.Name, t); asIs {
			names = append(names, c.Name)
		}
	}
	return strings.Join(names, ", ")
}

// otherFormats covers the contracts of the customer's endpoints, or without any, the one that they would get.
func (v *visit) otherFormats(t delivery.EventType, all directory) (others []format) {
	users := map[string][]string{}
	for id, contract := range all.contracts {
		users[contract] = append(users[contract], all.Name(id))
	}
	if len(users) == 0 {
		users[v.customer.DefaultContract] = nil
	}
	for _, contract := range slices.Sorted(maps.Keys(users)) {
		if body, asIs := v.exampleBody(contract, t); !asIs {
			slices.Sort(users[contract])
			name := v.customer.Masked(delivery.Endpoint{Contract: contract}).Contract
			others = append(others, format{Name: name, Endpoints: strings.Join(users[contract], ", "), Body: v.Body(body, "").Text})
		}
	}
	return others
}

// exampleBody returns what a contract makes of a type's example, which is nothing if its envelope
// refuses that, and whether the example is in there as it is.
func (v *visit) exampleBody(contract string, t delivery.EventType) (body []byte, asIs bool) {
	body, _, err := v.h.d.ExampleBody(contract, t.Name)
	return body, err == nil && holdsJSON(body, t.Example)
}

// holdsJSON reports whether a document, or anything nested in it, has the same value as part.
func holdsJSON(document, part []byte) bool {
	var whole, wanted any
	if json.Unmarshal(document, &whole) != nil || json.Unmarshal(part, &wanted) != nil {
		return false
	}
	for todo := []any{whole}; len(todo) > 0; todo = todo[1:] {
		if reflect.DeepEqual(todo[0], wanted) {
			return true
		}
		switch value := todo[0].(type) {
		case map[string]any:
			todo = slices.AppendSeq(todo, maps.Values(value))
		case []any:
			todo = append(todo, value...)
		}
	}
	return false
}

func sendExample(ctx context.Context, v *visit) (ui.Outcome, error) {
	return v.test(ctx, delivery.TestRequest{EndpointID: v.R.PostForm.Get("endpoint"), Type: v.ID})
}
