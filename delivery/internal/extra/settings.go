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
	PrunePlace
}

// PrunePlace is where RunOnce left off in its pass over old events: in the whole
// store, and in the tenants whose plans keep less.
type PrunePlace struct {
	PruneAfter       int64  `json:"prune_after,omitzero"`
	PruneTenant      string `json:"prune_tenant,omitzero"`
	PruneTenantAfter int64  `json:"prune_tenant_after,omitzero"`
}
