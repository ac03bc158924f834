package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/signing"
)

// A Customer is a tenant within its limits. The methods here replace the
// tenant's where a customer may do less than the application.
type Customer struct {
	*delivery.Tenant
	CanWrite bool
	// DefaultContract is for new endpoints that choose none.
	DefaultContract string
	gate            *Gate
}

// Once returns the customer whose actions happen once for this key.
func (c *Customer) Once(key string) *Customer {
	once := *c
	once.Tenant = c.Tenant.Once(key)
	return &once
}

// A NewEndpoint has the fields that a customer may set.
type NewEndpoint struct {
	delivery.EndpointUpdate
	Pull bool
}

// CreateEndpoint creates an endpoint, by default with the customer's contract.
func (c *Customer) CreateEndpoint(ctx context.Context, n NewEndpoint) (delivery.Endpoint, error) {
	u := n.EndpointUpdate
	if err := c.vet(&u, delivery.Endpoint{Contract: c.DefaultContract}); err != nil {
		return delivery.Endpoint{}, err
	}
	return c.Tenant.CreateEndpoint(ctx, delivery.EndpointSpec{
		Contract: cmp.Or(value(u.Contract), c.DefaultContract), Pull: n.Pull,
		URL: value(u.URL), Description: value(u.Description), EventTypes: value(u.EventTypes),
		Secret: value(u.Secret), Headers: value(u.Headers), Filter: value(u.Filter), OAuth2: value(u.OAuth2), TLS: value(u.TLS),
		MaxInFlight: value(u.MaxInFlight), RateLimit: value(u.RateLimit),
	})
}

func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// UpdateEndpoint keeps what is stored wherever u sends a mask back.
func (c *Customer) UpdateEndpoint(ctx context.Context, id string, u delivery.EndpointUpdate) (delivery.Endpoint, error) {
	return c.EditEndpoint(ctx, id, func(delivery.Endpoint) (delivery.EndpointUpdate, error) { return u, nil })
}

// EditEndpoint makes the update that edit derives from the endpoint as it is
// stored. If another writer gets in between, it asks edit again.
func (c *Customer) EditEndpoint(ctx context.Context, id string, edit func(stored delivery.Endpoint) (delivery.EndpointUpdate, error)) (delivery.Endpoint, error) {
	for {
		stored, err := c.Endpoint(ctx, id)
		if err != nil {
			return delivery.Endpoint{}, err
		}
		u, err := edit(stored)
		if err == nil {
			err = c.vet(&u, stored)
		}
		if err != nil {
			return delivery.Endpoint{}, err
		}
		u.IfVersion = &stored.Version
		// Each repeat means that another writer has succeeded.
		if e, err := c.Tenant.UpdateEndpoint(ctx, id, u); !errors.Is(err, delivery.ErrChanged) {
			return e, err
		}
	}
}

// vet refuses a contract that is not offered, and resolves masks.
func (c *Customer) vet(u *delivery.EndpointUpdate, stored delivery.Endpoint) error {
	if u.Contract != nil {
		name, offered := c.gate.offered(*u.Contract)
		if !offered {
			return Invalid("contract", locale.Say("input.contract"))
		}
		u.Contract = &name
	}
	return unmask(u, stored)
}

var errUnreadable = Refuse(http.StatusServiceUnavailable, "unreadable")

// Readable returns an endpoint with its secrets, or says that this node lacks
// their encryption key.
func (c *Customer) Readable(ctx context.Context, id string) (delivery.Endpoint, error) {
	e, err := c.Endpoint(ctx, id)
	if err == nil && e.Unreadable {
		err = errUnreadable
	}
	return e, err
}

// RevealEndpoint puts nothing on record if this node cannot read the secret.
func (c *Customer) RevealEndpoint(ctx context.Context, id string) (delivery.Endpoint, error) {
	if e, err := c.Readable(ctx, id); err != nil {
		return e, err
	}
	return c.Tenant.RevealEndpoint(ctx, id)
}

