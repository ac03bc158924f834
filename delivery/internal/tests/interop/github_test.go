package interop

import (
	"encoding/json"
	"testing"

	"github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

func goGitHub(r request, secret signing.Secret) error {
	_, err := github.ValidatePayload(r.asHTTP(), []byte(secret.Reveal()))
	return err
}

func TestGoGitHubAcceptsAndParsesOurRequest(t *testing.T) {
	r := newRig(t, delivery.Contract{
		Envelope: delivery.NoEnvelope(),
		Headers:  func(req *delivery.Request) { req.Header.Set("X-GitHub-Event", req.Type) },
		Signers:  []signing.Signer{signing.GitHub()},
	}, "")
	req := r.send(delivery.Event{Type: "push", Data: json.RawMessage(`{"ref": "refs/heads/<ñ>&"}`)})
	assertAccepts(t, goGitHub, req, r.endpoint.Secret)

	event, err := github.ParseWebHook(github.WebHookType(req.asHTTP()), req.body)
	require.NoError(t, err)
	assert.Equal(t, &github.PushEvent{Ref: new("refs/heads/<ñ>&")}, event)
}
