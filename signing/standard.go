package signing

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// headerNames are the three headers of Standard Webhooks, in the canonical form
// that keys an http.Header.
type headerNames struct{ id, timestamp, signature string }

var (
	standardNames = headerNames{"Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"}
	svixNames     = headerNames{"Svix-Id", "Svix-Timestamp", "Svix-Signature"}
)

func (n headerNames) list() []string { return []string{n.id, n.timestamp, n.signature} }

const hmacVersion = "v1,"

// StandardHMAC is the symmetric scheme of Standard Webhooks, a [Signer] and a
// [Verifier]. It signs "id.timestamp.body" with HMAC-SHA256, once for each
// secret, and sends the headers webhook-id, webhook-timestamp and
// webhook-signature. Its key is that of [Secret.Standard].
type StandardHMAC struct {
	// svix adds the same three headers under Svix's names.
	svix bool
}

// Standard returns the scheme of Standard Webhooks, the one to choose unless
// existing receivers need another.
func Standard() StandardHMAC { return StandardHMAC{} }

// Svix returns Svix's scheme: the signature of [Standard] under svix-id,
// svix-timestamp and svix-signature, and under the webhook- names too. It
// verifies a request that has either set.
func Svix() StandardHMAC { return StandardHMAC{svix: true} }

// Sign implements [Signer]. Signatures that h already holds for the same id and
// timestamp stay, so the scheme can share a request with [NewAsymmetricSigner].
func (s StandardHMAC) Sign(_ context.Context, h http.Header, m Message, secrets []Secret) error {
	secrets, err := usableSecrets(secrets)
	if err != nil {
		return err
	}
	st, err := newStamp(m)
	if err != nil {
		return err
	}
	head := st.head()
	signatures := make([]byte, 0, 128) // room for two, on the stack
	for _, secret := range secrets {
		signatures = appendSignature(signatures, hmacVersion, sha256MAC(secret.standardKey(), head, m.Body))
	}
	st.write(h, standardNames, string(signatures))
	if s.svix {
		st.write(h, svixNames, string(signatures))
	}
	return nil
}

// Verify implements [Verifier]. A secret also works if pasting has cost it its
// prefix or its padding, or has put quotes around it or spaces in it.
func (s StandardHMAC) Verify(h http.Header, body []byte, cfg VerifyConfig) (Message, error) {
	secrets, err := usableSecrets(cfg.Secrets)
	if err != nil {
		return Message{}, err
	}
	names := standardNames
	if s.svix && h.Get(svixNames.signature) != "" {
		names = svixNames
	}
	r, err := names.read(h, body, hmacVersion, cfg)
	if err != nil {
		return Message{}, err
	}
	for _, secret := range secrets {
		for _, reading := range secret.readings() {
			if containsMAC(r.signatures, sha256MAC(reading.standardKey(), r.head, body)) {
				return r.message, nil
			}
		}
	}
	return Message{}, ErrMismatch
}

// Headers implements [Signer].
func (s StandardHMAC) Headers() []string {
	if s.svix {
		return append(svixNames.list(), standardNames.list()...)
	}
	return standardNames.list()
}

// CheckSecret implements [Signer]. It refuses what is not "whsec_" and base64,
// from which a stock verifier would derive another key.
func (StandardHMAC) CheckSecret(s Secret) error {
	if _, ok := decodeKey(secretPrefix, s.text()); !ok {
		return errors.New(`signing: a Standard Webhooks secret must be "whsec_" followed by padded base64`)
	}
	return nil
}

func sha256MAC(key []byte, content ...[]byte) []byte {
	mac := hmac.New(sha256.New, key)
	for _, piece := range content {
		mac.Write(piece)
	}
	return mac.Sum(nil)
}

// containsMAC compares in constant time.
func containsMAC(signatures [][]byte, mac []byte) bool {
	return slices.ContainsFunc(signatures, func(signature []byte) bool { return hmac.Equal(signature, mac) })
}

func appendSignature(list []byte, version string, signature []byte) []byte {
	if len(list) > 0 {
		list = append(list, ' ')
	}
	return base64.StdEncoding.AppendEncode(append(list, version...), signature)
}

// A stamp is a message's id and timestamp as they are written in headers.
type stamp struct{ id, timestamp string }

func newStamp(m Message) (stamp, error) {
	if m.ID == "" {
		return stamp{}, errNoID
	}
	timestamp, err := UnixSeconds.format(m.Timestamp)
	return stamp{m.ID, timestamp}, err
}

// head returns what Standard Webhooks signs ahead of the body.
func (s stamp) head() []byte { return []byte(s.id + "." + s.timestamp + ".") }

// write sets the three headers, keeping other signatures of the same stamp.
func (s stamp) write(h http.Header, n headerNames, signatures string) {
	earlier := h[n.signature]
	if len(earlier) > 0 && s == (stamp{h.Get(n.id), h.Get(n.timestamp)}) {
		if !strings.Contains(earlier[0], signatures) {
			h.Set(n.signature, earlier[0]+" "+signatures)
		}
		return
	}
	values := []string{s.id, s.timestamp, signatures} // one allocation for all three
	h[n.id], h[n.timestamp], h[n.signature] = values[0:1:1], values[1:2:2], values[2:3:3]
}

// A standardRequest is well formed and fresh, but not yet verified.
type standardRequest struct {
	message    Message
	head       []byte
	signatures [][]byte
}

func (n headerNames) read(h http.Header, body []byte, version string, cfg VerifyConfig) (standardRequest, error) {
	signatures, err := signatureHeader{n.signature, " ", version, Base64}.signatures(h)
	if err != nil {
		return standardRequest{}, err
	}
	var st stamp
	if st.id, err = requireHeader(h, n.id); err != nil {
		return standardRequest{}, err
	}
	if st.timestamp, err = requireHeader(h, n.timestamp); err != nil {
		return standardRequest{}, err
	}
	signed, err := UnixSeconds.parseFresh(n.timestamp, st.timestamp, cfg)
	if err != nil {
		return standardRequest{}, err
	}
	return standardRequest{Message{ID: st.id, Timestamp: signed, Body: body}, st.head(), signatures}, nil
}
