package extra

// Event is what an event carries beside its payload.
type Event struct {
	Trace map[string]string `json:"trace,omitzero"`
}
