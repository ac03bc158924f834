package ui

import (
	"regexp"
	"strconv"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
)

// The log keeps why something failed as English text, some of it from the
// operating system and some written by earlier releases. These patterns find the
// text to show in its place. The first that matches counts.
var causes = []struct {
	pattern *regexp.Regexp
	key     string
}{
	{regexp.MustCompile(`^endpoint deleted`), "cause.deleted"},
	{regexp.MustCompile(`^endpoint disabled`), "cause.disabled"},
	{regexp.MustCompile(`^tenant suspended`), "cause.suspended"},
	{regexp.MustCompile(`(?i)oauth|token (server|endpoint)`), "cause.token"},
	{regexp.MustCompile(`challenge`), "cause.challenge"},
	{regexp.MustCompile(`secret unreadable|cannot be read|making the body|signing:|panic|Config\.|the store|the transport|proxy`), "cause.sender"},
	{regexp.MustCompile(`lease ran out|sender stopped|was cancelled`), "cause.interrupted"},
	{regexp.MustCompile(`AllowNetworks|AllowHTTP|not public`), "cause.address"},
	{regexp.MustCompile(`no such host|lookup `), "cause.lookup"},
	{regexp.MustCompile(`timeout|timed out|deadline exceeded`), "cause.timeout"},
	{regexp.MustCompile(`refused`), "cause.refused"},
	{regexp.MustCompile(`x509:|tls:|certificate`), "cause.tls"},
	{regexp.MustCompile(`closed the connection|connection reset|forcibly closed|broken pipe|EOF`), "cause.closed"},
	{regexp.MustCompile(`unreachable|no route to host`), "cause.unreachable"},
}

// whyFailed explains a logged error, which came with an HTTP status or with 0.
func whyFailed(status int, logged string) locale.Message {
	if status != 0 && answered.MatchString(logged) {
		key := "cause.status"
		if status/100 == 3 {
			key = "cause.redirect"
		}
		return locale.Say(key, "status", strconv.Itoa(status))
	}
	for _, c := range causes {
		if c.pattern.MatchString(logged) {
			return locale.Say(c.key, "detail", logged)
		}
	}
	return locale.Say("cause.other", "detail", logged)
}

var (
	answered     = regexp.MustCompile(`^(?:gave up .*: )?the receiver answered (\d+)[^:,;]*$`)
	failedInARow = regexp.MustCompile(`^(\d+) consecutive failures over `)
)

// whyDisabled explains an endpoint's DisabledReason.
func whyDisabled(e delivery.Endpoint) locale.Message {
	if m := failedInARow.FindStringSubmatch(e.DisabledReason); m != nil {
		n, _ := strconv.Atoi(m[1])
		return locale.SayCount("disabled.failures", n)
	}
	if m := answered.FindStringSubmatch(e.DisabledReason); m != nil {
		return locale.Say("disabled.status", "status", m[1])
	}
	if e.DisabledReason == "turned off by its owner" {
		return locale.Say("disabled.by_hand")
	}
	return locale.Say("disabled.reason", "reason", e.DisabledReason)
}
