package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

// TestRequest describes a test event.
type TestRequest struct {
	EndpointID string
	// Type defaults to "webhook.test", which every catalogue allows.
	Type string
	// Data defaults to the type's [EventType.Example], or else to {"test":true}.
	Data any
}

// SendTest sends one request to an endpoint now, and returns the receiver's
// answer: a failure is in the Attempt, not the error. Nothing is stored or
// counted, but a success ends the pause before a failing endpoint's next probe.
//
// The request has the header "webhook-test: true". It ignores the endpoint's pause,
// disabling, cap, rate and subscription. SendTest gives [ErrDisabled] for a suspended
// tenant. Acting for a customer, it gives [ErrBlocked] for a blocked endpoint. A pull
// endpoint cannot be tested.
func (t *Tenant) SendTest(ctx context.Context, r TestRequest) (Attempt, error) {
	r.Type = cmp.Or(strings.TrimSpace(r.Type), match.TestType)
	if r.Data == nil {
		r.Data = t.d.catalog.example(r.Type)
	}
	event, _, err := t.d.prepare(&Event{Tenant: t.id, Type: r.Type, Data: r.Data})
	if err != nil {
		return Attempt{}, err
	}
	o, e, err := t.unqueued(ctx, r.EndpointID, &event)
	if err != nil {
		return Attempt{}, err
	}
	o.test = true
	attempt, err := t.d.sender.sendNow(ctx, o)
	if err == nil && attempt.Error == "" && !record.PaceOf(e).ProbeAt.IsZero() {
		t.probeNow(ctx, e.ID)
	}
	return attempt, err
}

// probeNow ends the pause before the next probe. If that fails, the pause runs its
// course, which is no reason to keep a test's answer from the caller.
func (t *Tenant) probeNow(ctx context.Context, id string) {
	_, err := t.d.endpoints.Edit(ctx, []store.Key{t.key(id)}, func(e *record.Edit) error {
		e.ChangePace(func(p *record.Pace) { p.ProbeAt = time.Time{} })
		return nil
	})
	if err != nil {
		t.d.cfg.Logger.WarnContext(ctx, "outhook: ending the pause between probes failed", "tenant", t.id, "endpoint", id, "error", err)
	}
}

// unqueued returns an attempt to send event to an endpoint without storing either.
func (t *Tenant) unqueued(ctx context.Context, endpointID string, event *store.Event) (*outgoing, *store.Endpoint, error) {
	e, settings, err := t.endpointAndSettings(ctx, endpointID)
	if err != nil {
		return nil, nil, err
	}
	r := t.d.endpoints.Read(e)
	switch {
	case settings.Suspended:
		return nil, nil, accepting(e, settings)
	case t.isCustomer() && e.DisabledCause == store.CauseBlocked:
		return nil, nil, errBlocked(e)
	case r.Err != nil:
		return nil, nil, fmt.Errorf("endpoint %q: %w", e.ID, r.Err)
	case r.Setup.Pull:
		return nil, nil, refuse("EndpointID", inputcode.PullEndpoint, "is a pull endpoint, which has no URL to send to")
	}
	// A missing contract fails the attempt. Without the plan, the contract's rules judge it.
	c, _ := t.d.contracts.get(r.Setup.Contract)
	rules := cmp.Or(c.rules[record.TenantOf(settings).Plan], c.rules[""])
	event.CreatedAt = event.OccurredAt
	return &outgoing{
		endpoint: r, event: event, endpointID: e.ID, deliveryID: c.NewDeliveryID(), state: r.NewDelivery(),
		number: 1, dueAt: event.CreatedAt, storeNow: time.Now(), retry: &rules.Retry, timeout: c.Timeout,
	}, e, nil
}

// sendNow makes an attempt for a caller who waits for it.
func (s *sender) sendNow(ctx context.Context, o *outgoing) (Attempt, error) {
	r := s.send(ctx, o)
	if r.Outcome == queue.Interrupted {
		return Attempt{}, ctx.Err()
	}
	return o.attempt(&r), nil
}

