package admin

import (
	"context"
	"encoding/json"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/web"
)

// settable lists what a customer may choose. Ids and metadata are the
// application's.
func settable(u *delivery.EndpointUpdate) members {
	return members{
		"url":         into(&u.URL, "json.string"),
		"description": into(&u.Description, "json.string"),
		"event_types": into(&u.EventTypes, "json.strings"),
		"secret":      into(&u.Secret, "json.string"),
		"contract":    into(&u.Contract, "json.string"),
		"headers":     into(&u.Headers, "json.string_object"),
		"filter":      into(&u.Filter, "json.filter"),
		"oauth2": intoObject(&u.OAuth2, func(o *delivery.OAuth2) members {
			return members{
				"token_url": into(&o.TokenURL, "json.string"), "client_id": into(&o.ClientID, "json.string"),
				"client_secret": into(&o.ClientSecret, "json.string"), "scopes": into(&o.Scopes, "json.strings"),
				"params": into(&o.Params, "json.string_object"),
			}
		}),
		"tls": intoObject(&u.TLS, func(t *delivery.EndpointTLS) members {
			return members{"certificate": into(&t.Certificate, "json.string"), "key": into(&t.Key, "json.string"), "root_cas": into(&t.RootCAs, "json.string")}
		}),
		"max_in_flight": into(&u.MaxInFlight, "json.integer"),
		"rate_limit":    into(&u.RateLimit, "json.number"),
	}
}

func createWebhook(ctx context.Context, c call) ([]byte, error) {
	var n web.NewEndpoint
	fields := settable(&n.EndpointUpdate)
	fields["pull"] = into(&n.Pull, "json.boolean")
	if err := c.decode(fields); err != nil {
		return nil, err
	}
	return c.revealedJSON().one(c.CreateEndpoint(ctx, n))
}

func listWebhooks(ctx context.Context, c call) ([]byte, error) {
	q := c.query()
	page := q.page()
	if q.err != nil {
		return nil, q.err
	}
	return c.webhookJSON().list(c.Endpoints(ctx, page))
}

func getWebhook(ctx context.Context, c call) ([]byte, error) {
	return c.webhookJSON().one(c.Endpoint(ctx, c.id))
}

func patchWebhook(ctx context.Context, c call) ([]byte, error) {
	var u delivery.EndpointUpdate
	fields := settable(&u)
	fields["active"], fields["paused"] = into(&u.Active, "json.boolean"), into(&u.Paused, "json.boolean")
	if err := c.decode(fields); err != nil {
		return nil, err
	}
	return update(u)(ctx, c)
}

func update(u delivery.EndpointUpdate) operation {
	return func(ctx context.Context, c call) ([]byte, error) {
		return c.webhookJSON().one(c.UpdateEndpoint(ctx, c.id, u))
	}
}

func deleteWebhook(ctx context.Context, c call) ([]byte, error) {
	return nil, c.DeleteEndpoint(ctx, c.id)
}

func revealSecret(ctx context.Context, c call) ([]byte, error) {
	return c.revealedJSON().one(c.RevealEndpoint(ctx, c.id))
}

func rotateSecret(ctx context.Context, c call) ([]byte, error) {
	r := delivery.RotateRequest{EndpointID: c.id}
	var seconds *int32 // too narrow to overflow a Duration
	if err := c.decode(members{"secret": into(&r.Secret, "json.string"), "overlap_seconds": into(&seconds, "input.overlap")}); err != nil {
		return nil, err
	}
	if seconds != nil && *seconds == 0 {
		return c.revealedJSON().one(c.ReplaceSecret(ctx, c.id, r.Secret))
	}
	if seconds != nil {
		r.Overlap = time.Duration(*seconds) * time.Second
	}
	return c.revealedJSON().one(c.RotateSecret(ctx, r))
}

func sendTest(ctx context.Context, c call) ([]byte, error) {
	r := delivery.TestRequest{EndpointID: c.id}
	var data *json.RawMessage
	if err := c.decode(members{"type": into(&r.Type, "json.string"), "data": into(&data, "json.any")}); err != nil {
		return nil, err
	}
	if data != nil {
		r.Data = *data
	}
	return attemptJSON.one(c.SendTest(ctx, r))
}

func verifyWebhook(ctx context.Context, c call) ([]byte, error) {
	return attemptJSON.one(c.VerifyEndpoint(ctx, c.id))
}

func recoverWebhook(ctx context.Context, c call) ([]byte, error) {
	r := delivery.RecoverRequest{EndpointID: c.id}
	if err := c.decode(members{"since": intoTime(&r.Since), "failed_since": intoTime(&r.FailedSince)}); err != nil {
		return nil, err
	}
	return recoveredJSON.one(c.Recover(ctx, r))
}
