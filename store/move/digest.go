package move

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/transfer"
)

// digest sums up every field of some records. Nil and empty are the same to it,
// and so are equal instants. Writing to a hash cannot fail.
type digest struct {
	hash hash.Hash
	to   *bufio.Writer
}

func newDigest() digest {
	h := sha256.New()
	return digest{h, bufio.NewWriter(h)}
}

func (d digest) sum() [sha256.Size]byte {
	_ = d.to.Flush()
	return [sha256.Size]byte(d.hash.Sum(nil))
}

func (d digest) numbers(values ...int64) {
	for _, n := range values {
		_, _ = d.to.Write(binary.AppendVarint(d.to.AvailableBuffer(), n))
	}
}

func (d digest) texts(values ...string) {
	for _, s := range values {
		d.numbers(int64(len(s)))
		_, _ = d.to.WriteString(s)
	}
}

func (d digest) bytes(values ...[]byte) {
	for _, b := range values {
		d.numbers(int64(len(b)))
		_, _ = d.to.Write(b)
	}
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func (d digest) tenant(t *transfer.Tenant) {
	d.texts("tenant", t.ID)
	d.numbers(flag(t.Settings.Suspended), t.Removed.Count, t.Removed.Position)
	d.bytes(t.Settings.Extra)
}

func (d digest) endpoint(e *store.Endpoint) {
	d.texts("endpoint", e.Tenant, e.ID, e.DisabledReason)
	d.numbers(flag(e.Paused), int64(e.Failures), e.NotBefore.UnixMicro(), e.CreatedAt.UnixMicro(), e.DeletedAt.UnixMicro())
	d.bytes(e.Extra)
}

func (d digest) event(e *transfer.Event) {
	d.texts("event", e.Tenant, e.ID, e.Type, e.IdempotencyKey, e.OrderingKey, e.ContentType)
	d.numbers(e.Seq, e.Position, e.OccurredAt.UnixMicro(), e.CreatedAt.UnixMicro(), int64(len(e.Labels)))
	d.bytes(e.Payload, e.Extra)
	slices.SortFunc(e.Labels, func(a, b store.Label) int { return cmp.Compare(a.Name, b.Name) })
	for _, l := range e.Labels {
		d.texts(l.Name, l.Value)
	}
}

func (d digest) delivery(r *store.Delivery) {
	d.texts("delivery", r.Tenant, r.ID, r.EndpointID, r.EventID, r.EventType, r.OrderingKey, string(r.Status), r.LastError)
	d.numbers(r.Seq, r.EventSeq, r.Lease, int64(r.Attempts), int64(r.LastStatus), r.CreatedAt.UnixMicro(), r.DueAt.UnixMicro(), r.UpdatedAt.UnixMicro())
	d.bytes(r.Extra)
}

func (d digest) attempt(a *store.Attempt) {
	d.texts("attempt", a.Tenant, a.EndpointID, a.DeliveryID, a.Error)
	d.numbers(a.Seq, a.DeliverySeq, int64(a.Number), int64(a.Status), a.StartedAt.UnixMicro(), a.Duration.Microseconds())
	d.bytes(a.Response, a.Extra)
}
