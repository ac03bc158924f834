package maintain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/outage"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

const (
	// goneFor is how long a node that stopped without saying so stays listed.
	goneFor = 15 * time.Minute
	// farewellTime is how long a node that is stopping tries to say so.
	farewellTime = 2 * time.Second
)

// keepBeating says that this node is running until ctx ends, and then that it is not.
func (s *Services) keepBeating(ctx context.Context, status Status) {
	host, _ := os.Hostname() // a node can do without one
	node := record.Node{Host: host, Contracts: s.cfg.Contracts, Plans: slices.Sorted(maps.Keys(s.cfg.Wishes.Plans))}
	name := record.NodePrefix + s.cfg.NodeID
	s.every(ctx, record.Heartbeat, "the node's heartbeat", func(ctx context.Context) error {
		_, now, err := s.cfg.stateWishes(ctx, record.Silence)
		if err != nil {
			return err
		}
		node.SeenAt, node.Lateness, node.Problem = now, status.Lateness(), ""
		if node.StartedAt.IsZero() {
			node.StartedAt = now // too soon to say how it is doing
		} else if problem := status.Health(); problem != nil {
			node.Problem = fmt.Sprintf("%.2000s", problem)
		}
		_, err = bounded(ctx, s.cfg.Store.Record, store.RecordRequest{Name: name, Apply: func(now time.Time, _ store.Record) (store.Record, error) {
			return store.Record{Name: name, Value: record.Encode(node), ExpiresAt: now.Add(goneFor)}, nil
		}})
		return err
	})

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTime)
	defer cancel()
	_, _, err := s.cfg.stateWishes(ctx, 0)
	if err = errors.Join(err, record.Named[record.Node](name).Delete(ctx, s.cfg.Store)); err != nil {
		s.cfg.Logger.WarnContext(ctx, "outhook: the node could not say that it has stopped", "error", err)
	}
}

// stateWishes adds this node's wishes to the store's policy, where no other node can
// shorten them for the time hold. It returns the policy and the store's time.
func (cfg *Config) stateWishes(ctx context.Context, hold time.Duration) (policy record.Policy, storeNow time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, outage.StoreTimeout)
	defer cancel()
	policy, err = record.StorePolicy.Edit(ctx, cfg.Store, func(now time.Time, p *record.Policy) error {
		*p, storeNow = p.With(cfg.Wishes, now, hold), now.UTC()
		return nil
	})
	return policy, storeNow, err
}
