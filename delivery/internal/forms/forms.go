// Package forms makes a submitted form act once, and carries its outcome across
// the redirect that follows, to be shown once. It needs no cookie and keeps
// nothing on a node: every step may reach another one.
//
// The submissions of a scope, such as a tenant, share one settings record in the
// store. Each outcome in it is encrypted with a key that is derived from what
// was submitted, so only the browser that holds the ticket can have it opened.
package forms

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/seal"
	"github.com/outhook/outhook/store"
)

const (
	// actionTime is how long a repeat waits for the first request's action,
	// before it takes that node for dead.
	actionTime = time.Minute
	// showTime is how long an outcome waits for its page to be asked for.
	showTime = 10 * time.Minute
	// repeatTime is how long a repeat still gets an outcome that has been shown.
	// A later one is taken for a deliberate second click.
	repeatTime = 10 * time.Second
	pollPause  = 50 * time.Millisecond

	maxEntries      = 64
	maxTickets      = 16
	maxOutcomeBytes = 256 << 10
	maxRecordBytes  = 512 << 10
)

// Store is the part of a store that keeps submissions.
type Store interface {
	Settings(context.Context, store.SettingsRequest) (store.Settings, error)
}

// A Ledger has the recent submissions of one scope. T is their outcome, which
// must survive encoding/json.
type Ledger[T any] struct {
	store Store
	owner string
}

// NewLedger returns the ledger of a scope. It does not touch the store.
func NewLedger[T any](s Store, scope string) Ledger[T] {
	// No tenant's id has a control character, so this record is no tenant's.
	return Ledger[T]{store: s, owner: "\x01forms/" + digest(scope)}
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:16])
}

type entry struct {
	ID      string    `json:"id"`
	Expires time.Time `json:"expires"`
	// Outcome is sealed, and is empty while the action runs.
	Outcome []byte `json:"outcome,omitempty"`
	// Tickets has a nonce for each request whose page has not been shown yet.
	Tickets []string `json:"tickets,omitempty"`
	Shown   bool     `json:"shown,omitempty"`
}

func find(entries []entry, id string) *entry {
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.ID == id }); i >= 0 {
		return &entries[i]
	}
	return nil
}

