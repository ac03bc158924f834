package delivery

import (
	"context"

	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// ReencryptRequest adjusts [Dispatcher.Reencrypt].
type ReencryptRequest struct {
	// LostKeyIDs gives up keys that no longer exist, by the ids that
	// [ErrKeyMissing] reports. Deliveries to the endpoints they encrypted die
	// as unreadable, until each is given a URL and a secret again.
	LostKeyIDs []string
}

// ReencryptResult counts endpoints.
type ReencryptResult struct {
	Rewritten, Unreadable int
}

// Reencrypt encrypts every endpoint with the first of [Config.EncryptionKeys],
// after which no node needs the others. Use it to turn encryption on for
// existing data, or to finish a rotation, once every node has that key first.
// It is safe to repeat, and to run while deliveries go out.
func (d *Dispatcher) Reencrypt(ctx context.Context, r ReencryptRequest) (ReencryptResult, error) {
	var result ReencryptResult
	if !d.endpoints.Encrypts() {
		return result, invalid("EncryptionKeys", "is empty, so there is nothing to encrypt with")
	}
	if err := d.endpoints.ForgetKeys(ctx, r.LostKeyIDs); err != nil {
		return result, err
	}
	if err := d.resealAll(ctx, &result); err != nil {
		return result, err
	}
	if err := d.endpoints.KeepOnlyFirstKey(ctx); err != nil {
		return result, err
	}
	// A second pass catches what a node with an older first key wrote behind
	// the first one.
	err := d.resealAll(ctx, &result)
	return result, err
}

func (d *Dispatcher) resealAll(ctx context.Context, result *ReencryptResult) error {
	result.Unreadable = 0
	return d.endpoints.EachPage(ctx, store.EndpointQuery{AllTenants: true}, func(page []store.Endpoint) error {
		var stale []store.Key
		for i := range page {
			switch r := d.endpoints.Decode(&page[i]); {
			case r.Err != nil:
				result.Unreadable++
			case !d.endpoints.SealedWithFirstKey(r):
				stale = append(stale, page[i].Key())
			}
		}
		edited, err := d.endpoints.Edit(ctx, stale, func(e *record.Edit) error {
			if e.Record.Err == nil {
				d.endpoints.Seal(e)
			}
			return nil
		})
		result.Rewritten += len(edited)
		return err
	})
}
