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
	// unsavedParam marks the page after a form that was refused. It outlives the
	// outcome, so the page can still say so after a reload, or without a session.
	unsavedParam = "unsaved"
)

// An Action does what a form asks, whose values are in the request's PostForm. It passes
// the use's key to [delivery.Tenant.Once]. An error is shown on the form's page as a refusal.
type Action func(context.Context, forms.Use) (Outcome, error)

// An Outcome is what became of a form. The next page shows it, once.
type Outcome struct {
	// To is the [Link] to that page. The default is the form's own page.
	To string
	// Reloads says that the page reloads itself, which a browser does not do at an anchor.
	Reloads bool
	// Notice is shown at the top, as good news, and Warning under it.
	Notice, Warning locale.Message
	// Panel names a part that the page should add, such as a secret, inside the
	// element "panel". The secret itself does not belong in an outcome.
	Panel string
	// Attempt is a receiver's answer, for the Panel.
	Attempt *delivery.Attempt
	// Old says that the Panel is from an earlier use of the form, so it is no news.
	Old bool `json:"-"`

	// Refusal is why the action failed, and Typed is what the form held.
	Refusal *web.Refusal
	Typed   url.Values
}

// Refused reports whether the action failed.
func (o Outcome) Refused() bool { return o.Refusal != nil }

// AlreadyUsed is the outcome of a form that must not act a second time.
func (v *Visit) AlreadyUsed() Outcome {
	return Outcome{Warning: locale.Say("form.used"), Typed: v.R.PostForm}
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
	ours := typed.Get(onceField) != ""
	submission := forms.Submission{
		Form:    cmp.Or(typed.Get(onceField), rand.Text()) + " " + v.Here() + " " + v.Action,
		Content: typed.Encode(),
	}
	outcome, ticket, err := v.ledger().Submit(v.R.Context(), submission, func(ctx context.Context, use forms.Use) Outcome {
		outcome, err := act(ctx, use)
		if err != nil {
			return Outcome{Refusal: v.Explain(err), Typed: typed}
		}
		return outcome
	})
	if err != nil {
		outcome = Outcome{Refusal: v.Explain(err), Typed: typed}
	}
	wouldBeLost := ticket == "" && (outcome.Typed != nil || outcome.Attempt != nil)
	if wouldBeLost || outcome.Refused() && !ours {
		v.Outcome = outcome
		return show(v.R.Context())
	}
	to := with(cmp.Or(outcome.To, v.Here()), ticketParam, ticket)
	if outcome.Refused() && outcome.Refusal.ChangedNothing() {
		to = with(to, unsavedParam, "1")
	}
	v.redirect(v.href(to) + v.anchor(outcome))
	return nil
}

// anchor names the part of the next page that shows an outcome. A tall frame needs that, since
// the page around it would stay scrolled to the button. Elsewhere a page starts at its top.
func (v *Visit) anchor(o Outcome) string {
	switch {
	case v.R.Header.Get("Sec-Fetch-Dest") != "iframe" || o.Reloads:
		return ""
	case o.Panel != "":
		return "#panel"
	}
	return "#top"
}

// takeOutcome fetches the outcome that the query has a ticket for. The page
// itself is still true without it, so a failure is only logged.
func (v *Visit) takeOutcome() {
	ticket := v.Param(ticketParam)
	if ticket == "" || !v.viewer.CanWrite || v.R.Method != http.MethodGet {
		return
	}
	outcome, old, err := v.ledger().Take(v.R.Context(), ticket)
	if err != nil && !errors.Is(err, context.Canceled) {
		v.site.cfg.Logger.ErrorContext(v.R.Context(), "outhook: a form's outcome could not be read", "error", err)
	}
	if old && !outcome.Refused() {
		outcome.Old, outcome.Notice, outcome.Warning = true, locale.Message{}, locale.Say("form.used")
	}
	v.Outcome = outcome
}

// unsaved reports that the page follows a form which was refused, and cannot show what that held.
func (v *Visit) unsaved() bool {
	if v.Outcome.Typed != nil {
		return false
	}
	if v.R.Method == http.MethodPost {
		return v.Outcome.Refused() && v.Outcome.Refusal.ChangedNothing()
	}
	return v.Param(unsavedParam) != ""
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