// Submit runs act, unless a request with the same submission is running it or
// has just done so. Either way it returns the outcome, and a ticket for
// [Ledger.Take]. The ticket is empty if the outcome could not be kept.
//
// The submission must include a random value from the form's page. The action
// outlives a cancelled request, since a second click cancels the first. It gets
// an id that is the same for each repeat, to guard against repeats that come
// after the ledger has forgotten. If it fails, nothing is kept.
func (l Ledger[T]) Submit(ctx context.Context, submission string, act func(ctx context.Context, id string) (T, error)) (outcome T, ticket string, err error) {
	material, nonce := digest(submission), rand.Text()[:8]
	key, err := seal.NewKey(material)
	if err != nil {
		return outcome, "", err
	}
	ticket = material + "." + nonce
	for {
		first, err := l.enter(context.WithoutCancel(ctx), key.ID, nonce)
		if err != nil {
			return outcome, "", err
		}
		if first {
			break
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

	ctx = context.WithoutCancel(ctx)
	var sealed []byte
	defer func() { // also after a panic, so that repeats do not wait
		if l.finish(ctx, key.ID, sealed) != nil || sealed == nil {
			ticket = ""
		}
	}()
	if outcome, err = act(ctx, digest("id "+material)); err != nil {
		return outcome, "", err
	}
	plain, err := json.Marshal(outcome)
	if err == nil && len(plain) <= maxOutcomeBytes {
		sealed = key.Seal(plain, l.owner)
	}
	return outcome, ticket, err
}

// enter adds a ticket to a submission, and reports whether that is new.
func (l Ledger[T]) enter(ctx context.Context, id, nonce string) (first bool, err error) {
	err = l.change(ctx, func(entries []entry) ([]entry, error) {
		e := find(entries, id)
		if first = e == nil; !first {
			e.Tickets = append(e.Tickets[max(0, len(e.Tickets)-maxTickets+1):], nonce)
			return entries, nil
		}
		// This action may undo an earlier one, whose outcome is then no longer true.
		entries = slices.DeleteFunc(entries, func(e entry) bool { return e.Shown })
		return append(entries, entry{ID: id, Expires: time.Now().Add(actionTime), Tickets: []string{nonce}}), nil
	})
	return first, err
}

// await returns a submission's outcome, or nil if its action was given up.
func (l Ledger[T]) await(ctx context.Context, id string) ([]byte, error) {
	for {
		record, err := l.store.Settings(ctx, store.SettingsRequest{Tenant: l.owner})
		e := find(live(record), id)
		if err != nil || e == nil {
			return nil, err
		}
		if e.Outcome != nil {
			return e.Outcome, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pollPause):
		}
	}
}

var errGone = errors.New("the submission is no longer kept")

// finish saves a submission's outcome, or forgets the submission if it has none.
func (l Ledger[T]) finish(ctx context.Context, id string, sealed []byte) error {
	return l.change(ctx, func(entries []entry) ([]entry, error) {
		e := find(entries, id)
		switch {
		case e == nil:
			return nil, errGone
		case sealed == nil:
			e.Expires = time.Time{}
		default:
			e.Outcome, e.Expires = sealed, time.Now().Add(showTime)
		}
		return entries, nil
	})
}

// Take returns the outcome that a ticket stands for, the first time only. After
// that, and for any text that is no ticket, it returns the zero T.
//
// If forget says so of the outcome, it leaves the store with its last ticket.
// That is for one that holds a secret, and whose action did nothing.
func (l Ledger[T]) Take(ctx context.Context, ticket string, forget func(T) bool) (outcome T, err error) {
	material, nonce, _ := strings.Cut(ticket, ".")
	key, malformed := seal.NewKey(material)
	err = l.change(ctx, func(entries []entry) (_ []entry, err error) {
		e := find(entries, key.ID)
		if malformed != nil || e == nil || e.Outcome == nil || !slices.Contains(e.Tickets, nonce) {
			return nil, errGone
		}
		outcome, err = l.open(key, e.Outcome)
		e.Tickets = slices.DeleteFunc(e.Tickets, func(t string) bool { return t == nonce })
		e.Shown, e.Expires = true, time.Now().Add(repeatTime)
		if len(e.Tickets) == 0 && forget(outcome) {
			e.Expires = time.Time{}
		}
		return entries, err
	})
	if errors.Is(err, errGone) {
		return *new(T), nil
	}
	return outcome, err
}

func (l Ledger[T]) open(key seal.Key, sealed []byte) (outcome T, err error) {
	plain, err := key.Open(sealed, l.owner)
	if err == nil {
		err = json.Unmarshal(plain, &outcome)
	}
	return outcome, err
}

// change rewrites the record under its lock. The oldest entries make room.
func (l Ledger[T]) change(ctx context.Context, apply func([]entry) ([]entry, error)) error {
	_, err := l.store.Settings(ctx, store.SettingsRequest{Tenant: l.owner, Apply: func(record store.Settings) (store.Settings, error) {
		entries, err := apply(live(record))
		if err != nil {
			return record, err
		}
		entries = slices.DeleteFunc(entries, expired)
		for entries = entries[max(0, len(entries)-maxEntries):]; ; entries = entries[1:] {
			if record.Extra, err = json.Marshal(stored{entries}); err != nil || len(record.Extra) <= maxRecordBytes {
				return record, err
			}
		}
	}})
	return err
}

type stored struct {
	Forms []entry `json:"forms"`
}

func live(record store.Settings) []entry {
	var s stored
	_ = json.Unmarshal(record.Extra, &s) // a damaged record starts afresh
	return slices.DeleteFunc(s.Forms, expired)
}

func expired(e entry) bool { return !e.Expires.After(time.Now()) }
