package record

import (
	"time"

	"github.com/outhook/outhook/store"
)

// Tenant is the Extra of a tenant's settings.
type Tenant struct {
	// Plan names one of the application's plans.
	Plan string `json:"plan,omitzero"`
	// Left holds the plans that it has been on within the last [Grace].
	Left []LeftPlan `json:"left,omitzero"`
	// SuspendedAt is when its suspension began, if that is known.
	SuspendedAt time.Time `json:"suspended_at,omitzero"`
	// TokensRevokedAt ends the access tokens that were made before it.
	TokensRevokedAt time.Time `json:"tokens_revoked_at,omitzero"`
}

// LeftPlan is a plan, or the lack of one, that a tenant was on until At.
type LeftPlan struct {
	Plan string    `json:"plan,omitzero"`
	At   time.Time `json:"at"`
}

// TenantOf decodes a tenant's settings. Damaged ones name no plan.
func TenantOf(s store.Settings) Tenant { return DecodeOrZero[Tenant](s.Extra) }

// Blocks holds, by endpoint id, the digests of the URLs that a customer has taken
// away from its blocked endpoints.
type Blocks struct {
	URLs map[string][]string `json:"urls,omitempty"`
}

// tenantPrefix begins the name of each record that must go when its tenant is erased.
func tenantPrefix(tenant string) string { return "tenant/" + Digest(tenant) + "/" }

// CreationsOf names a tenant's [Creations].
func CreationsOf(tenant string) Named[Creations] {
	return Named[Creations](tenantPrefix(tenant) + "creations")
}

// BlocksOf names a tenant's [Blocks].
func BlocksOf(tenant string) Named[Blocks] { return Named[Blocks](tenantPrefix(tenant) + "blocks") }

// MaxTokenLifetime is the longest that an access token lasts.
const MaxTokenLifetime = 24 * time.Hour

// Erasure says when a tenant was erased. It is kept until the access tokens that it ends have expired.
type Erasure struct {
	At time.Time `json:"at"`
}

// ErasureOf names a tenant's [Erasure].
func ErasureOf(tenant string) Named[Erasure] { return Named[Erasure]("erased/" + Digest(tenant)) }
