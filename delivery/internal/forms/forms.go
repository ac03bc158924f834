// Package forms makes a click on a form act once, and carries its outcome across
// the redirect that follows, to be shown once. It needs no cookie and keeps
// nothing on a node: every step may reach another one.
//
// A browser sends the same request for a second click as for Back and another click.
// So a submission is taken for a repeat until its outcome has been shown, and for
// a moment longer, and whoever is shown an outcome learns whether it is old news.
// Any later submission acts again, and is told that its form was used before.
//
// The submissions of a scope, such as a tenant, share one record in the store.
// Each outcome in it is encrypted with a key that is derived from what was
// submitted, so only the browser that holds the ticket can have it opened.
package forms

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/record"
)

const (
	// actionTime is how long a repeat waits for the first request's action,
	// before it takes that node for dead.
	actionTime = time.Minute
	// showTime is how long an outcome waits for its page to be asked for.
	showTime = 10 * time.Minute
	// repeatTime is how long a submission is still a repeat once its outcome has been
	// shown, since a second click may cancel a page that is already on its way.
	repeatTime = 10 * time.Second
	pollPause  = 50 * time.Millisecond

	maxTickets      = 16
	maxOutcomeBytes = 256 << 10
)

// An Outcome is what became of a submission. It must survive encoding/json.
type Outcome interface {
	// Refused reports that nothing was done. The form then counts as unused, and the
	// outcome, which may hold what was typed, leaves the store once it is shown.
	Refused() bool
}

// A Submission is a form as it was sent.
type Submission struct {
	// Form is a random value from the form's page, and Content is all the rest.
	Form, Content string
}

// A Use is one run of a form's action.
type Use struct {
	// Key is new for each use. It stays the same only if a repeat takes over from a
	// node that died, which may have acted.
	Key string
	// Again reports that the form has acted before, so its page is older than that.
	Again bool
}

// A Ledger has the recent submissions of one scope.
type Ledger[T Outcome] struct{ shelf }

// NewLedger returns the ledger of a scope. It does not touch the store.
func NewLedger[T Outcome](s Store, scope string) Ledger[T] {
	return Ledger[T]{shelf{store: s, name: "forms/" + record.Digest(scope)}}
}

// Submit runs act, unless the submission is a repeat. Either way it returns the outcome,
// and a ticket for [Ledger.Take]. The ticket is empty if the outcome could not be kept.
//
// The action outlives a cancelled request, since a second click cancels the first.
func (l Ledger[T]) Submit(ctx context.Context, s Submission, act func(context.Context, Use) T) (outcome T, ticket string, err error) {
	material, nonce := fmt.Sprintf("%x", sha256.Sum256([]byte(s.Form+" "+s.Content)))[:32], rand.Text()[:8]
	key, err := record.NewKey(material)
	if err != nil {
		return outcome, "", err
	}
	ticket = material + "." + nonce
	form := record.Digest(s.Form)
	for {
		use, err := l.enter(context.WithoutCancel(ctx), form, key.ID, nonce)
		if err != nil {
			return outcome, "", err
		}
		if use != nil {
			outcome, kept := l.run(context.WithoutCancel(ctx), form, key, *use, act)
			if !kept {
				ticket = ""
			}
			return outcome, ticket, nil
		}
		sealed, err := l.await(ctx, key.ID)
		if err != nil {
			return outcome, "", err
		}
		if sealed != nil {
			outcome, err = l.open(key, sealed)
			return outcome, ticket, err
		}
	}
}

// enter adds a ticket to a submission. It returns a use if the caller is to act.
func (l Ledger[T]) enter(ctx context.Context, form, id, nonce string) (use *Use, err error) {
	err = l.change(ctx, func(now time.Time, b *book) error {
		use = nil
		if b.find(id) == nil {
			// This action may undo an earlier one, whose form must then act again.
			b.Entries = slices.DeleteFunc(b.Entries, func(e entry) bool { return e.Shown })
			b.Entries = append(b.Entries, entry{ID: id, Key: rand.Text(), Expires: now.Add(keepTime)})
		}
		e := b.find(id)
		e.Tickets = append(latest(e.Tickets, maxTickets-1), nonce)
		if e.abandoned(now) {
			e.ActingUntil = now.Add(actionTime)
			use = &Use{Key: e.Key, Again: slices.Contains(b.Used, form)}
		}
		return nil
	})
	return use, err
}

// run acts, and reports whether the outcome is kept.
func (l Ledger[T]) run(ctx context.Context, form string, key record.Key, use Use, act func(context.Context, Use) T) (outcome T, kept bool) {
	var sealed []byte
	acted := false
	defer func() { // also after a panic, so that repeats do not wait
		kept = l.finish(ctx, form, key.ID, sealed, acted) == nil && sealed != nil
	}()
	outcome = act(ctx, use)
	acted = !outcome.Refused()
	if plain, err := json.Marshal(outcome); err == nil && len(plain) <= maxOutcomeBytes {
		sealed = key.Seal(plain, l.name)
	}
	return outcome, false
}

// await returns a submission's outcome, or nil if its action was given up or is overdue.
func (l Ledger[T]) await(ctx context.Context, id string) ([]byte, error) {
	for start := time.Now(); time.Since(start) < actionTime; {
		b, err := l.read(ctx)
		e := b.find(id)
		if err != nil || e == nil {
			return nil, err
		}
		if e.ActingUntil.IsZero() {
			return e.Outcome, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pollPause):
		}
	}
	return nil, nil
}

var errGone = errors.New("the submission is no longer kept")

// finish saves a submission's outcome. Without one, it leaves the action to a repeat.
func (l Ledger[T]) finish(ctx context.Context, form, id string, sealed []byte, acted bool) error {
	return l.change(ctx, func(now time.Time, b *book) error {
		e := b.find(id)
		if e == nil {
			return errGone
		}
		e.Outcome, e.ActingUntil, e.Expires = sealed, time.Time{}, now.Add(showTime)
		if acted && !slices.Contains(b.Used, form) {
			b.Used = append(b.Used, form)
		}
		return nil
	})
}

// Take returns the outcome that a ticket stands for, the first time only. After that,
// and for any text that is no ticket, it returns the zero T. Old reports that another
// ticket has shown the outcome already.
func (l Ledger[T]) Take(ctx context.Context, ticket string) (outcome T, old bool, err error) {
	material, nonce, _ := strings.Cut(ticket, ".")
	key, malformed := record.NewKey(material)
	err = l.change(ctx, func(now time.Time, b *book) (err error) {
		e := b.find(key.ID)
		if malformed != nil || e == nil || e.Outcome == nil || !slices.Contains(e.Tickets, nonce) {
			return errGone
		}
		outcome, err = l.open(key, e.Outcome)
		old = e.Shown
		e.Tickets = slices.DeleteFunc(e.Tickets, func(t string) bool { return t == nonce })
		e.Shown, e.Expires = true, now.Add(repeatTime)
		if len(e.Tickets) == 0 && outcome.Refused() {
			e.Expires = time.Time{}
		}
		return err
	})
	if errors.Is(err, errGone) {
		return *new(T), false, nil
	}
	return outcome, old, err
}

func (l Ledger[T]) open(key record.Key, sealed []byte) (outcome T, err error) {
	plain, err := key.Open(sealed, l.name)
	if err == nil {
		err = json.Unmarshal(plain, &outcome)
	}
	return outcome, err
}
