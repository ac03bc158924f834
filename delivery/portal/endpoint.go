package portal

import (
	"context"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
)

// The panels that an endpoint's page shows once, after an action.
const (
	panelAdded    = "added"
	panelRotated  = "rotated"
	panelRevealed = "revealed"
	panelTest     = "test"
	panelVerify   = "verify"
)

var secretHeadings = map[string]locale.Message{
	panelAdded:    locale.Say("secret.added"),
	panelRotated:  locale.Say("secret.rotated"),
	panelRevealed: locale.Say("secret.title"),
}

type endpointView struct {
	ui.Activity
	Name string
	// Types can be sent as a test.
	Types           []delivery.EventType
	SingleSignature bool
	// KeysOnly says that it has public keys and no secret, so there is nothing to rotate.
	KeysOnly bool
	// Secrets and Test are the outcome of the action that led here.
	Secrets *secrets
	Test    *probe
}

// probe is the answer to a test or a challenge.
type probe struct {
	Heading locale.Message
	ui.Answer
}

type secrets struct {
	Heading          locale.Message
	Secret, Standard string
	// URL and Headers are set if they hold something that is otherwise masked.
	URL     string
	Headers map[string]string
}

func showEndpoint(ctx context.Context, v *visit) error {
	c := v.customer
	e, err := c.Endpoint(ctx, v.ID)
	if err != nil {
		return err
	}
	activity, err := v.Activity(ctx, c.Tenant, c.Masked(e))
	if err != nil {
		return err
	}
	view := endpointView{
		Activity: activity, Name: ui.Name(activity.Endpoint), Types: v.h.gate.Catalogue(),
		SingleSignature: c.SingleSignature(e), KeysOnly: e.Secret == "" && len(e.PublicKeys) > 0,
	}
	if heading, ok := secretHeadings[v.Outcome.Panel]; ok && !e.Unreadable {
		view.Secrets = secretsOf(heading, e, view.Endpoint)
	}
	if a := v.Outcome.Attempt; a != nil {
		result := ".succeeded"
		if a.Error != "" {
			result = ".failed"
		}
		view.Test = &probe{locale.Say(v.Outcome.Panel + result), v.Answer(*a, "")}
	}
	return ui.Render(v.Visit, "endpoint", locale.Say("endpoint.title"), view)
}

func secretsOf(heading locale.Message, e, masked delivery.Endpoint) *secrets {
	s := &secrets{Heading: heading, Secret: e.Secret.Reveal(), Headers: e.Headers}
	if standard := e.Secret.Standard(); standard != e.Secret {
		s.Standard = standard.Reveal()
	}
	if masked.URL != e.URL {
		s.URL = e.URL
	}
	return s
}

func endpointLink(id string) string { return ui.Link("endpoint", "id", id) }

func revealSecret(ctx context.Context, v *visit) (ui.Outcome, error) {
	_, err := v.customer.Readable(ctx, v.ID)
	return ui.Outcome{Panel: panelRevealed}, err
}

func rotateSecret(ctx context.Context, v *visit) (_ ui.Outcome, err error) {
	if v.R.PostForm.Has("at_once") {
		_, err = v.customer.ReplaceSecret(ctx, v.ID, "")
	} else {
		_, err = v.customer.RotateSecret(ctx, delivery.RotateRequest{EndpointID: v.ID})
	}
	return ui.Outcome{Panel: panelRotated}, err
}

func sendTest(ctx context.Context, v *visit) (ui.Outcome, error) {
	return v.test(ctx, delivery.TestRequest{EndpointID: v.ID, Type: v.R.PostForm.Get("type")})
}

// test shows its result on the endpoint's page.
func (v *visit) test(ctx context.Context, r delivery.TestRequest) (ui.Outcome, error) {
	attempt, err := v.customer.SendTest(ctx, r)
	return ui.Outcome{To: endpointLink(r.EndpointID), Panel: panelTest, Attempt: &attempt}, err
}

func verifyEndpoint(ctx context.Context, v *visit) (ui.Outcome, error) {
	attempt, err := v.customer.VerifyEndpoint(ctx, v.ID)
	return ui.Outcome{Panel: panelVerify, Attempt: &attempt}, err
}

func recoverDeliveries(ctx context.Context, v *visit) (ui.Outcome, error) {
	return v.Recover(ctx, v.customer.Tenant)
}

// change sets a state, which is harmless to repeat, so it drops the form's key. Back can
// restore a page whose form was used before, and its button must still do what it says.
func change(u delivery.EndpointUpdate, notice locale.Message) action {
	return func(ctx context.Context, v *visit) (ui.Outcome, error) {
		_, err := v.customer.Once("").UpdateEndpoint(ctx, v.ID, u)
		return ui.Outcome{Notice: notice}, err
	}
}

func deleteEndpoint(ctx context.Context, v *visit) (ui.Outcome, error) {
	return ui.Outcome{To: ui.Link("endpoints"), Notice: locale.Say("done.deleted")}, v.customer.DeleteEndpoint(ctx, v.ID)
}
