package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/outhook/outhook/delivery/internal/notify"
	"github.com/outhook/outhook/delivery/internal/queue"
)

// NoticeKind says what a [Notice] is about.
type NoticeKind string

// The kinds of notice.
const (
	// NoticeFailing reports an endpoint that has failed three times or more in a
	// row, over at least five minutes. It comes once for each run of failures.
	NoticeFailing NoticeKind = queue.NoticeFailing
	// NoticeDisabled reports an endpoint that its failures have disabled.
	NoticeDisabled NoticeKind = queue.NoticeDisabled
	// NoticeRecovered reports an endpoint's first success after either of those.
	NoticeRecovered NoticeKind = queue.NoticeRecovered
	// NoticeDead reports a delivery that ran out of attempts. It comes at most once
	// an hour for each endpoint.
	NoticeDead NoticeKind = queue.NoticeDead
)

// Notice is something that an endpoint's owner should be told. Unlike a hook's
// call, it is stored with its cause, and survives a crash. See [Config.Notify].
type Notice struct {
	// ID is the same each time that the notice is passed on.
	ID, Tenant, EndpointID string
	Kind                   NoticeKind
	// At is when it was recorded.
	At time.Time
	// Reason is the latest error, or why the endpoint was disabled. It is empty
	// for NoticeRecovered.
	Reason string
	// DeliveryID is set for NoticeDead.
	DeliveryID string
}

// notify calls Config.Notify. A panic in it counts as a failure.
func (d *Dispatcher) notify(ctx context.Context, n notify.Notice) error {
	err := errors.New("it panicked")
	d.callHook("Notify", func() {
		err = d.cfg.Notify(ctx, Notice{
			ID: n.ID, Tenant: n.Endpoint.Tenant, EndpointID: n.Endpoint.ID,
			Kind: NoticeKind(n.Kind), At: n.At, Reason: n.Reason, DeliveryID: n.DeliveryID,
		})
	})
	return err
}
