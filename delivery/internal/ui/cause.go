package ui

import (
	"strconv"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
)

// whyFailed explains a logged error, which came with an HTTP status or with 0.
func whyFailed(cause delivery.Cause, status int, logged string) locale.Message {
	if cause == delivery.CauseStatus && status/100 == 3 {
		cause = "redirect"
	}
	why := locale.Say("cause."+string(cause), "status", strconv.Itoa(status), "detail", logged)
	if !locale.English().Has(why) {
		why.Key = "cause.other"
	}
	return why
}

// whyDisabled explains an endpoint that is not active.
func whyDisabled(e delivery.Endpoint) locale.Message {
	switch cause := e.DisabledCause; {
	case cause == delivery.CauseOwner:
		return locale.Say("disabled.by_hand")
	case cause == delivery.CauseFailures && e.ConsecutiveFailures > 0:
		return locale.SayCount("disabled.failures", e.ConsecutiveFailures)
	case cause == delivery.CauseStatus && e.DisabledStatus != 0:
		return locale.Say("disabled.status", "status", strconv.Itoa(e.DisabledStatus))
	case cause == delivery.CauseFailures || cause == delivery.CauseStatus:
		return locale.Say("disabled.failed") // a new URL has cleared the details
	}
	return locale.Say("disabled.reason", "reason", e.DisabledReason)
}