// Changes does not name a contract that is not offered.
func (c *Customer) Changes(ctx context.Context, q delivery.ChangeQuery) (delivery.Page[delivery.Change], error) {
	page, err := c.Tenant.Changes(ctx, q)
	for _, change := range page.Items {
		for i := range change.Fields {
			if f := &change.Fields[i]; f.Name == "Contract" {
				f.Old, _ = c.gate.offered(f.Old)
				f.New, _ = c.gate.offered(f.New)
				f.Secret = f.Old == f.New
			}
		}
	}
	return page, err
}

// RotateSecret explains an endpoint that this node cannot read.
func (c *Customer) RotateSecret(ctx context.Context, r delivery.RotateRequest) (delivery.Endpoint, error) {
	if e, err := c.Readable(ctx, r.EndpointID); err != nil {
		return e, err
	}
	return c.Tenant.RotateSecret(ctx, r)
}

// ReplaceSecret is a rotation without overlap. An empty secret is generated.
func (c *Customer) ReplaceSecret(ctx context.Context, id string, secret signing.Secret) (delivery.Endpoint, error) {
	if e, err := c.Readable(ctx, id); err != nil {
		return e, err
	}
	return c.UpdateEndpoint(ctx, id, delivery.EndpointUpdate{Secret: new(cmp.Or(secret, signing.NewSecret()))})
}

// Deliveries gives ErrNotFound, not an empty page, for an endpoint or an event
// that the tenant does not have. A deleted endpoint's log can still be listed.
func (c *Customer) Deliveries(ctx context.Context, q delivery.DeliveryQuery) (delivery.Page[delivery.Delivery], error) {
	page, err := c.Tenant.Deliveries(ctx, q)
	if err != nil || len(page.Items) > 0 {
		return page, err
	}
	if strings.TrimSpace(q.EventID) != "" {
		if _, err := c.Event(ctx, q.EventID); err != nil {
			return page, err
		}
	}
	if strings.TrimSpace(q.EndpointID) != "" {
		var log delivery.Page[delivery.Delivery]
		if log, err = c.Tenant.Deliveries(ctx, delivery.DeliveryQuery{EndpointID: q.EndpointID, Limit: 1}); err == nil && len(log.Items) == 0 {
			_, err = c.Endpoint(ctx, q.EndpointID)
		}
	}
	return page, err
}

// Replay refuses a cancelled delivery, since only the application cancels.
func (c *Customer) Replay(ctx context.Context, id string) error {
	d, err := c.Delivery(ctx, id)
	if err != nil {
		return err
	}
	if d.Status == delivery.StatusCancelled {
		return Refuse(http.StatusConflict, "cancelled")
	}
	return c.Tenant.Replay(ctx, id)
}

// SendTest sends a test event, as a probe.
func (c *Customer) SendTest(ctx context.Context, r delivery.TestRequest) (delivery.Attempt, error) {
	return c.probe(ctx, r.EndpointID, func() (delivery.Attempt, error) { return c.Tenant.SendTest(ctx, r) })
}

// VerifyEndpoint sends a challenge, as a probe.
func (c *Customer) VerifyEndpoint(ctx context.Context, id string) (delivery.Attempt, error) {
	return c.probe(ctx, id, func() (delivery.Attempt, error) { return c.Tenant.VerifyEndpoint(ctx, id) })
}

// SingleSignature reports whether rotating e's secret stops the old one at once.
func (c *Customer) SingleSignature(e delivery.Endpoint) bool {
	return c.gate.d.SingleSignature(e.Contract)
}

// probe allows a tenant one request at a time of those that ignore caps and rates.
func (c *Customer) probe(ctx context.Context, id string, send func() (delivery.Attempt, error)) (delivery.Attempt, error) {
	e, err := c.Readable(ctx, id)
	if err != nil {
		return delivery.Attempt{}, err
	}
	if e.Pull {
		return delivery.Attempt{}, Refuse(http.StatusConflict, "pull_endpoint")
	}
	if _, busy := c.gate.probing.LoadOrStore(c.ID(), true); busy {
		return delivery.Attempt{}, Refuse(http.StatusTooManyRequests, "test_under_way")
	}
	defer c.gate.probing.Delete(c.ID())
	return send()
}
