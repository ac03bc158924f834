// Package upgrade converts the records that earlier releases stored.
//
// The SQL stores do that by themselves. This package is for a store of your own:
// decode each old record into the present type, which has all of its fields under
// the same names, pass it through the function for that type, and store the result.
// Keep every Seq and feed position, so that cursors stay valid.
//
// An opaque field that cannot be decoded is carried over untouched.
package upgrade

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
)

// never is the time by which earlier releases meant "until someone edits it".
var never = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Endpoint converts an endpoint. It may lower NotBefore, so work out the
// endpoint's turn again.
func Endpoint(e store.Endpoint) store.Endpoint {
	extra, readable := decode(e.Extra)
	cause, status := whyDisabled(e.DisabledReason, member[string](extra, "blocked_for"))
	e.DisabledCause = cause
	if cause != "" && cause != store.CauseOwner {
		e.TroubledUntil = never
	}
	if !e.NotBefore.Before(never) {
		e.NotBefore = time.Time{}
	}
	if !readable {
		return e
	}

	pace := extra.take("failing_since", "hold_until", "probes", "probe_at", "rate_at")
	if cause == store.CauseStatus {
		pace["last_status"] = json.RawMessage(status)
	}
	e.Pace = pace.encode()
	e.Notices = extra["notices"]
	e.NoticeAt = member[notices](extra, "notices").due()
	extra.take("notices", "requires", "blocked_for")
	e.Extra = extra.encode()
	return e
}

// notices is as much of an endpoint's notices as says when they are due.
type notices struct {
	Waiting []struct {
		At time.Time `json:"at"`
	} `json:"waiting_notices"`
	LeaseEnd time.Time `json:"lease_end"`
}

func (n notices) due() time.Time {
	if len(n.Waiting) == 0 {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{n.Waiting[0].At, n.LeaseEnd}, time.Time.Compare).UTC().Truncate(time.Microsecond)
}

// Event converts an event, and fills its Labels.
func Event(e store.Event) store.Event {
	extra, readable := decode(e.Extra)
	if !readable {
		return e
	}
	if raw, ok := extra.take("labels")["labels"]; ok {
		var labels map[string]string
		if json.Unmarshal(raw, &labels) != nil {
			return e
		}
		e.Labels = nil
		for name, value := range labels {
			e.Labels = append(e.Labels, store.Label{Name: name, Value: value})
		}
		slices.SortFunc(e.Labels, func(a, b store.Label) int { return cmp.Compare(a.Name, b.Name) })
	}
	extra["early"] = json.RawMessage("true")
	e.Extra = extra.encode()
	return e
}

// Delivery converts a delivery. One that is in flight keeps its lease.
func Delivery(d store.Delivery) store.Delivery {
	if d.Status != store.StatusInFlight {
		d.Lease = 0
	}
	d.LastCause = whyFailed(d.LastStatus, d.LastError)
	d.Extra = withoutRequires(d.Extra)
	return d
}

// Attempt converts an attempt.
func Attempt(a store.Attempt) store.Attempt {
	a.Cause = whyFailed(a.Status, a.Error)
	return a
}

// Tenant converts the settings that are stored under a tenant's id. Earlier releases
// also kept values there under made-up ids. For such an id, ok is false: store no
// settings, but store the record if it has a Value.
func Tenant(id string, old store.Settings) (s store.Settings, r store.Record, ok bool) {
	name, madeUp := strings.CutPrefix(id, "\x01")
	if !madeUp {
		return store.Settings{Suspended: old.Suspended, Extra: withoutRequires(old.Extra)}, r, true
	}
	if digest, found := strings.CutPrefix(name, "creations/"); found {
		r = store.Record{Name: "tenant/" + digest + "/creations", Value: old.Extra}
	} else if name == "activity" {
		r = store.Record{Name: name, Value: old.Extra}
	}
	return s, r, false
}

// StoreWide converts the settings of the store as a whole. Store the record if it
// has a Value.
func StoreWide(old store.Settings) store.Record {
	r := store.Record{Name: "keys", Value: old.Extra}
	if extra, readable := decode(old.Extra); readable {
		r.Value = extra.take("key_ids").encode()
	}
	return r
}

// withoutRequires drops the list of features that a node had to have.
func withoutRequires(data []byte) []byte {
	if !bytes.Contains(data, []byte(`"requires"`)) {
		return data
	}
	extra, readable := decode(data)
	if !readable {
		return data
	}
	extra.take("requires")
	return extra.encode()
}
