package mysql

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// spareWait is how long to wait for a connection that a pool seemed to have.
const spareWait = 250 * time.Millisecond

var errNoSpare = errors.New("mysql: the pool has no connection to spare")

// spare takes a second connection for a caller who may hold one of the same pool. If all
// such callers waited, none would ever give one back.
func (p *pool) spare(ctx context.Context) (*sql.Conn, error) {
	stats := p.db.Stats()
	if !p.lent || stats.MaxOpenConnections == 0 {
		return p.db.Conn(ctx)
	}
	if stats.InUse >= stats.MaxOpenConnections {
		return nil, errNoSpare
	}
	soon, cancel := context.WithTimeout(ctx, spareWait)
	defer cancel()
	conn, err := p.db.Conn(soon)
	if err != nil && soon.Err() != nil && ctx.Err() == nil {
		return nil, errNoSpare
	}
	return conn, err
}

var gates = &sqlstore.Index{Table: "outhook_gate", Columns: "name, tenant"}

// passGate returns those of some names that are taken, or fails if an open transaction
// holds one. Until the call ends, no other application's transaction passes with any of
// them, so the names that are free can be inserted without waiting.
func (c *session) passGate(wanted holders) (holders, error) {
	c.begin()
	c.Insert(gates, wanted.keys())
	taken := c.probe(wanted)
	return taken, c.Flush()
}

// claims are the names that one transaction has tried to insert. To another connection,
// they look like any other transaction's.
type claims struct {
	mu    sync.Mutex
	names holders
}

// claimsByTx has the *claims of each weak.Pointer[sql.Tx].
var claimsByTx sync.Map

func claimsOf(tx *sql.Tx) *claims {
	key := weak.Make(tx)
	c, known := claimsByTx.LoadOrStore(key, &claims{names: holders{}})
	if !known {
		runtime.AddCleanup(tx, func(key weak.Pointer[sql.Tx]) { claimsByTx.Delete(key) }, key)
	}
	return c.(*claims)
}

func (c *claims) add(names holders) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.names, names)
}

// without returns those of some names that are not claimed.
func (c *claims) without(names holders) holders {
	c.mu.Lock()
	defer c.mu.Unlock()
	others := maps.Clone(names)
	maps.DeleteFunc(others, func(n name, _ int64) bool {
		_, claimed := c.names[n]
		return claimed
	})
	return others
}
