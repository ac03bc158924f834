package mysql

import (
	"crypto/sha256"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// An event's names are its id and its idempotency key. They have a table of
// their own, in which they are the primary key.

func idName(id string) string { return "i" + id }

// namesOf returns an event's names, each with its tenant.
func namesOf(e *store.Event) []store.Key {
	names := []store.Key{{Tenant: e.Tenant, ID: idName(e.ID)}}
	if e.IdempotencyKey != "" {
		names = append(names, store.Key{Tenant: e.Tenant, ID: "k" + e.IdempotencyKey})
	}
	return names
}

// summarize returns what is needed to judge a repeat: the event's id and Seq,
// and a digest in the place of its payload. So a repeat never reads or locks the
// first event itself.
func summarize(e *store.Event) *store.Event {
	digest := sha256.New()
	digest.Write([]byte(e.Type + "\x00" + e.ContentType + "\x00"))
	digest.Write(e.Payload)
	return &store.Event{ID: e.ID, Seq: e.Seq, Payload: digest.Sum(nil)}
}

// firsts holds the summary of the event that has each name.
type firsts map[store.Key]*store.Event

// read adds those of the names that are taken. Lock ends the query.
func (f firsts) read(names []store.Key, lock string) []statement {
	type row struct {
		name  store.Key
		first store.Event
	}
	return chunked(names, func(names []store.Key) statement {
		return visit(stmt(`SELECT tenant, name, event_id, event_seq, digest FROM {db}outhook_keys FORCE INDEX (PRIMARY) WHERE ? `+lock, amongKeys("name", names)),
			func(r *row) []any {
				return []any{&r.name.Tenant, &r.name.ID, &r.first.ID, &r.first.Seq, &r.first.Payload}
			},
			func(r row) { f[r.name] = &r.first })
	})
}

// names returns the names in the order in which every writer takes them, so
// that two writers cannot deadlock.
func (f firsts) names() []store.Key {
	names := make([]store.Key, 0, len(f))
	for name := range f {
		names = append(names, name)
	}
	slices.SortFunc(names, sqlstore.CompareKeys)
	return names
}

// write stores the names. Verb is INSERT or INSERT IGNORE.
func (f firsts) write(verb string) []statement {
	return inserts(verb+` INTO {db}outhook_keys (tenant, name, event_id, event_seq, digest) VALUES ?`, column(f.names(), func(name store.Key) statement {
		return tuple[any](name.Tenant, name.ID, f[name].ID, f[name].Seq, f[name].Payload)
	}))
}

func (c *session) deleteNames(names []store.Key) []statement {
	return c.deleteKeys("outhook_keys", "name", "event_seq", names)
}
