package upgrade

import (
	"regexp"

	"github.com/outhook/outhook/store"
)

// Earlier releases kept why something failed only as English text, some of it from
// the operating system. The first pattern that matches counts.
var causes = []struct {
	pattern *regexp.Regexp
	cause   store.Cause
}{
	{regexp.MustCompile(`^endpoint deleted`), store.CauseDeleted},
	{regexp.MustCompile(`^endpoint disabled`), store.CauseDisabled},
	{regexp.MustCompile(`^tenant suspended`), store.CauseSuspended},
	{regexp.MustCompile(`(?i)oauth|token (server|endpoint)`), store.CauseToken},
	{regexp.MustCompile(`challenge`), store.CauseChallenge},
	{regexp.MustCompile(`secret unreadable|cannot be read|making the body|signing:|panic|Config\.|the store|the transport|proxy`), store.CauseSender},
	{regexp.MustCompile(`lease ran out|sender stopped|was cancelled`), store.CauseInterrupted},
	{regexp.MustCompile(`AllowNetworks|AllowHTTP|not public`), store.CauseAddress},
	{regexp.MustCompile(`no such host|lookup `), store.CauseLookup},
	{regexp.MustCompile(`timeout|timed out|deadline exceeded`), store.CauseTimeout},
	{regexp.MustCompile(`refused`), store.CauseRefused},
	{regexp.MustCompile(`x509:|tls:|certificate`), store.CauseTLS},
	{regexp.MustCompile(`closed the connection|connection reset|forcibly closed|broken pipe|EOF`), store.CauseClosed},
	{regexp.MustCompile(`unreachable|no route to host`), store.CauseUnreachable},
}

var (
	answered     = regexp.MustCompile(`^(?:gave up .*: )?the receiver answered ([1-9]\d*)[^:,;]*$`)
	failedInARow = regexp.MustCompile(`^\d+ consecutive failures over `)
)

// whyFailed classifies a logged error, which came with an HTTP status or with 0.
func whyFailed(status int, logged string) store.Cause {
	if logged == "" {
		return ""
	}
	if status != 0 && answered.MatchString(logged) {
		return store.CauseStatus
	}
	for _, c := range causes {
		if c.pattern.MatchString(logged) {
			return c.cause
		}
	}
	return store.CauseOther
}

// whyDisabled classifies a DisabledReason. With CauseStatus it returns the digits
// of the status.
func whyDisabled(reason, blockedFor string) (cause store.Cause, status string) {
	switch {
	case reason == "":
		return "", ""
	case reason == blockedFor:
		return store.CauseBlocked, ""
	case failedInARow.MatchString(reason):
		return store.CauseFailures, ""
	}
	if found := answered.FindStringSubmatch(reason); found != nil {
		return store.CauseStatus, found[1]
	}
	return store.CauseOwner, ""
}
