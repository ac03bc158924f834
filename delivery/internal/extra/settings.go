package extra

// Tenant is a tenant's settings.
type Tenant struct {
	// Plan names one of the application's plans.
	Plan string `json:"plan,omitzero"`
	// Requires names the features that a node must have to send for it.
	Requires []string `json:"requires,omitzero"`
}

// Store is the store-wide state.
type Store struct {
	// KeyIDs are the encryption keys that a node needs.
	KeyIDs []string `json:"key_ids,omitzero"`
	// PruneAfter is where RunOnce left off.
	PruneAfter int64 `json:"prune_after,omitzero"`
}
