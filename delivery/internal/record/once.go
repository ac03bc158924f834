package record

import "slices"

// Call is a call that was made with an idempotency key.
type Call struct {
	// Key is a digest of the key and of what was called.
	Key string `json:"key"`
	// EndpointID is the id that a creation chose.
	EndpointID string `json:"endpoint_id,omitzero"`
	// A recovery has queued Queued deliveries, up to the Seq Through.
	Queued  int   `json:"queued,omitzero"`
	Through int64 `json:"through,omitzero"`
	Done    bool  `json:"done,omitzero"`
}

// MaxCalls is how many calls a record remembers.
const MaxCalls = 32

// Calls are a record's latest calls, oldest first.
type Calls []Call

// Find returns the call with this key, or else a new one and false.
func (cs Calls) Find(key string) (Call, bool) {
	if i := slices.IndexFunc(cs, func(c Call) bool { return c.Key == key }); i >= 0 {
		return cs[i], true
	}
	return Call{Key: key}, false
}

// Has reports whether a call with this key was made.
func (cs Calls) Has(key string) bool {
	_, ok := cs.Find(key)
	return ok
}

// With returns a copy in which call is the latest. A call without a key is not
// remembered.
func (cs Calls) With(call Call) Calls {
	if call.Key == "" {
		return cs
	}
	cs = append(slices.DeleteFunc(slices.Clone(cs), func(c Call) bool { return c.Key == call.Key }), call)
	return cs[max(0, len(cs)-MaxCalls):]
}

// Creations is the record of the endpoints that a tenant created with keys. It is kept
// out of the tenant's settings, which every enqueue and claim loads.
type Creations struct {
	Calls Calls `json:"calls,omitzero"`
}
