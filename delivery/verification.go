package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

const verificationType = "webhook.verification"

var errMovedDuringCheck = errors.New("the endpoint's URL changed during the check, so check it again")

// VerifyEndpoint sends an endpoint a challenge now, and returns the receiver's
// answer. If the endpoint passes, Attempt.Error is empty, the endpoint is no
// longer Unverified, and its queued events go. A wrong answer is in
// Attempt.Error, not the error, and changes nothing.
//
// Like [Tenant.SendTest], it stores no attempt, works on a paused or disabled
// endpoint, and gives [ErrDisabled] for a suspended tenant and a customer
// [ErrBlocked] for a blocked endpoint.
func (t *Tenant) VerifyEndpoint(ctx context.Context, id string) (Attempt, error) {
	event := store.Event{
		Tenant: t.id, ID: t.d.cfg.NewID("evt_"), Type: verificationType, Payload: []byte("{}"), OccurredAt: time.Now().UTC().Truncate(time.Microsecond),
	}
	job, c, err := t.unqueuedJob(ctx, id, &event)
	if err != nil {
		return Attempt{}, err
	}
	s := t.d.newSending(job, c.Timeout)
	s.challenge = &signing.Challenge{
		Text: signing.NewChallengeText(), Secrets: c.liveSecrets(job.Endpoint, job.ClaimedAt),
		SigningID: job.Endpoint.SigningID, PublicKeys: c.publicKeys,
	}
	if len(s.challenge.Secrets)+len(s.challenge.PublicKeys) == 0 {
		return Attempt{}, refuse("Secret", inputcode.Empty, "the endpoint needs one to answer a challenge with")
	}
	result := s.run(ctx)
	if result.Blame == queue.Interrupted {
		return Attempt{}, ctx.Err()
	}
	attempt := attemptFor(job, &result)
	if attempt.Error != "" {
		return attempt, nil
	}
	if err = t.recordPass(ctx, job); errors.Is(err, errMovedDuringCheck) {
		attempt.Error, err = errMovedDuringCheck.Error(), nil
	}
	return attempt, err
}

// recordPass marks the endpoint as verified, if it is still the one that was challenged.
func (t *Tenant) recordPass(ctx context.Context, challenged *engine.Job) error {
	_, err := t.edit(ctx, challenged.EndpointID, false, func(e *endpoint.Edit) error {
		if e.Record.SigningID != challenged.Endpoint.SigningID || e.Record.Credentials.URL != challenged.Endpoint.Credentials.URL {
			return errMovedDuringCheck
		}
		e.Record.State.Unverified, e.Record.State.Verified = false, true
		return nil
	})
	return err
}

// checkAnswer is the last stage of a challenge whose status was a success.
func (s *sending) checkAnswer(context.Context) error {
	if s.challenge == nil || s.result.Error != "" {
		return nil
	}
	switch answer := s.resp.Header.Get(signing.ChallengeResponseHeader); {
	case s.resp.Status/100 != 2:
		return errors.New("the receiver did not answer the challenge with a 2xx status")
	case answer == "":
		return errors.New("the receiver's answer has no webhook-challenge-response header")
	case !s.challenge.Accepts(answer):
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
func (c destinationChange) applyTo(state *extra.Endpoint) {
	state.Verified = state.Verified && !c.newURL
	switch {
	case c.newURL && (c.isRequired || c.byCustomer && c.wasRequired):
		state.Unverified = true
	case c.byCustomer && c.isRequired && !c.wasRequired:
		state.Unverified = !state.Verified
	case !c.byCustomer && c.namesContract && !c.isRequired:
		state.Unverified = false
	}
}
