package portal

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
)

// This file merges an edit form with what has been stored since it was opened.

const codeChanged = "changed"

var errOutOfDate = web.Refuse(http.StatusConflict, "out_of_date")

// A sighting is two fingerprints of a part as it was when its form was opened. That of
// what was shown tells whether the customer has edited it. That of what was stored, masked
// values included, tells whether it has been changed since.
type sighting struct{ shown, stored string }

func (s sighting) String() string { return s.shown + "." + s.stored }

func (p part) seenInput() string { return "seen_" + p.field }

func (f form) sighting(p part) sighting {
	shown, stored, _ := strings.Cut(f.Get(p.seenInput()), ".")
	return sighting{shown, stored}
}

// A snapshot is an endpoint as the form shows it and as it is stored.
type snapshot struct {
	id            string
	shown, stored form
	key           []byte
	pull          bool
}

func (v *visit) snapshotOf(e delivery.Endpoint, key []byte) snapshot {
	return snapshot{id: e.SigningID, shown: formOf(v.customer.Masked(e)), stored: formOf(e), key: key, pull: e.Pull}
}

// lacks reports a part that the endpoint's form does not have.
func (s snapshot) lacks(p part) bool { return s.pull && !slices.Contains(pullFields, p.field) }

var pullFields = []string{"description", "event_types", "contract", "filter"}

func (s snapshot) sighting(p part) sighting {
	return sighting{s.fingerprint("shown", p, s.shown), s.fingerprint("stored", p, s.stored)}
}

// fingerprint differs by its purpose and its endpoint, so that nobody can have
// one made of a guess, to compare with that of a secret.
func (s snapshot) fingerprint(purpose string, p part, f form) string {
	mac := hmac.New(sha256.New, s.key)
	for _, input := range p.inputs {
		_, _ = fmt.Fprintf(mac, "%q %q %q", purpose, s.id, f.lines(input)) // a hash takes every write
	}
	return fmt.Sprintf("%x", mac.Sum(nil)[:8])
}

type merged struct {
	update delivery.EndpointUpdate
	// keptNewer says that a part which was not edited has a newer value, which stays.
	keptNewer bool
}

// merge makes an update of the parts that the customer edited. In a form that is used again, a
// part that was put back looks like one that was not edited, so no newer value may be passed over.
func (s snapshot) merge(typed form, again bool) (m merged, err error) {
	anyEdited := false
	for _, p := range parts {
		then, now, mine := typed.sighting(p), s.sighting(p), s.fingerprint("shown", p, typed)
		edited, stale := mine != then.shown && !s.lacks(p), then.stored != "" && then.stored != now.stored
		switch {
		case stale && again:
			return m, errOutOfDate
		case !edited:
			m.keptNewer = m.keptNewer || stale
		case stale && mine != now.shown:
			message := locale.Say("input.changed", "value", fmt.Sprintf("%.300s", strings.Join(s.shown.lines(p.inputs...), "; ")))
			return m, &web.Refusal{Status: http.StatusConflict, Code: codeChanged, Field: p.field, Message: message}
		default:
			anyEdited = true
			if err := p.read(typed, &m.update); err != nil {
				return m, err
			}
		}
	}
	if m.keptNewer && !anyEdited {
		return m, errOutOfDate
	}
	return m, nil
}
