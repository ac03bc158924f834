package portal

import (
	"context"
	"net/url"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
)

// The panels that an endpoint's page shows once, after an action.
const (
	panelAdded    = "added"
	panelRotated  = "rotated"
	panelSigned   = "signed"
	panelRevealed = "revealed"
	panelTest     = "test"
	panelVerify   = "verify"
)

var secretHeadings = map[string]locale.Message{
	panelAdded:    locale.Say("secret.added"),
	panelRotated:  locale.Say("secret.rotated"),
	panelSigned:   locale.Say("secret.signed"),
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
	// PullURL is where a pull endpoint's events are fetched, if that is known.
	PullURL string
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
	// Pull says that the secret is also a bearer token.
	Pull bool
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
	if e.Pull && v.h.apiURL != "" {
		view.PullURL = v.h.apiURL + "/v1/app/" + url.PathEscape(e.Tenant) + "/poller/" + url.PathEscape(e.ID) + "/consumer/default"
	}
	if !e.Unreadable {
		view.Secrets = secretsOf(v.Outcome, e, view.Endpoint)
	}
	if a := v.Outcome.Attempt; a != nil {
		view.Test = &probe{probeHeading(v.Outcome), v.Answer(*a, "")}
	}
	return ui.Render(v.Visit, "endpoint", locale.Say("endpoint.title"), view)
}

func probeHeading(o ui.Outcome) locale.Message {
	switch {
	case o.Old:
		return locale.Say("test.earlier")
	case o.Attempt.Error != "":
		return locale.Say(o.Panel + ".failed")
	}
	return locale.Say(o.Panel + ".succeeded")
}

// secretsOf returns what an outcome shows of e, or nil. The action that made a new secret
// is on record and shows only that. A reveal, which has its own record, shows the rest too.
func secretsOf(o ui.Outcome, e, masked delivery.Endpoint) *secrets {
	heading, shows := secretHeadings[o.Panel]
	if !shows {
		return nil
	}
	s := &secrets{Heading: heading, Secret: e.Secret.Reveal(), Pull: e.Pull}
	if o.Old {
		s.Heading = secretHeadings[panelRevealed]
	}
	if standard := e.Secret.Standard(); standard != e.Secret {
		s.Standard = standard.Reveal()
	}
	if o.Panel != panelRevealed {
		return s
	}
	s.Headers = e.Headers
	if masked.URL != e.URL {
		s.URL = e.URL
	}
	return s
}

func endpointLink(id string) string { return ui.Link("endpoint", "id", id) }

func revealSecret(ctx context.Context, v *visit) (ui.Outcome, error) {
	_, err := v.customer.RevealEndpoint(ctx, v.ID)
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

func change(u delivery.EndpointUpdate, notice locale.Message) action {
	return func(ctx context.Context, v *visit) (ui.Outcome, error) {
		_, err := v.customer.UpdateEndpoint(ctx, v.ID, u)
		return ui.Outcome{Notice: notice}, err
	}
}

func deleteEndpoint(ctx context.Context, v *visit) (ui.Outcome, error) {
	return ui.Outcome{To: ui.Link("endpoints"), Notice: locale.Say("done.deleted")}, v.customer.DeleteEndpoint(ctx, v.ID)
}
