package contracts

import (
	"encoding/json"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
)

// Stripe returns Stripe's contract: any failure is retried for 3 days, and both
// secrets sign during a rotation. The event's data is the body's data.object.
//
// The body has no api_version, which is the application's to choose. Without it,
// stripe-go's ConstructEvent needs IgnoreAPIVersionMismatch.
//
// Stripe publishes neither its timeout nor its intervals. The preset uses
// Outhook's 10 s, and waits that double from 30 s up to 64 min.
func Stripe() delivery.Contract {
	return delivery.Contract{
		Envelope: delivery.JSONEnvelope(func(m delivery.Message) delivery.Object {
			return delivery.Object{
				{Name: "id", Value: m.EventID},
				{Name: "object", Value: "event"},
				{Name: "created", Value: m.OccurredAt.Unix()},
				{Name: "type", Value: m.Type},
				{Name: "data", Value: delivery.Object{{Name: "object", Value: json.RawMessage(m.Data)}}},
			}
		}),
		Headers: noHeaders,
		Signers: []signing.Signer{signing.Stripe()},
		Retry: retrypolicy.Policy{
			Window:   72 * time.Hour,
			BaseWait: 30 * time.Second, Factor: 2, MaxWait: 64 * time.Minute,
		},
		Disable: neverDisable,
		Probe:   neverProbe,
	}
}
