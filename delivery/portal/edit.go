package portal

import (
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
	"github.com/outhook/outhook/signing"
)

type formView struct {
	// ID is empty for a new endpoint.
	ID        string
	Form      form
	Choices   []EventType
	Contracts []web.Contract
	// Seen has, by the name of its hidden input, the fingerprint of each part as
	// it was when the form was opened.
	Seen map[string]string
}

func showNewForm(_ context.Context, v *visit) error {
	return v.formPage(locale.Say("form.new"), delivery.Endpoint{Contract: v.customer.DefaultContract})
}

func showEditForm(ctx context.Context, v *visit) error {
	e, err := v.customer.Readable(ctx, v.ID)
	if err != nil {
		return err
	}
	return v.formPage(locale.Say("form.edit"), e)
}

func (v *visit) formPage(title locale.Message, e delivery.Endpoint) error {
	if !v.customer.CanWrite {
		return web.ErrReadOnly
	}
	stored := formOf(v.customer.Masked(e))
	view := formView{ID: e.ID, Form: stored, Choices: slices.Clone(v.h.choices), Contracts: v.h.gate.Contracts(), Seen: map[string]string{}}
	refusal := v.Outcome.Refusal
	if refusal != nil {
		view.Form = form(maps.Clone(v.Outcome.Typed))
	}
	for _, p := range parts {
		view.Seen[p.seenInput()] = p.fingerprint(stored)
		// Once the customer has been told of another's change, saving replaces it.
		if refusal != nil && (refusal.Code != codeChanged || refusal.Field != p.field) {
			view.Seen[p.seenInput()] = view.Form.Get(p.seenInput())
		}
	}
	// The endpoint's own patterns become choices, so that they are never parsed again.
	offered := map[string]bool{}
	for _, t := range view.Choices {
		offered[t.Name] = true
	}
	for _, name := range slices.Concat(e.EventTypes, view.Form["event_types"]) {
		if !offered[name] {
			offered[name], view.Choices = true, append(view.Choices, EventType{Name: name})
		}
	}
	return ui.Render(v.Visit, "form", title, view)
}

func createEndpoint(ctx context.Context, v *visit) (ui.Outcome, error) {
	typed := form(v.R.PostForm)
	var u delivery.EndpointUpdate
	for _, p := range parts {
		if err := p.read(typed, &u); err != nil {
			return ui.Outcome{}, err
		}
	}
	u.Secret = new(signing.Secret(strings.TrimSpace(typed.Get("secret"))))
	if *u.Secret != "" && keyBytes(*u.Secret) < minTypedSecret {
		return ui.Outcome{}, web.Invalid("secret", locale.SayCount("input.short_secret", minTypedSecret))
	}
	e, err := v.customer.CreateEndpoint(ctx, u)
	return ui.Outcome{To: endpointLink(e.ID), Panel: panelAdded}, err
}

// minTypedSecret is the least that Standard Webhooks recommends, in bytes. The
// API takes shorter secrets, so that existing ones can be imported.
const minTypedSecret = 24

func keyBytes(s signing.Secret) int {
	return base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(strings.TrimPrefix(s.Standard().Reveal(), "whsec_"), "=")))
}

const codeChanged = "changed"

// editEndpoint saves only the parts that the customer changed, so that what
// others have changed since the form was opened stays.
func editEndpoint(ctx context.Context, v *visit) (ui.Outcome, error) {
	typed := form(v.R.PostForm)
	_, err := v.customer.EditEndpoint(ctx, v.ID, func(e delivery.Endpoint) (u delivery.EndpointUpdate, err error) {
		stored := formOf(v.customer.Masked(e))
		for _, p := range parts {
			seen, mine, theirs := typed.Get(p.seenInput()), p.fingerprint(typed), p.fingerprint(stored)
			switch {
			case mine == seen:
			case seen != "" && theirs != seen && theirs != mine:
				return u, &web.Refusal{Status: http.StatusConflict, Code: codeChanged, Field: p.field, Message: locale.Say("input.changed", "value", p.summary(stored))}
			default:
				if err := p.read(typed, &u); err != nil {
					return u, err
				}
			}
		}
		return u, nil
	})
	return ui.Outcome{To: endpointLink(v.ID), Notice: locale.Say("done.saved")}, err
}
