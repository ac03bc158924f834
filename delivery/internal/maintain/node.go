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
)

const (
	// goneFor is how long a node that stopped without saying so stays listed.
	goneFor = 15 * time.Minute
	// retryBeat is how soon a heartbeat that has failed is tried again.
	retryBeat = time.Second
	// farewellTime is how long a node that is stopping tries to say so.
	farewellTime = 2 * time.Second
)

// keepBeating says that this node is running until ctx ends, and then that it is not.
func (s *Services) keepBeating(ctx context.Context, status Status) {
	host, _ := os.Hostname() // a node can do without one
	node := record.Node{Host: host, Contracts: s.cfg.Contracts, Plans: slices.Sorted(maps.Keys(s.cfg.Wishes.Plans))}
	name := record.NodePrefix + s.cfg.NodeID
	trouble := outage.Log{Logger: s.cfg.Logger, What: "the node's heartbeat"}
	for {
		err := s.beat(ctx, name, &node, status)
		if ctx.Err() != nil {
			break
		}
		s.beatErr.Store(&err)
		trouble.Report(err)
		if err != nil {
			outage.Sleep(ctx, retryBeat)
		} else {
			outage.Sleep(ctx, record.Heartbeat)
		}
	}
	s.beatErr.Store(nil)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTime)
	defer cancel()
	_, _, err := s.cfg.stateWishes(ctx, 0)
	if err = errors.Join(err, record.Named[record.Node](name).Delete(ctx, s.cfg.Store)); err != nil {
		s.cfg.Logger.WarnContext(ctx, "outhook: the node could not say that it has stopped", "error", err)
	}
}

// beat writes the node's record.
func (s *Services) beat(ctx context.Context, name string, node *record.Node, status Status) error {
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
	ctx, cancel := context.WithTimeout(ctx, outage.StoreTimeout)
	defer cancel()
	return record.Named[record.Node](name).Keep(ctx, s.cfg.Store, *node, goneFor)
}

// Health returns the error of the latest heartbeat. That is all that an idle node writes,
// and so its only way to notice a store that takes no writes.
func (s *Services) Health() error {
	if err := s.beatErr.Load(); err != nil && *err != nil {
		return fmt.Errorf("the node cannot write its heartbeat: %w", *err)
	}
	return nil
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
