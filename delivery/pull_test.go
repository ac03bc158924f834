package delivery_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

func (r *rig) createPull() delivery.Endpoint {
	return must(r.acme.CreateEndpoint(r.ctx, delivery.EndpointSpec{ID: "main", Pull: true}))
}

// pull returns the ids of a page's events, and its Next.
func (r *rig) pull(ack string, limit int) (ids []string, next string) {
	result := must(r.acme.Pull(r.ctx, delivery.PullRequest{EndpointID: "main", Ack: ack, Limit: limit}))
	return each(result.Messages, func(m delivery.PulledMessage) string { return m.EventID }), result.Next
}

func TestAnAckFinishesExactlyTheMessagesOfItsPage(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.createPull()
		r.sendIDs("a", "b", "c")
		ids, next := r.pull("", 2)
		again, _ := r.pull("", 2)
		assert.Equal(t, [][]string{{"a", "b"}, {"a", "b"}}, [][]string{ids, again})

		ids, _ = r.pull(next, 0)
		assert.Equal(t, []string{"c"}, ids)
		require.NoError(t, r.acme.Replay(r.ctx, r.delivery("a").ID))
		ids, last := r.pull(next, 0)
		assert.Equal(t, []string{"a", "c"}, ids, "the repeat does not finish the replay")
		ids, _ = r.pull(last, 0)
		assert.Empty(t, ids)

		pass(time.Minute)
		assert.Empty(t, r.got())
		assert.Equal(t, delivery.Stats{Succeeded: 3}, r.stats())
		assert.Len(t, r.attempts("b"), 1)
		assert.Equal(t, r.began.UTC(), r.endpoint().PulledAt)
	})
}

func TestPulledMessagesAreSignedAndKeepTheirKeysOrder(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		e := r.createPull()
		r.send(delivery.Event{ID: "k1", OrderingKey: "k"})
		r.send(delivery.Event{ID: "k2", OrderingKey: "k"})
		r.send(delivery.Event{ID: "k3", OrderingKey: "k", SendAt: time.Now().Add(time.Hour)})
		r.send(delivery.Event{ID: "k4", OrderingKey: "k"})
		r.sendIDs("free")
		ids, next := r.pull("", 0)
		assert.Equal(t, []string{"k1", "k2", "free"}, ids)
		pass(time.Hour)
		ids, _ = r.pull(next, 0)
		assert.Equal(t, []string{"k3", "k4"}, ids)

		m := must(r.acme.Pull(r.ctx, delivery.PullRequest{EndpointID: "main"})).Messages[0]
		want := http.Header{}
		require.NoError(t, signing.Standard().Sign(r.ctx, want, signing.Message{ID: "k3", Timestamp: time.Now(), Body: m.Body}, []signing.Secret{e.Secret}))
		assert.Equal(t, want.Get("Webhook-Signature"), m.Header.Get("Webhook-Signature"))
	})
}

func TestAPageOfAPullIsBoundedInBytes(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.createPull()
		r.flood(4, delivery.Event{Body: make([]byte, 5<<20), ContentType: "application/octet-stream"})
		page := must(r.acme.Pull(r.ctx, delivery.PullRequest{EndpointID: "main"}))
		assert.Len(t, page.Messages, 2)
		assert.True(t, page.More)
	})
}

