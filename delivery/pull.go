package delivery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/httpsend"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// maxPullBytes bounds the payloads of one page, unless its first is larger.
const maxPullBytes = 8 << 20

// PullRequest asks for the messages of a pull endpoint.
type PullRequest struct {
	EndpointID string
	// Ack is the Next of an earlier result, or empty. Exactly the messages of that result are
	// marked as succeeded first. Repeating it is harmless.
	Ack string
	// Consumer, of up to 256 bytes, names who is asking. An endpoint has one consumer, since
	// two would each get some of its messages. So it keeps the first name that it is given,
	// until its secret is changed or rotated, and any other gives [ErrConflict]. An empty
	// name is not checked.
	Consumer string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// PullResult is a page of messages, which has about 8 MiB of payloads at most.
type PullResult struct {
	Messages []PulledMessage
	// Next acknowledges the messages, as the Ack of the next request. It is never empty.
	Next string
	// More reports that other messages may be due already.
	More bool
}

// PulledMessage is a message, with the body and the signed headers that a request would have.
type PulledMessage struct {
	Message
	Body   []byte
	Header http.Header
}

// CheckPullToken returns nil if token is the secret of a pull endpoint, or one that was rotated
// out and is still in its overlap. For any other token or endpoint, the error is the same
// [ErrNotFound].
func (t *Tenant) CheckPullToken(ctx context.Context, endpointID, token string) error {
	e, err := t.storedEndpoint(ctx, endpointID)
	if err != nil && t.err == nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	if err == nil && t.d.endpoints.Read(e).Setup.Pull {
		for _, secret := range t.d.endpoints.Read(e).Secrets(time.Now()) {
			if own := sha256.Sum256([]byte(secret.Reveal())); subtle.ConstantTimeCompare(own[:], given[:]) == 1 {
				return nil
			}
		}
	}
	return fmt.Errorf("a pull endpoint with this token: %w", ErrNotFound)
}

// Pull returns the oldest messages of a pull endpoint that are due, in order, and the same
// ones again until they are acknowledged. One that has been due for 30 days, or for the
// retention if that is longer, dies as expired. A paused endpoint has none, and one that
// takes no deliveries gives [ErrDisabled]. A message that its contract cannot wrap or sign dies.
func (t *Tenant) Pull(ctx context.Context, r PullRequest) (PullResult, error) {
	id, errID := t.lookup("endpoint", r.EndpointID)
	limit, errLimit := cleanLimit(r.Limit)
	p := &pull{t: t, id: id, consumer: strings.TrimSpace(r.Consumer), listing: listingOf("pull\x00"+id, t)}
	marks, errAck := p.listing.readAck(r.Ack)
	if err := cmp.Or(errID, errLimit, errAck, checkText("Consumer", p.consumer, maxNameBytes)); err != nil {
		return PullResult{}, err
	}
	if err := p.finish(ctx, marks); err != nil {
		return PullResult{}, err
	}
	due, more, err := p.load(ctx, limit)
	if err != nil {
		return PullResult{}, err
	}
	result, unsendable, err := p.render(ctx, due)
	if err != nil {
		return PullResult{}, err
	}
	result.More = result.More || more
	return result, p.finish(ctx, unsendable)
}

// pull is one call of Pull.
type pull struct {
	t            *Tenant
	id, consumer string
	listing      listing
	// These are as load found them.
	endpoint *record.Endpoint
	now      time.Time
}

// acked names one delivery as it was when it was pulled, and says how to finish it.
type acked struct {
	sum     [3]byte
	receipt queue.Receipt
}

// sumOf tells a delivery from itself after a replay, and from one that has its Seq after a restore.
func sumOf(d *store.Delivery) [3]byte {
	sum := sha256.Sum256(fmt.Append(nil, d.ID, " ", record.DeliveryOf(d).Replays))
	return [3]byte(sum[:])
}

// visit locks the endpoint, if this consumer may pull from it, and writes the receipts that see returns.
func (p *pull) visit(ctx context.Context, target store.Target, see func(time.Time, *store.View) ([]queue.Receipt, error)) error {
	found := false
	target.Key = p.t.key(p.id)
	err := record.Update(ctx, p.t.d.store, target, func(now time.Time, v *store.View, c *store.Change) error {
		found = v.Endpoint.DeletedAt.IsZero()
		if !found {
			return nil
		}
		p.endpoint, p.now = p.t.d.endpoints.Read(&v.Endpoint), now
		setup := p.endpoint.Setup
		switch {
		case !setup.Pull:
			return refuse("EndpointID", inputcode.NotPullEndpoint, "is not a pull endpoint")
		case p.consumer != "" && setup.Consumer != "" && p.consumer != setup.Consumer:
			return fmt.Errorf("%w: endpoint %q has one consumer, %q; use that name, or rotate the secret to choose another", ErrConflict, p.id, setup.Consumer)
		}
		receipts, err := see(now, v)
		*c = (&queue.Visit{Now: now, View: v, Record: p.endpoint}).Acknowledge(receipts)
		if p.consumer != "" && setup.Consumer == "" {
			setup.Consumer = p.consumer
			c.Endpoint.Extra = record.Encode(setup)
		}
		return err
	})
	if err == nil && !found {
		return notFound("endpoint", p.id)
	}
	return err
}

// finish ends the marked deliveries that are still as they were.
func (p *pull) finish(ctx context.Context, marks map[int64]acked) error {
	if len(marks) == 0 {
		return nil
	}
	target := store.Target{Named: slices.Sorted(maps.Keys(marks)), Brief: true}
	return p.visit(ctx, target, func(_ time.Time, v *store.View) (receipts []queue.Receipt, _ error) {
		for _, d := range v.Named {
			if m := marks[d.Seq]; d.Status == StatusPending && m.sum == sumOf(&d) {
				m.receipt.Delivery = d
				receipts = append(receipts, m.receipt)
			}
		}
		return receipts, nil
	})
}

// load returns the deliveries of the next page.
func (p *pull) load(ctx context.Context, limit int) (due []store.Delivery, more bool, err error) {
	err = p.visit(ctx, store.Target{Due: limit + 1, Followers: limit}, func(now time.Time, v *store.View) ([]queue.Receipt, error) {
		due, more = nil, false
		if !v.Endpoint.Paused {
			due, more = queue.Pullable(now, v), v.Incomplete
		}
		return nil, cmp.Or(accepting(&v.Endpoint, v.Settings), p.endpoint.Err)
	})
	size, count := 0, 0
	for ; count < min(limit, len(due)) && size < maxPullBytes; count++ {
		size += cmp.Or(record.DeliveryOf(&due[count]).Bytes, queue.LargePayload/4)
	}
	return due[:count], more || count < len(due), err
}

// render makes the messages of some deliveries, and marks those that can never have one.
func (p *pull) render(ctx context.Context, due []store.Delivery) (result PullResult, unsendable map[int64]acked, err error) {
	events, err := p.eventsOf(ctx, due)
	if err != nil {
		return result, nil, err
	}
	var rendered []store.Delivery
	result.Messages, unsendable = []PulledMessage{}, map[int64]acked{}
	for i, size := 0, 0; i < len(due) && size < maxPullBytes; i++ {
		d := &due[i]
		if events[d.EventSeq] == nil {
			continue // erased since
		}
		message, ended, err := p.message(ctx, d, events[d.EventSeq])
		switch {
		case err != nil:
			return result, nil, err
		case ended.Reason != "":
			unsendable[d.Seq] = acked{sum: sumOf(d), receipt: ended}
		default:
			result.Messages, rendered = append(result.Messages, message), append(rendered, *d)
			size += len(message.Data)
		}
	}
	result.Next, result.More = p.listing.ack(rendered), len(rendered) < len(due)
	return result, unsendable, nil
}

func (p *pull) eventsOf(ctx context.Context, due []store.Delivery) (map[int64]*store.Event, error) {
	if len(due) == 0 {
		return nil, nil
	}
	ids := itemsOf(due, func(d *store.Delivery) string { return d.EventID })
	found, err := p.t.d.store.FindEvents(ctx, store.FindQuery{Tenant: p.t.id, IDs: ids, Payloads: true, Limit: len(ids)})
	events := make(map[int64]*store.Event, len(found))
	for i := range found {
		events[found[i].Seq] = &found[i]
	}
	return events, err
}

// message builds and signs a delivery's request, or says how the delivery ends instead.
func (p *pull) message(ctx context.Context, d *store.Delivery, event *store.Event) (_ PulledMessage, ended queue.Receipt, err error) {
	if !belongsTo(d, p.endpoint) {
		return PulledMessage{}, queue.Receipt{Ending: queue.Deleted}, nil
	}
	o := &outgoing{
		endpoint: p.endpoint, event: event, endpointID: p.id, deliveryID: d.ID, state: record.DeliveryOf(d),
		number: d.Attempts + 1, dueAt: d.DueAt, storeNow: p.now,
	}
	req, c, err := p.t.d.sender.build(o, time.Now())
	if err == nil {
		err = c.sign(ctx, req, p.endpoint, p.now)
	}
	if err == nil {
		return PulledMessage{Message: req.Message, Body: req.Body, Header: req.Header}, ended, nil
	}
	reason := o.sent(&exchange{}).errorText(err)
	switch {
	case httpsend.IsSenderFault(err):
		return PulledMessage{}, ended, errors.New(reason)
	case errors.Is(err, ErrSkip):
		return PulledMessage{}, queue.Receipt{Ending: queue.Ending{Cause: CauseSkipped, Reason: reason}, Cancelled: true}, nil
	}
	return PulledMessage{}, queue.Receipt{Ending: queue.Ending{Cause: CauseSender, Reason: reason}}, nil
}

// ack encodes the marks of some deliveries: for each, the step from the Seq before, and its sum.
func (l listing) ack(deliveries []store.Delivery) string {
	var body []byte
	for i, last := 0, int64(0); i < len(deliveries); i++ {
		sum := sumOf(&deliveries[i])
		body = append(binary.AppendVarint(body, deliveries[i].Seq-last), sum[:]...)
		last = deliveries[i].Seq
	}
	return l.seal(body)
}

var errBadAck = refuse("Ack", inputcode.BadCursor, "is not from this endpoint; pass the Next of an earlier result, or nothing")

func (l listing) readAck(text string) (map[int64]acked, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	body, ok := l.open(text)
	marks := map[int64]acked{}
	for seq := int64(0); ok && len(body) > 0; {
		step, n := binary.Varint(body)
		if seq += step; n <= 0 || len(body) < n+3 || seq <= 0 || len(marks) == maxPage {
			return nil, errBadAck
		}
		marks[seq], body = acked{sum: [3]byte(body[n:])}, body[n+3:]
	}
	if !ok {
		return nil, errBadAck
	}
	return marks, nil
}
