//go:build unix

package main

import (
	"crypto/ed25519"
	"encoding/json"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// listen starts the command, and returns what it printed first and a way to read on. An
// interrupt must end it with status 0.
func (term terminal) listen(args ...string) (ready listeningResult, next func() arrival) {
	t, cmd := term.t, term.command(append([]string{"listen", "--json", "--addr=127.0.0.1:0"}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	lines := json.NewDecoder(must(cmd.StdoutPipe()))
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // which reports that the test's context has ended
		assert.Zero(t, cmd.ProcessState.ExitCode())
	})
	require.NoError(t, lines.Decode(&ready))
	return ready, func() (a arrival) {
		require.NoError(t, lines.Decode(&a))
		return a
	}
}

func newSender(c delivery.Contract) *delivery.Tenant {
	return must(delivery.New(memory.New(), deliverytest.AllowLoopback(delivery.Config{Contract: c, Logger: slog.New(slog.DiscardHandler)}))).Tenant("acme")
}

func TestListenVerifiesAndPrintsWhatArrives(t *testing.T) {
	ready, next := newTerminal(t).listen()
	acme := newSender(delivery.Contract{RequireVerification: true})
	right := must(acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: ready.URL + "/hooks?key=k", Secret: signing.Secret(ready.Secret)}))
	wrong := must(acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: ready.URL}))

	assert.Empty(t, must(acme.VerifyEndpoint(t.Context(), right.ID)).Error)
	assert.Equal(t, "challenge answered", next().Outcome)

	assert.Equal(t, 204, must(acme.SendTest(t.Context(), delivery.TestRequest{EndpointID: right.ID, Data: 42})).Status)
	got := next()
	assert.Equal(t, []string{"verified", "/hooks"}, []string{got.Outcome, got.Path})
	assert.Regexp(t, `^\{"id":"`+got.ID+`".*"data":42}$`, got.Body.Text)

	assert.Equal(t, 401, must(acme.SendTest(t.Context(), delivery.TestRequest{EndpointID: wrong.ID})).Status)
	got = next()
	assert.Equal(t, []string{"refused", signing.ErrMismatch.Error()}, []string{got.Outcome, got.Error})
}

func TestListenTakesOtherSchemesAndStatuses(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	acme := newSender(delivery.Contract{Signers: []signing.Signer{signing.Stripe(), must(signing.NewAsymmetricSigner(private))}})
	e := must(acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "http://127.0.0.1/replaced-below"}))

	term := newTerminal(t, secretVariable+"="+e.Secret.Reveal()+"\r\n")
	for _, args := range [][]string{{"--scheme=Stripe"}, {"--public-key", signing.FormatEd25519PublicKey(public), "--signing-id", e.SigningID}} {
		ready, next := term.listen(append(args, "--status=503")...)
		assert.Empty(t, ready.Secret)
		must(acme.UpdateEndpoint(t.Context(), e.ID, delivery.EndpointUpdate{URL: &ready.URL}))
		assert.Equal(t, 503, must(acme.SendTest(t.Context(), delivery.TestRequest{EndpointID: e.ID})).Status)
		assert.Equal(t, "verified", next().Outcome)
	}
	assert.NotContains(t, term.fails(1, "listen", "--addr=127.0.0.1:0", "--secret=whsec_!!hunter2"), "hunter2")
}