func TestAPullTokenOpensOnlyItsOwnEndpointAndASecondConsumerIsRefused(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		token, pushed := r.createPull().Secret.Reveal(), r.create(delivery.EndpointSpec{ID: "pushed"})
		wrong := r.acme.CheckPullToken(r.ctx, "main", pushed.Secret.Reveal())
		require.ErrorIs(t, wrong, delivery.ErrNotFound)
		assert.Equal(t, wrong, r.acme.CheckPullToken(r.ctx, "pushed", pushed.Secret.Reveal()))
		assert.Equal(t, wrong, r.Tenant("globex").CheckPullToken(r.ctx, "main", token))
		assert.Equal(t, wrong, r.acme.CheckPullToken(r.ctx, "main", ""))

		as := func(name string) error {
			return errorOf(r.acme.Pull(r.ctx, delivery.PullRequest{EndpointID: "main", Consumer: name}))
		}
		require.NoError(t, as("one"))
		require.ErrorIs(t, as("two"), delivery.ErrConflict)
		must(r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main"}))
		require.NoError(t, as("two"))
		require.NoError(t, r.acme.CheckPullToken(r.ctx, "main", token))
		pass(day)
		assert.Equal(t, wrong, r.acme.CheckPullToken(r.ctx, "main", token))

		_, next := r.pull("", 0)
		requireInvalid(t, errorOf(r.acme.Pull(r.ctx, delivery.PullRequest{EndpointID: "pushed", Ack: next})), "Ack", "not from this endpoint")
		requireInvalid(t, errorOf(r.acme.Pull(r.ctx, delivery.PullRequest{EndpointID: "pushed"})), "EndpointID", "not a pull endpoint")
		requireInvalid(t, errorOf(r.acme.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{URL: &pushed.URL})), "URL", "pull endpoint")
	})
}

func TestWaitingMessagesCostAnIdleNodeNothing(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.createPull()
		r.flood(1000, delivery.Event{})
		pass(time.Second)
		r.store.takeCalls()
		r.flood(1000, delivery.Event{})
		pass(time.Minute)
		assert.Zero(t, r.store.takeCalls()["Update"])
	})
}

func TestAnEnvelopeCanSkipADeliveryWhetherItIsSentOrPulled(t *testing.T) {
	picky := delivery.Envelope{Wrap: func(m delivery.Message) ([]byte, error) {
		if m.EventID == "skipped" {
			return nil, fmt.Errorf("no message for this type: %w", delivery.ErrSkip)
		}
		return m.Data, nil
	}}
	for _, spec := range []delivery.EndpointSpec{{ID: "main", URL: "https://acme.example"}, {ID: "main", Pull: true}} {
		running(t, delivery.Config{Contract: delivery.Contract{Envelope: picky}}, func(_ *testing.T, r *rig) {
			must(r.acme.CreateEndpoint(r.ctx, spec))
			r.send(delivery.Event{ID: "skipped", OrderingKey: "k"})
			r.send(delivery.Event{ID: "next", OrderingKey: "k"})
			if spec.Pull {
				_, next := r.pull("", 0)
				r.pull(next, 0)
			}
			pass(0)
			r.expect("skipped", delivery.StatusCancelled, 0, "no message for this type")
			r.expect("next", delivery.StatusSucceeded, 1, "")
		})
	}
}

func TestAMessageThatCannotBeSignedDiesAndHoldsUpNoPull(t *testing.T) {
	signer := signing.HMAC{Header: "X-Signature", Content: "{body.n}"}
	stopped(t, delivery.Config{Contract: delivery.Contract{Envelope: delivery.NoEnvelope(), Signers: []signing.Signer{signer}}}, func(t *testing.T, r *rig) {
		r.createPull()
		r.send(delivery.Event{ID: "lacking", Data: map[string]int{}})
		r.send(delivery.Event{ID: "whole", Data: map[string]int{"n": 1}})
		ids, _ := r.pull("", 0)
		assert.Equal(t, []string{"whole"}, ids)
		r.expect("lacking", delivery.StatusDead, 0, "missing body field")
	})
}

func TestEnablingAPullEndpointKeepsWhenItWasPulled(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.createPull()
		r.pull("", 0)
		assert.Equal(t, r.began.UTC(), r.update(delivery.EndpointUpdate{Active: new(true)}).PulledAt)
	})
}

func FuzzAnAckIsRefusedOrFinishesNothingThatWasNotPulled(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte{2, 1, 2, 3})
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01, 0, 0, 0})
	f.Fuzz(func(t *testing.T, body []byte) {
		r := newRig(t, delivery.Config{})
		r.createPull()
		r.sendIDs("e")
		result, err := r.acme.Pull(r.ctx, delivery.PullRequest{EndpointID: "main", Ack: withChecksum("pull\x00main\x00acme", string(body))})
		if err != nil {
			requireInvalid(t, err, "Ack", "not from this endpoint")
			return
		}
		assert.Len(t, result.Messages, 1)
	})
}
