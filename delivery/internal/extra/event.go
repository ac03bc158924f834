package extra

import "bytes"

// Event is what an event carries beside its payload.
type Event struct {
	Trace  map[string]string `json:"trace,omitzero"`
	Labels map[string]string `json:"labels,omitzero"`
	// EndpointID is set if the event was for that endpoint alone.
	EndpointID string `json:"endpoint_id,omitzero"`
}

// Addressing decodes an event's record for its Labels and EndpointID. It is quick
// for one that has neither, and takes a damaged one to have neither.
func Addressing(data []byte) Event {
	if !bytes.Contains(data, []byte(`"labels":`)) && !bytes.Contains(data, []byte(`"endpoint_id":`)) {
		return Event{}
	}
	e, _ := Decode[Event](data)
	return e
}
