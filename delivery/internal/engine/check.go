package engine

import (
	"context"
	"errors"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// sharedState is what this node last read of the store as a whole. Calls read policy
// and lostKeys, so those are replaced and never changed.
type sharedState struct {
	// The latest check was at checked, and the next is due after wait.
	checked time.Time
	wait    time.Duration
	// policy has this node's wishes in it. It is nil until the first check.
	policy *record.Policy
	// This node is number rank of the nodes that are running. Rank is negative if it is
	// not among them, as in a RunOnce.
	rank, nodes int

	// keyMissing is set while the store lists an encryption key that this node lacks,
	// which halts its claims.
	keyMissing error
	// unknownKeys holds the ids of keys that sealed an endpoint but that this node does
	// not have. They are lost once a later check finds that the store does not list
	// them, and the endpoints that they sealed are then unreadable.
	unknownKeys, lostKeys map[string]bool
}

// check is the part of a poll that reads the shared state.
type check struct {
	unknownKeys map[string]bool

	keys   record.KeysInUse
	policy record.Policy
	nodes  []record.NamedNode
}

func (sh *sharedState) checkIfDue(now time.Time) *check {
	if now.Sub(sh.checked) < sh.wait && len(sh.unknownKeys) == len(sh.lostKeys) {
		return nil
	}
	return &check{unknownKeys: maps.Clone(sh.unknownKeys)}
}

func (c *check) run(ctx context.Context, cfg *Config) (err error) {
	if c.keys, err = record.StoreKeys.Read(ctx, cfg.Store); err != nil {
		return err
	}
	if c.policy, err = record.StorePolicy.Read(ctx, cfg.Store); err != nil {
		return err
	}
	c.nodes, err = record.Nodes(ctx, cfg.Store)
	return err
}

// learn takes in a check, which ended at about storeNow on the store's clock.
func (sh *sharedState) learn(now, storeNow time.Time, c *check, cfg *Config) {
	sh.checked = now
	sh.wait = min(max(2*sh.wait, firstCheckWait), checkEvery)
	sh.policy = new(c.policy.With(cfg.Wishes, storeNow, 0))

	running := slices.DeleteFunc(c.nodes, func(n record.NamedNode) bool { return n.Gone(storeNow) })
	sh.nodes = len(running)
	sh.rank = slices.IndexFunc(running, func(n record.NamedNode) bool { return n.ID == cfg.NodeID })

	sh.keyMissing, sh.lostKeys = cfg.Endpoints.LacksKey(c.keys), c.unknownKeys
	if sh.keyMissing != nil {
		sh.unknownKeys, sh.lostKeys = nil, nil
	}
}

// owns reports whether an endpoint is in this node's share. Each node serves its share
// in few large visits, and only looks in on the rest.
func (sh *sharedState) owns(key store.Key) bool {
	if sh.nodes < 2 || sh.rank < 0 {
		return true
	}
	sum := fnv.New32a()
	_, _ = sum.Write([]byte(key.Tenant + "\x00" + key.ID)) // a hash takes every write
	return int(sum.Sum32()>>8)%sh.nodes == sh.rank
}

// suspectKey has the next poll find out whether a key is lost.
func (sh *sharedState) suspectKey(id string) {
	if sh.unknownKeys == nil {
		sh.unknownKeys = map[string]bool{}
	}
	sh.unknownKeys[id] = true
}

// awaitsKey reports whether r is sealed with a key that may yet turn up.
func awaitsKey(r *record.Endpoint, lost map[string]bool) bool {
	return errors.Is(r.Err, record.ErrKeyMissing) && !lost[r.Setup.KeyID]
}
