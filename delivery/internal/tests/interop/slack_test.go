package interop

import (
	"encoding/json"
	"testing"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackevents"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

func slackGo(r request, secret signing.Secret) error {
	verifier, err := slack.NewSecretsVerifier(r.header, secret.Reveal())
	if err != nil {
		return err
	}
	if _, err := verifier.Write(r.body); err != nil {
		return err
	}
	return verifier.Ensure()
}

func TestSlackGoAcceptsAndParsesOurRequest(t *testing.T) {
	r := newRig(t, delivery.Contract{Envelope: delivery.NoEnvelope(), Signers: []signing.Signer{signing.Slack()}}, "")
	req := r.send(delivery.Event{
		Type: "app_mention", Data: json.RawMessage(`{"type":"event_callback", "event":{"type":"app_mention","text":"<ñ>&"}}`),
	})
	assertAccepts(t, slackGo, req, r.endpoint.Secret)

	event, err := slackevents.ParseEvent(req.body, slackevents.OptionNoVerifyToken())
	require.NoError(t, err)
	assert.Equal(t, &slackevents.AppMentionEvent{Type: "app_mention", Text: "<ñ>&"}, event.InnerEvent.Data)
}
