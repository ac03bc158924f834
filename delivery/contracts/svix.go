package contracts

import (
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
)

// Svix returns the contract of Svix's hosted service: the bare payload, signed
// with [signing.Svix], and 8 attempts for any status outside 2xx. Five days of
// failures without a success disable the endpoint.
//
// The hosted service waits 15 s for an answer. If you ran Svix's own server with
// its defaults, set Timeout to 30 s.
func Svix() delivery.Contract {
	return delivery.Contract{
		Envelope:        delivery.NoEnvelope(),
		Headers:         noHeaders,
		HeaderSpellings: []string{"svix-id", "svix-timestamp", "svix-signature"},
		Signers:         []signing.Signer{signing.Svix()},
		Timeout:         15 * time.Second,
		Retry: retrypolicy.Policy{
			MaxAttempts: 8,
			Schedule: []time.Duration{
				5 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 5 * time.Hour, 10 * time.Hour, 10 * time.Hour,
			},
		},
		Disable: delivery.DisableRule{Failures: 1, After: 5 * 24 * time.Hour},
		Probe:   neverProbe,
	}
}