const verificationType = "webhook.verification"

var errMovedDuringCheck = errors.New("the endpoint's URL changed during the check, so check it again")

// VerifyEndpoint sends an endpoint a challenge now, and returns the receiver's
// answer. If the endpoint passes, Attempt.Error is empty, the endpoint is no
// longer Unverified, and its queued events go. A wrong answer is in
// Attempt.Error, not the error, and changes nothing.
//
// Like [Tenant.SendTest], it stores no attempt, works on a paused or disabled
// endpoint, and can give [ErrDisabled] or [ErrBlocked].
func (t *Tenant) VerifyEndpoint(ctx context.Context, id string) (Attempt, error) {
	o, _, err := t.unqueued(ctx, id, &store.Event{
		Tenant: t.id, ID: t.d.cfg.NewID("evt_"), Type: verificationType, Payload: []byte("{}"), OccurredAt: time.Now().UTC().Truncate(time.Microsecond),
	})
	if err != nil {
		return Attempt{}, err
	}
	c, _ := t.d.contracts.get(o.endpoint.Setup.Contract)
	o.challenge = &signing.Challenge{
		Text: signing.NewChallengeText(), Secrets: c.liveSecrets(o.endpoint, o.storeNow),
		SigningID: o.endpoint.SigningID, PublicKeys: c.publicKeys,
	}
	if len(o.challenge.Secrets)+len(o.challenge.PublicKeys) == 0 {
		return Attempt{}, refuse("Secret", inputcode.Empty, "the endpoint needs one to answer a challenge with")
	}
	attempt, err := t.d.sender.sendNow(ctx, o)
	if err != nil || attempt.Error != "" {
		return attempt, err
	}
	if err = t.recordPass(ctx, o); errors.Is(err, errMovedDuringCheck) {
		attempt.Error, attempt.Cause = errMovedDuringCheck.Error(), store.CauseChallenge
		return attempt, nil
	}
	return attempt, err
}

// recordPass marks the endpoint as verified, if it is still the one that was challenged.
func (t *Tenant) recordPass(ctx context.Context, challenged *outgoing) error {
	_, err := t.edit(ctx, challenged.endpointID, endpointEdit{kind: ChangeVerified, apply: func(e *record.Edit) error {
		if e.Record.SigningID != challenged.endpoint.SigningID || e.Record.Credentials.URL != challenged.endpoint.Credentials.URL {
			return errMovedDuringCheck
		}
		e.Record.Setup.Unverified, e.Record.Setup.Verified = false, true
		return nil
	}})
	return err
}

// checkAnswer judges a successful answer to a challenge, which may be nil.
func checkAnswer(challenge *signing.Challenge, resp *Response) error {
	if challenge == nil {
		return nil
	}
	switch answer := resp.Header.Get(signing.ChallengeResponseHeader); {
	case resp.Status/100 != 2:
		return errors.New("the receiver did not answer the challenge with a 2xx status")
	case answer == "":
		return errors.New("the receiver's answer has no webhook-challenge-response header")
	case !challenge.Accepts(answer):
		return errors.New("the receiver's webhook-challenge-response is wrong for each of the endpoint's keys")
	}
	return nil
}

// A destinationChange is an update as the rules of verification see it.
type destinationChange struct {
	// newURL is true for a new endpoint too.
	newURL, namesContract, byCustomer bool
	// These say whether the contract required verification before, and does now.
	wasRequired, isRequired bool
}

// applyTo decides whether the endpoint must answer a challenge before it
// receives more. Only a pass, or the application, ends that.
func (c destinationChange) applyTo(setup *record.Setup) {
	setup.Verified = setup.Verified && !c.newURL
	switch {
	case c.newURL && (c.isRequired || c.byCustomer && c.wasRequired):
		setup.Unverified = true
	case c.byCustomer && c.isRequired && !c.wasRequired:
		setup.Unverified = !setup.Verified
	case !c.byCustomer && c.namesContract && !c.isRequired:
		setup.Unverified = false
	}
}
