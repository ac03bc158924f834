package staff

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/record"
)

// DeletedBlocks returns the ids of the blocked endpoints that a customer has deleted. Their
// URLs stay refused until [delivery.Tenant.UnblockEndpoint].
func DeletedBlocks(ctx context.Context, d *delivery.Dispatcher, tenant string) (ids []string, err error) {
	blocks, err := record.BlocksOf(tenant).Read(ctx, d.Store())
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(blocks.URLs)) {
		switch _, err := d.Tenant(tenant).Endpoint(ctx, id); {
		case errors.Is(err, delivery.ErrNotFound):
			ids = append(ids, id)
		case err != nil:
			return nil, err
		}
	}
	return ids, nil
}
