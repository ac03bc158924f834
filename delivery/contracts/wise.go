package contracts

import (
	"cmp"
	"crypto"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
)

// WiseConfig adjusts [Wise].
type WiseConfig struct {
	// SchemaVersion is the body's schema_version. The default is "2.0.0". For
	// endpoints on different versions, name a contract for each.
	SchemaVersion string
}

// Wise returns Wise's contract: 25 retries over two weeks, but 3 attempts on 400,
// 401, 403, 404, 405, 409, 410, 417 and 422. It signs with an RSA key, as in
// [signing.NewRSASigner], so endpoints get no secret and there is no protection
// against replay. Delivery ids are UUIDs.
//
// Wise does not publish whether sent_at and X-Delivery-Id change between
// attempts. Here they do not: sent_at is the time of enqueueing. Retry-After is
// honoured up to the longest wait, 24 h.
func Wise(key crypto.Signer, cfg WiseConfig) (delivery.Contract, error) {
	signer, err := signing.NewRSASigner("X-Signature-SHA256", key)
	if err != nil {
		return delivery.Contract{}, fmt.Errorf("contracts: Wise's key: %w", err)
	}
	version := cmp.Or(strings.TrimSpace(cfg.SchemaVersion), "2.0.0")
	classes := map[int]retrypolicy.Class{}
	for _, status := range []int{400, 401, 403, 404, 405, 409, 410, 417, 422} {
		classes[status] = retrypolicy.Permanent
	}
	return delivery.Contract{
		Envelope: delivery.JSONEnvelope(func(m delivery.Message) delivery.Object {
			return delivery.Object{
				{Name: "data", Value: json.RawMessage(m.Data)},
				{Name: "subscription_id", Value: m.EndpointID},
				{Name: "event_type", Value: m.Type},
				{Name: "schema_version", Value: version},
				{Name: "sent_at", Value: m.EnqueuedAt.Format(time.RFC3339)},
			}
		}),
		Headers:         func(req *delivery.Request) { req.Header.Set("X-Delivery-Id", req.DeliveryID) },
		HeaderSpellings: []string{"X-Signature-SHA256"},
		Signers:         []signing.Signer{signer},
		SecretOptional:  true,
		NewDeliveryID:   func() string { return uuid.Must(uuid.NewV7()).String() },
		Timeout:         5 * time.Second,
		Retry: retrypolicy.Policy{
			Classes:     classes,
			MaxAttempts: 26, MaxPermanent: 3,
			BaseWait: time.Minute, Factor: 2, MaxWait: 24 * time.Hour,
			RetryAfter: retrypolicy.RetryAfter{Statuses: []int{retrypolicy.AnyFailure}, Max: 24 * time.Hour},
		},
		Disable: neverDisable,
		Probe:   neverProbe,
	}, nil
}
