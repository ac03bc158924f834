package record

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

// ErrUnreadable reports credentials that no node can read.
var ErrUnreadable = errors.New("secret unreadable: the endpoint's stored URL and secret are damaged, or their encryption key was lost")

// Endpoint is the Extra of a stored endpoint, decoded and decrypted.
type Endpoint struct {
	Setup       Setup
	Credentials Credentials
	// SigningID is the id that v2a signs, which no other endpoint ever has.
	SigningID string
	// Err says why Credentials is empty. It is ErrUnreadable or ErrKeyMissing.
	Err error

	// Host is the URL's. It and the rest are set only in what Read returns.
	Host string
	// stored is what it was decoded from.
	stored       []byte
	subscription *subscription
	// plainDelivery is the Extra of a delivery for which there is nothing special to record.
	plainDelivery []byte
}

// NewDelivery returns the form of a delivery that is queued for the endpoint now.
func (e *Endpoint) NewDelivery() Delivery {
	return Delivery{Generation: e.Setup.Generation, Contract: e.Setup.Contract}
}

// PlainDelivery is the encoding of NewDelivery. It is shared.
func (e *Endpoint) PlainDelivery() []byte { return e.plainDelivery }

// DecodeDelivery is [Decode], made quick for what most of the endpoint's deliveries hold.
func (e *Endpoint) DecodeDelivery(data []byte) (Delivery, error) {
	if len(data) > 0 && string(data) == string(e.plainDelivery) {
		return e.NewDelivery(), nil
	}
	return Decode[Delivery](data)
}

// generationMark is in no key that an application gives, since it is a control character.
const generationMark = "\x01"

// QueueKey returns the ordering key under which an event's delivery is stored.
func (e *Endpoint) QueueKey(orderingKey string) string {
	if orderingKey == "" || !e.Setup.Reborn {
		return orderingKey
	}
	return orderingKey + generationMark + strconv.FormatInt(e.Setup.Generation, 36)
}

// OrderingKey reverses [Endpoint.QueueKey].
func OrderingKey(queueKey string) string {
	key, _, _ := strings.Cut(queueKey, generationMark)
	return key
}

// Secrets returns the secrets that sign at the given time, newest first.
func (e *Endpoint) Secrets(now time.Time) []signing.Secret {
	if e.Credentials.Secret == "" {
		return nil
	}
	secrets := []signing.Secret{signing.Secret(e.Credentials.Secret)}
	for _, old := range e.Credentials.Retiring {
		if old.Until.After(now) {
			secrets = append(secrets, signing.Secret(old.Secret))
		}
	}
	return secrets
}

// HasSecret reports whether secret is the endpoint's newest, as stored or as it was given.
func (e *Endpoint) HasSecret(secret string) bool {
	return secret == e.Credentials.Secret || secret == e.Credentials.GivenSecret
}

// URLFor returns where a delivery goes: to its sealed callback URL if it has
// one, or else to the endpoint's URL.
func (e *Endpoint) URLFor(deliveryID string, sealedCallback []byte) (string, error) {
	if sealedCallback == nil {
		return e.Credentials.URL, nil
	}
	key, err := NewKey(e.Credentials.CallbackKey)
	if err != nil {
		return "", ErrUnreadable
	}
	callback, err := key.Open(sealedCallback, deliveryID)
	if err != nil {
		return "", errors.New("secret unreadable: the callback URL was lost with the endpoint's earlier secrets")
	}
	// The endpoint's headers are credentials for its present origin only.
	if !guard.SameOrigin(e.Credentials.URL, string(callback)) {
		return "", errors.New("the endpoint has moved to another origin than this callback URL")
	}
	return string(callback), nil
}

const signingIDPrefix = "sid_"

// NewSigningID returns the signing id for a new endpoint.
func NewSigningID() string { return signingIDPrefix + rand.Text() }

// signingID returns the id that was stored with e. An endpoint from format 1 has
// none, and gets one derived from what is fixed for its life and sets it apart from
// all others. That derivation must never change.
func signingID(e *store.Endpoint, setup *Setup) string {
	if setup.SigningID != "" {
		return setup.SigningID
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%d", owner(e), setup.Generation, e.CreatedAt.UnixMicro()))
	return signingIDPrefix + base32.StdEncoding.EncodeToString(sum[:])[:26]
}

// owner ties a sealed value to its endpoint, so that it opens nowhere else.
func owner(e *store.Endpoint) string { return e.Tenant + "\x00" + e.ID }
