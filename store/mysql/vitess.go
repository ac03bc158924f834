package mysql

import (
	"cmp"
	"context"
	"crypto/md5" // it spreads tenants over shards, and guards nothing
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// shard is the name of a Vitess shard: a range of hashes in hex, such as "-80".
type shard string

func (s shard) start() string {
	start, _, _ := strings.Cut(string(s), "-")
	return start
}

// Partition implements [store.Partitioner]. On Vitess it names the tenant's
// shard, and elsewhere it is empty.
func (s *Store) Partition(tenant string) string {
	shards := s.shards.Load()
	if shards == nil {
		return ""
	}
	sum := md5.Sum([]byte(tenant)) // as the VSchema's binary_md5 does
	hash := hex.EncodeToString(sum[:])
	for _, shard := range slices.Backward(*shards) {
		if shard.start() <= hash {
			return string(shard)
		}
	}
	return ""
}

// byShard groups values by their tenants' shards, which it puts in order.
func byShard[T any](s *Store, values []T, tenant func(T) string) [][]T {
	groups := map[string][]T{}
	for _, v := range values {
		shard := s.Partition(tenant(v))
		groups[shard] = append(groups[shard], v)
	}
	return column(slices.Sorted(maps.Keys(groups)), func(shard string) []T { return groups[shard] })
}

// inspectVitess has each transaction ask for two-phase commit. Vitess uses that
// only if the transaction has touched several shards, and fails the commit if it
// cannot. Its default would commit the shards one after another.
//
// The isolation level must be the session's already. Vitess cannot set it for one
// transaction, and asks the first shard each time that it is set.
func (s *Store) inspectVitess(ctx context.Context, c *session) error {
	var mode, isolation string
	if err := c.send(ctx, stmt(`SELECT @@transaction_mode`).into(&mode), stmt(`SELECT @@transaction_isolation`).into(&isolation)); err != nil {
		return err
	}
	if !strings.EqualFold(isolation, "READ-COMMITTED") {
		return errors.New("on Vitess the pool must be at READ COMMITTED; add transaction_isolation='READ-COMMITTED' to its DSN, or use Open")
	}
	// Vitess takes no parameter in a prepared SET.
	s.enter, s.leave = []statement{stmt(`SET transaction_mode = 'twopc'`)}, stmt(fmt.Sprintf(`SET transaction_mode = '%s'`, mode))
	return s.readShards(ctx, c)
}

func (s *Store) readShards(ctx context.Context, c *session) error {
	names, err := fetch(ctx, c, stmt(`SHOW VITESS_SHARDS`), scalar[string])
	if err != nil {
		return err
	}
	var shards []shard
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, string(s.database)+"/"); ok {
			shards = append(shards, shard(rest))
		}
	}
	if len(shards) == 0 {
		return fmt.Errorf("the Vitess gateway has no keyspace %q", s.database)
	}
	slices.SortFunc(shards, func(a, b shard) int { return cmp.Compare(a.start(), b.start()) })
	s.shards.Store(&shards)
	return nil
}

// followShards notices a resharding. Until it has, calls are still correct, but
// more of them span shards.
func (s *Store) followShards() {
	for tick := time.Tick(10 * time.Second); ; {
		select {
		case <-s.life.Done():
			return
		case <-tick:
			_ = s.call(s.life, func(c *session) error { return s.readShards(s.life, c) }) // the next tick tries again
		}
	}
}

// requireAtomicCommit fails in an application's transaction that Vitess might
// commit on some shards only.
func requireAtomicCommit() statement {
	return stmt(`SELECT @@transaction_mode`).each(func(row scanner) error {
		var mode string
		if err := row.Scan(&mode); err != nil || strings.EqualFold(mode, "twopc") || strings.EqualFold(mode, "single") {
			return err
		}
		return errors.New("mysql: Vitess may commit this transaction on some shards only; add transaction_mode=twopc, or single, to its pool's DSN")
	})
}
