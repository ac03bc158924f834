package contracts

import (
	"crypto"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
)

// AdobeKey is one of the two keys that sign each of [Adobe]'s requests.
type AdobeKey struct {
	// Signer holds an RSA key, as in [signing.NewRSASigner].
	Signer crypto.Signer
	// Path is where the application publishes its public half, relative to an origin
	// that receivers already trust: "/keys/2026-1.pem".
	Path string
}

// AdobeConfig adjusts [Adobe].
type AdobeConfig struct {
	// Source is the CloudEvents source, as in [delivery.CloudEvents].
	Source string
	// ClientID gives the body's recipientclientid, which receivers compare with
	// their own. It must depend on m alone. The default is the tenant.
	ClientID func(m delivery.Message) string
}

// Adobe returns the contract of Adobe I/O Events: a CloudEvents body, retried for
// 24 h after no response, 429 or any 5xx but 505. Both keys sign it, so endpoints
// get no secret; there is no protection against replay. The body's eventid and
// x-adobe-event-id are the event's id if that is a UUID, and otherwise a UUID
// derived from it.
//
// Adobe disables by a ratio of failures. The preset's nearest rule is 24 h of
// failures without a success.
func Adobe(key1, key2 AdobeKey, cfg AdobeConfig) (delivery.Contract, error) {
	signer1, err1 := key1.prepare(1)
	signer2, err2 := key2.prepare(2)
	if err := errors.Join(err1, err2); err != nil {
		return delivery.Contract{}, err
	}
	if cfg.ClientID == nil {
		cfg.ClientID = func(m delivery.Message) string { return m.Tenant }
	}
	return delivery.Contract{
		Envelope: delivery.CloudEvents(strings.TrimSpace(cfg.Source), func(m delivery.Message) delivery.Object {
			return delivery.Object{
				{Name: "eventid", Value: eventUUID(m)},
				{Name: "recipientclientid", Value: cfg.ClientID(m)},
			}
		}),
		Headers: func(req *delivery.Request) {
			req.Header.Set("X-Adobe-Public-Key1-Path", key1.Path)
			req.Header.Set("X-Adobe-Public-Key2-Path", key2.Path)
			req.Header.Set("X-Adobe-Event-Id", eventUUID(req.Message))
			req.Header.Set("X-Adobe-Delivery-Id", uuid.NewString())
			if req.Attempt > 1 {
				req.Header.Set("X-Adobe-Retry-Count", strconv.Itoa(req.Attempt-1))
			}
		},
		HeaderSpellings: []string{
			"x-adobe-public-key1-path", "x-adobe-public-key2-path", "x-adobe-event-id", "x-adobe-delivery-id", "x-adobe-retry-count",
			"x-adobe-digital-signature-1", "x-adobe-digital-signature-2",
		},
		Signers:        []signing.Signer{signer1, signer2},
		SecretOptional: true,
		Timeout:        10 * time.Second,
		Retry: retrypolicy.Policy{
			Classes: map[int]retrypolicy.Class{
				http.StatusTooManyRequests:         retrypolicy.Transient,
				retrypolicy.Any5xx:                 retrypolicy.Transient,
				http.StatusHTTPVersionNotSupported: retrypolicy.Fatal,
				retrypolicy.AnyFailure:             retrypolicy.Fatal,
			},
			Window:   24 * time.Hour,
			BaseWait: time.Minute, Factor: 2, MaxWait: 15 * time.Minute,
		},
		Disable: delivery.DisableRule{Failures: 1, After: 24 * time.Hour},
		Probe:   neverProbe,
	}, nil
}

// prepare trims the path of the nth key, and returns its scheme.
func (k *AdobeKey) prepare(n int) (signing.Signer, error) {
	k.Path = strings.TrimSpace(k.Path)
	if k.Path == "" || strings.ContainsFunc(k.Path, unicode.IsControl) {
		return nil, fmt.Errorf("contracts: Adobe's key %d needs a Path of one line, to its public half", n)
	}
	signer, err := signing.NewRSASigner("X-Adobe-Digital-Signature-"+strconv.Itoa(n), k.Signer)
	if err != nil {
		return nil, fmt.Errorf("contracts: Adobe's key %d: %w", n, err)
	}
	return signer, nil
}

// eventUUID must never change: receivers drop repeats by it. An event's id is
// unique only within its tenant, and has no full stop.
func eventUUID(m delivery.Message) string {
	id, err := uuid.Parse(m.EventID)
	if err != nil {
		id = uuid.NewSHA1(uuid.Nil, []byte(m.Tenant+"."+m.EventID))
	}
	return id.String()
}
