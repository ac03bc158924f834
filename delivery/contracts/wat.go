package contracts

import (
	"strconv"
	"time"

	"github.com/outhook/outhook/delivery"
)

// WAT returns the contract of We Are Transfers: 8 attempts over about an hour,
// or 3 on a permanent failure, and an endpoint is disabled at its 100th failure
// in a row.
//
// WAT publishes neither its signature's header and form, nor more of its body
// than the id. The preset uses Standard Webhooks and the default envelope.
func WAT() delivery.Contract {
	return delivery.Contract{
		Headers: func(req *delivery.Request) {
			req.Header.Set("X-WAT-Event-Id", req.EventID)
			req.Header.Set("X-WAT-Delivery", req.DeliveryID)
			req.Header.Set("X-WAT-Timestamp", strconv.FormatInt(req.Time.Unix(), 10))
		},
		HeaderSpellings: []string{"X-WAT-Event-Id", "X-WAT-Delivery", "X-WAT-Timestamp"},
		Timeout:         10 * time.Second,
		Retry:           plainRetry(),
		Disable:         delivery.DisableRule{Failures: 100},
		Probe:           neverProbe,
	}
}
