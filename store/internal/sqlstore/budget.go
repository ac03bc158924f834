package sqlstore

// The most that one call removes, unless a single event is larger. Removal
// holds locks and fills the database's log, so both are kept small.
const (
	MaxRemovedRows  = 4000
	MaxRemovedBytes = 4 << 20
)

// Budget bounds one call of Prune, Erase or their kin. The zero value is unspent.
type Budget struct{ rows, bytes int64 }

// Take reports whether the call may remove one more event, which with its
// deliveries and attempts has the given rows and bytes. The first event always
// fits, so that every call makes progress. The caller stops at the first refusal.
func (b *Budget) Take(rows, bytes int64) bool {
	if b.rows > 0 && (b.rows+rows > MaxRemovedRows || b.bytes+bytes > MaxRemovedBytes) {
		return false
	}
	b.rows, b.bytes = b.rows+max(rows, 1), b.bytes+bytes
	return true
}
