package console

import (
	"maps"
	"strings"

	"github.com/outhook/outhook/delivery/internal/locale"
)

// texts returns the shared English texts as they are worded for an operator, and the
// console's titles and notices. The rest of its text is in its templates.
func texts() locale.Tables {
	english := locale.Included()["en"]
	for key := range english {
		// A customer gets an explanation of a failure. An operator gets the log's own words.
		if strings.HasPrefix(key, "cause.") {
			english[key] = "{detail}"
		}
	}
	maps.Copy(english, map[string]string{
		"cause.status":      "The receiver answered {status}.",
		"cause.redirect":    "The receiver answered {status}, which is a redirect. Redirects are not followed.",
		"disabled.status":   "Disabled: the receiver answered {status}.",
		"refusal.forbidden": "You do not have access to the console.",
		"refusal.internal":  "Something went wrong. The application’s log has the cause.",
		"refusal.disabled":  "Nothing can be sent: the endpoint is disabled or deleted, or its tenant is suspended.",
		"site.name":         "Webhook console",
		"site.named":        "{name} webhook console",
		"table.tenant":      "Tenant",

		"refusal.not_finished": "The delivery’s status has changed. Only a finished one can be replayed, and only a pending one cancelled.",

		"overview.title":      "Overview",
		"failing.title":       "Failing endpoints",
		"search.title":        "Search",
		"tenant.title":        "Tenant",
		"tenants.title":       "Tenants",
		"usage.title":         "Usage",
		"recover_all.title":   "Recover every endpoint",
		"input.month":         "the month must be written like 2026-03",
		"done.recovered_all":  "Queued {what} again.",
		"done.recovered_part": "There may be more. Count again, or use the outhook command, which has no limit.",
		"done.blocked":        "Endpoint blocked.",
		"done.unblocked":      "The block has ended.",
		"refusal.blocked":     "The endpoint is blocked, so it stays disabled. End the block first.",
		"trail.customer":      "The customer",
		"done.cancelled":      "Delivery cancelled.",
		"done.suspended":      "Tenant suspended.",
		"done.unsuspended":    "The suspension has ended. What failed during it can now be recovered.",
	})
	return locale.Tables{"en": english}
}
