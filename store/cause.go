package store

// Cause is the kind of a failure, for a page or a program that should not have to
// read its English text. To a store it is any text of up to 32 bytes.
type Cause string

// Why an attempt failed. These values are stored data.
const (
	// CauseStatus is an answer whose status is not a success.
	CauseStatus Cause = "status"
	// CauseToken is a failure to get an OAuth token.
	CauseToken Cause = "token"
	// CauseChallenge is a wrong answer to a challenge of verification.
	CauseChallenge Cause = "challenge"
	// CauseAddress is a destination that the sender does not allow.
	CauseAddress Cause = "address"
	// CauseLookup is a name that could not be resolved.
	CauseLookup      Cause = "lookup"
	CauseTimeout     Cause = "timeout"
	CauseRefused     Cause = "refused"
	CauseTLS         Cause = "tls"
	CauseClosed      Cause = "closed"
	CauseUnreachable Cause = "unreachable"
	// CauseSender is a fault on the sender's side.
	CauseSender Cause = "sender"
	// CauseInterrupted is an attempt that a crash or a shutdown cut short.
	CauseInterrupted Cause = "interrupted"
	CauseOther       Cause = "other"
)

// Why a delivery ended without an attempt.
const (
	CauseDeleted   Cause = "deleted"
	CauseDisabled  Cause = "disabled"
	CauseSuspended Cause = "suspended"
	// CauseExpired is a delivery that waited too long for its endpoint.
	CauseExpired Cause = "expired"
	// CauseSkipped is a delivery that its envelope chose not to send.
	CauseSkipped Cause = "skipped"
)

// Why an endpoint is disabled, besides [CauseStatus] for a status that disables at once.
const (
	// CauseFailures is a long run of failures.
	CauseFailures Cause = "failures"
	// CauseOwner is an endpoint that was turned off by hand.
	CauseOwner Cause = "owner"
	// CauseBlocked is an endpoint that the application has blocked.
	CauseBlocked Cause = "blocked"
)
