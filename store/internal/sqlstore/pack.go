package sqlstore

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
)

// Everything in this file is a stored form.

// EndpointRef returns the number by which rows name an endpoint. Being a hash, it needs no
// counter that shards would share, and no lookup.
func EndpointRef(k store.Key) Ref {
	sum := sha256.Sum256([]byte(k.Tenant + "\x00" + k.ID))
	return Ref{k.Tenant, int64(binary.BigEndian.Uint64(sum[:]) >> 1)}
}

// A generated id is one of these prefixes and 32 hex digits. It is stored as a byte that
// no UTF-8 has, and the 16 bytes that the digits spell.
var idPrefixes = []string{"evt_", "whd_"}

const (
	firstIDTag = 254
	idBytes    = 16
)

// PackID returns the stored form of an event's or a delivery's id.
func PackID(id string) []byte {
	for i, prefix := range idPrefixes {
		digits, ok := strings.CutPrefix(id, prefix)
		if !ok || len(digits) != 2*idBytes || strings.ContainsAny(digits, "ABCDEF") {
			continue
		}
		packed := append(make([]byte, 0, 1+idBytes), byte(firstIDTag+i))
		if packed, err := hex.AppendDecode(packed, []byte(digits)); err == nil {
			return packed
		}
	}
	return []byte(id)
}

// unpackID undoes [PackID].
func unpackID(packed []byte) string {
	if len(packed) != 1+idBytes || packed[0] < firstIDTag {
		return string(packed)
	}
	id := append(make([]byte, 0, 4+2*idBytes), idPrefixes[packed[0]-firstIDTag]...)
	return string(hex.AppendEncode(id, packed[1:]))
}

// packer writes varints, and strings after their lengths.
type packer []byte

func (p *packer) int(n int64) { *p = binary.AppendVarint(*p, n) }

func (p *packer) text(s string) {
	p.int(int64(len(s)))
	*p = append(*p, s...)
}

// unpacker reads a column that a packer wrote. Damage fails the column's row.
type unpacker struct {
	rest []byte
	row  Row
}

var errDamaged = errors.New("a packed column is damaged")

func unpack(r Row) unpacker { return unpacker{r.Bytes(), r} }

func (u *unpacker) more() bool { return len(u.rest) > 0 }

func (u *unpacker) fail() {
	u.rest = nil
	u.row.Fail(errDamaged)
}

func (u *unpacker) int() int64 {
	n, size := binary.Varint(u.rest)
	if size <= 0 {
		u.fail()
		return 0
	}
	u.rest = u.rest[size:]
	return n
}

func (u *unpacker) bytes() []byte {
	n := u.int()
	if n < 0 || n > int64(len(u.rest)) {
		u.fail()
		return nil
	}
	if n == 0 {
		return nil
	}
	taken := u.rest[:n:n]
	u.rest = u.rest[n:]
	return taken
}

func (u *unpacker) text() string { return string(u.bytes()) }

func packLabels(labels []store.Label) []byte {
	var p packer
	for _, l := range labels {
		p.text(l.Name)
		p.text(l.Value)
	}
	return p
}

func readLabels(r Row) (labels []store.Label) {
	for u := unpack(r); u.more(); {
		labels = append(labels, store.Label{Name: u.text(), Value: u.text()})
	}
	return labels
}

// packAttempt leaves out what names the attempt and its delivery.
func packAttempt(a *store.Attempt) []byte {
	p := make(packer, 0, 32+len(a.Error)+len(a.Cause)+len(a.Extra)+len(a.Response))
	p.int(int64(a.Number))
	p.int(a.StartedAt.UnixMicro())
	p.int(a.Duration.Microseconds())
	p.int(int64(a.Status))
	p.int(flag(a.BodyChanged))
	p.text(a.Error)
	p.text(string(a.Cause))
	p.text(string(a.Extra))
	p.text(string(a.Response))
	return p
}

func readAttempt(r Row) store.Attempt {
	u := unpack(r)
	return store.Attempt{
		Number: int(u.int()), StartedAt: timeOf(u.int()), Duration: time.Duration(u.int()) * time.Microsecond, Status: int(u.int()),
		BodyChanged: u.int() != 0, Error: u.text(), Cause: store.Cause(u.text()), Extra: u.bytes(), Response: u.bytes(),
	}
}

// lease is a claim, with all that it changes in its delivery.
type lease struct {
	// place is that of the delivery's row in the queue, which the claim leaves alone.
	place
	key                               string
	token, until, attempts, updatedAt int64
	// erased reports that the delivery is gone.
	erased bool
}

// packLeases writes each lease as its difference from the one before, since the whole
// list goes to the database's log at every visit.
func packLeases(leases []lease) []byte {
	if len(leases) == 0 {
		return nil
	}
	p := make(packer, 0, 32+20*len(leases))
	var last lease
	for _, l := range leases {
		p.int(l.seq - last.seq)
		p.int(l.due - last.due)
		p.int(l.token - last.token)
		p.int(l.until - last.until)
		p.int(l.updatedAt - last.updatedAt)
		p.int(l.attempts<<1 | flag(l.erased))
		p.text(l.key)
		last = l
	}
	return p
}

func readLeases(r Row) (leases []lease) {
	var l lease
	for u := unpack(r); u.more(); {
		l.seq += u.int()
		l.due += u.int()
		l.token += u.int()
		l.until += u.int()
		l.updatedAt += u.int()
		both := u.int()
		l.attempts = both >> 1
		l.erased = both&1 != 0
		l.key = u.text()
		leases = append(leases, l)
	}
	return leases
}

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func timeOf(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// zeroTime is how the zero time is stored.
var zeroTime = time.Time{}.UnixMicro()

// The stored statuses of outcomes.
const (
	succeeded int64 = iota + 1
	dead
	cancelled
)

func statusCode(s store.Status) int64 {
	switch s {
	case store.StatusSucceeded:
		return succeeded
	case store.StatusDead:
		return dead
	}
	return cancelled
}

func statusOf(code int64) store.Status {
	switch code {
	case succeeded:
		return store.StatusSucceeded
	case dead:
		return store.StatusDead
	}
	return store.StatusCancelled
}

// The lanes of the queue. A claim reads only the first, and so never steps over rows that
// cannot go.
const (
	eligible int64 = 1
	// A delivery with an ordering key is behind until it is elected the head of its key.
	behind int64 = 2
)

func laneOf(orderingKey string) int64 {
	if orderingKey == "" {
		return eligible
	}
	return behind
}
