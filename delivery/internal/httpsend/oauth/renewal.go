package oauth

import (
	"net/http"
	"slices"
	"time"
)

// Each renewal for a refusal is followed by a pause before the next, which
// grows by pauseFactor from firstPause to longestPause. The first is shorter
// than the first wait between attempts.
const (
	firstPause   = 10 * time.Second
	pauseFactor  = 4
	longestPause = 30 * time.Minute
)

var (
	// refusals are the answers by which a receiver says that it did not act.
	refusals = []int{http.StatusUnauthorized, http.StatusForbidden}

	// doubts are what other gateways answer to a bad token: a redirect to their
	// login page, 400 or 407, or a private code for a session that has ended.
	doubts = []int{
		http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect,
		http.StatusBadRequest, http.StatusProxyAuthRequired, 419, 440, 498,
	}
)

// Report notes how a receiver answered the request for a delivery that carried t.
// It reports whether the request is worth sending again at once, if [Cache.Get]
// now gives another token.
func (t *Token) Report(deliveryID string, status int, header http.Header) (again bool) {
	a, now := t.account, time.Now()
	again = slices.Contains(refusals, status)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case t != a.token: // it has been replaced already
	case status/100 == 2:
		a.renewals.accept(deliveryID, now)
	case again || slices.Contains(doubts, status) || header.Get("WWW-Authenticate") != "":
		a.renewals.refuse(deliveryID, now)
	}
	return again
}

// renewals decides when a refused token is replaced.
type renewals struct {
	// refused is set while the present token is under suspicion, and refusedFor
	// is the delivery that first put it there.
	refused    bool
	refusedFor string
	refusedAt  time.Time // of the latest refusal
	// renewedFor is the delivery whose refusal led to the present token.
	renewedFor string
	renewedAt  time.Time
	pause      time.Duration
}

func (r *renewals) due(now time.Time) bool { return r.refused && now.Sub(r.renewedAt) >= r.pause }

func (r *renewals) refuse(deliveryID string, now time.Time) {
	if !r.refused {
		r.refused, r.refusedFor = true, deliveryID
	}
	r.refusedAt = now
}

// accept clears a token that was refused for some other reason. It ends the
// pauses if the new token has helped, or if refusals have long stopped.
func (r *renewals) accept(deliveryID string, now time.Time) {
	if !r.due(now) {
		r.refused = false
	}
	if deliveryID == r.renewedFor || now.Sub(r.refusedAt) >= longestPause {
		r.pause = 0
	}
}

func (r *renewals) renewed(now time.Time) {
	if r.due(now) {
		r.renewedFor, r.renewedAt = r.refusedFor, now
		r.pause = min(max(r.pause*pauseFactor, firstPause), longestPause)
	}
	r.refused = false
}
