package ui

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/forms"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
)

const (
	onceField   = "once"
	ticketParam = "done"
)

// An Action does what a form asks, whose values are in the request's PostForm.
// The key is the same for each repeat of that submission: pass it to
// [delivery.Tenant.Once]. An error is shown on the form's page as a refusal.
type Action func(ctx context.Context, key string) (Outcome, error)

// An Outcome is what became of a form. The next page shows it, once.
type Outcome struct {
	// To is the [Link] to that page. The default is the form's own page.
	To string
	// Notice is shown at the top, as good news.
	Notice locale.Message
	// Panel names a part that the page should add, such as a secret. The secret
	// itself does not belong in an outcome.
	Panel string
	// Attempt is a receiver's answer, for the Panel.
	Attempt *delivery.Attempt

	// Refusal is why the action failed, and Typed is what the form held.
	Refusal *web.Refusal
	Typed   url.Values
}

func (v *Visit) ledger() forms.Ledger[Outcome] {
	return forms.NewLedger[Outcome](v.site.cfg.Store, v.viewer.Scope)
}

func (v *Visit) submit(show Show, act Action) error {
	if err := v.R.ParseForm(); err != nil {
		return web.Unreadable(err)
	}
	typed := v.R.PostForm
	// A POST that none of our pages made has no repeats, and no history to keep clean.
	once := typed.Get(onceField)
	submission := cmp.Or(once, rand.Text()) + " " + Link(v.Page, "id", v.ID, "do", v.Action) + " " + v.Here() + " " + typed.Encode()
	outcome, ticket, err := v.ledger().Submit(v.R.Context(), submission, func(ctx context.Context, key string) (Outcome, error) {
		outcome, err := act(ctx, key)
		if err != nil && once != "" {
			return Outcome{Refusal: v.Explain(err), Typed: typed}, nil
		}
		return outcome, err
	})
	if err != nil {
		outcome = Outcome{Refusal: v.Explain(err), Typed: typed}
	}
	if ticket == "" && (outcome.Refusal != nil || outcome.Attempt != nil) {
		// The outcome could not be kept, and a redirect would lose it.
		v.Outcome = outcome
		return show(v.R.Context())
	}
	v.Redirect(with(cmp.Or(outcome.To, v.Here()), ticketParam, ticket))
	return nil
}

// takeOutcome fetches the outcome that the query has a ticket for. The page
// itself is still true without it, so a failure is only logged.
func (v *Visit) takeOutcome() {
	ticket := v.Param(ticketParam)
	if ticket == "" || !v.viewer.CanWrite || v.R.Method != http.MethodGet {
		return
	}
	var err error
	v.Outcome, err = v.ledger().Take(v.R.Context(), ticket, func(o Outcome) bool { return o.Refusal != nil })
	if err != nil && !errors.Is(err, context.Canceled) {
		v.site.cfg.Logger.ErrorContext(v.R.Context(), "outhook: a form's outcome could not be read", "error", err)
	}
}

// Fault returns what is wrong with a field of the refused form, if anything.
func (v *Visit) Fault(field string) string {
	if r := v.Outcome.Refusal; r != nil && r.Field == field {
		return locale.Sentence(v.Locale.Text(r.Message))
	}
	return ""
}

// localTimeLayout is that of an input of the type datetime-local.
const localTimeLayout = "2006-01-02T15:04"

// ParseTime reads a time that was typed in the viewer's zone, or with its own.
// Blank text gives the zero time.
func (v *Visit) ParseTime(field, typed string) (time.Time, error) {
	typed = strings.Join(strings.Fields(strings.ToUpper(typed)), "T")
	if typed == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{localTimeLayout, localTimeLayout + ":05", time.DateOnly, time.RFC3339} {
		if t, err := time.ParseInLocation(layout, typed, v.Locale.Zone()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, web.Invalid(field, locale.Say("input.local_time"))
}
