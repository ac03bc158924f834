package mysql

import (
	"cmp"
	"crypto/md5" // it spreads tenants over shards, and guards nothing
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// cluster is what a store knows of Vitess. Elsewhere it is zero.
type cluster struct {
	shards atomic.Pointer[[]shard]
	// sequence is the counter's table, with its keyspace.
	sequence string
	// counted is a number that the sequence has lately given out.
	counted atomic.Int64
}

// shard is the name of a Vitess shard: a range of hashes in hex, such as "-80".
type shard string

func (s shard) start() string {
	start, _, _ := strings.Cut(string(s), "-")
	return start
}

// partition names a tenant's shard.
func (v *cluster) partition(tenant string) string {
	shards := v.shards.Load()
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

// byShard groups rows by their tenants' shards, which it puts in order.
func (v *cluster) byShard(rows sqlstore.Rows) []sqlstore.Rows {
	tenant := slices.Index(rows.Columns, "tenant")
	if tenant < 0 || v.shards.Load() == nil {
		return []sqlstore.Rows{rows}
	}
	values := map[string][]any{}
	for i := range rows.Len() {
		shard := v.partition(rows.At(i)[tenant].(string))
		values[shard] = append(values[shard], rows.At(i)...)
	}
	var groups []sqlstore.Rows
	for _, shard := range slices.Sorted(maps.Keys(values)) {
		groups = append(groups, sqlstore.Rows{Columns: rows.Columns, Values: values[shard]})
	}
	return groups
}

// texts returns the first column of a query's rows.
func (c *session) texts(query string) (texts []string, err error) {
	err = c.send(sqlstore.SQL(query).Each(func(row sqlstore.Row) { texts = append(texts, row.Text()) }))
	return texts, err
}

// inspectVitess has each transaction ask for two-phase commit. Vitess uses that
// only if the transaction has touched several shards, and fails the commit if it
// cannot. Its default would commit the shards one after another.
//
// The isolation level must be the session's. Vitess cannot set it for one transaction,
// and asks the first shard each time that it is set.
func (p *pool) inspectVitess(c *session) error {
	var mode, isolation string
	c.Run(sqlstore.SQL(`SELECT @@transaction_mode`).Each(func(row sqlstore.Row) { mode = row.Text() }))
	c.Run(sqlstore.SQL(`SELECT @@transaction_isolation`).Each(func(row sqlstore.Row) { isolation = row.Text() }))
	if err := c.Flush(); err != nil {
		return err
	}
	if !strings.EqualFold(isolation, "READ-COMMITTED") {
		return errors.New("on Vitess the pool must be at READ COMMITTED; add transaction_isolation='READ-COMMITTED' to its DSN, or use Open")
	}
	// Vitess takes no parameter in a prepared SET.
	p.enter = []statement{{Text: `SET transaction_mode = 'twopc'`}, {Text: "START TRANSACTION"}}
	if p.lent { // the level of the application's last transaction stays with the session
		p.enter = slices.Insert(p.enter, 0, statement{Text: "SET SESSION " + readCommitted})
	}
	p.leave = statement{Text: fmt.Sprintf(`SET transaction_mode = '%s'`, mode)}
	if err := p.findSequence(c); err != nil {
		return err
	}
	return p.readShards(c)
}

// findSequence asks each keyspace, since the VSchema need not say which has it.
func (p *pool) findSequence(c *session) error {
	keyspaces, err := c.texts(`SHOW KEYSPACES`)
	slices.Sort(keyspaces)
	for _, keyspace := range keyspaces {
		p.sequence = database(keyspace).qualify("{db}outhook_event_seq")
		if _, err = c.sequenceCache(); err == nil {
			return nil
		}
	}
	return errors.Join(errors.New("no keyspace of this Vitess has the sequence outhook_event_seq"), err)
}

func (p *pool) readShards(c *session) error {
	all, err := c.texts(`SHOW VITESS_SHARDS`)
	if err != nil {
		return err
	}
	var shards []shard
	for _, name := range all {
		if rest, ok := strings.CutPrefix(name, string(p.database)+"/"); ok {
			shards = append(shards, shard(rest))
		}
	}
	if len(shards) == 0 {
		return fmt.Errorf("the Vitess gateway has no keyspace %q", p.database)
	}
	slices.SortFunc(shards, func(a, b shard) int { return cmp.Compare(a.start(), b.start()) })
	p.shards.Store(&shards)
	return nil
}

// followShards notices a resharding. Until it has, calls are still correct, but
// more of them span shards.
func (p *pool) followShards() {
	for tick := time.Tick(10 * time.Second); ; {
		select {
		case <-p.life.Done():
			return
		case <-tick:
			_ = p.call(p.life, p.readShards) // the next tick tries again
		}
	}
}

// requireAtomicCommit fails in an application's transaction that Vitess might
// commit on some shards only.
func (c *session) requireAtomicCommit() error {
	return c.send(sqlstore.SQL(`SELECT @@transaction_mode`).Each(func(row sqlstore.Row) {
		if mode := row.Text(); !strings.EqualFold(mode, "twopc") && !strings.EqualFold(mode, "single") {
			row.Fail(errors.New("mysql: Vitess may commit this transaction on some shards only; add transaction_mode=twopc, or single, to its pool's DSN"))
		}
	}))
}
