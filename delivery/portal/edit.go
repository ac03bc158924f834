package portal

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/forms"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
	"github.com/outhook/outhook/signing"
)

type formView struct {
	// ID is empty for a new endpoint.
	ID   string
	Form form
	// Pull says that the endpoint has no URL, and OffersPull that a new one need not.
	Pull, OffersPull bool
	Choices          []EventType
	Contracts        []web.Contract
	// Seen has, by the name of its hidden input, the [sighting] of each part.
	Seen map[string]string
}

func showNewForm(_ context.Context, v *visit) error {
	if !v.customer.CanWrite {
		return web.ErrReadOnly
	}
	return v.formPage(locale.Say("form.new"), delivery.Endpoint{Contract: v.customer.DefaultContract, Pull: v.addsPull()}, nil)
}

// addsPull reports whether the form for a new endpoint is that for a pull endpoint.
func (v *visit) addsPull() bool { return v.h.apiURL != "" && v.Param("kind") == "pull" }

func showEditForm(ctx context.Context, v *visit) error {
	if !v.customer.CanWrite {
		return web.ErrReadOnly
	}
	e, errEndpoint := v.customer.Readable(ctx, v.ID)
	key, errKey := forms.FingerprintKey(ctx, v.h.d.Store())
	if err := cmp.Or(errEndpoint, errKey); err != nil {
		return err
	}
	now, seen := v.snapshotOf(e, key), map[string]string{}
	for _, p := range parts {
		seen[p.seenInput()] = now.sighting(p).String()
		// Once the customer has been told of a newer value, saving replaces it.
		if r := v.Outcome.Refusal; r != nil && r.Code != errOutOfDate.Code && (r.Code != codeChanged || r.Field != p.field) {
			seen[p.seenInput()] = v.Outcome.Typed.Get(p.seenInput())
		}
	}
	return v.formPage(locale.Say("form.edit"), e, seen)
}

func (v *visit) formPage(title locale.Message, e delivery.Endpoint, seen map[string]string) error {
	view := formView{
		ID: e.ID, Form: formOf(v.customer.Masked(e)), Pull: e.Pull, OffersPull: e.ID == "" && v.h.apiURL != "",
		Choices: slices.Clone(v.h.choices), Contracts: v.h.gate.Contracts(), Seen: seen,
	}
	if v.Outcome.Typed != nil {
		view.Form = form(v.Outcome.Typed)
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
	e, err := v.customer.CreateEndpoint(ctx, web.NewEndpoint{EndpointUpdate: u, Pull: v.addsPull()})
	return ui.Outcome{To: endpointLink(e.ID), Panel: panelAdded}, err
}

// minTypedSecret is the least that Standard Webhooks recommends, in bytes. The
// API takes shorter secrets, so that existing ones can be imported.
const minTypedSecret = 24

func keyBytes(s signing.Secret) int {
	return base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(strings.TrimPrefix(s.Standard().Reveal(), "whsec_"), "=")))
}

func editEndpoint(ctx context.Context, v *visit) (ui.Outcome, error) {
	key, err := forms.FingerprintKey(ctx, v.h.d.Store())
	if err != nil {
		return ui.Outcome{}, err
	}
	var before delivery.Endpoint
	var m merged
	after, err := v.customer.EditEndpoint(ctx, v.ID, func(stored delivery.Endpoint) (_ delivery.EndpointUpdate, err error) {
		before = stored
		m, err = v.snapshotOf(stored, key).merge(form(v.R.PostForm), v.again)
		return m.update, err
	})
	outcome := ui.Outcome{To: endpointLink(v.ID), Notice: locale.Say("done.saved")}
	if m.keptNewer {
		outcome.Warning = locale.Say("done.kept_newer")
	}
	if before.Secret == "" && after.Secret != "" {
		outcome.Panel = panelSigned
	}
	return outcome, err
}
