package queue

import (
	"time"

	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// The kinds of notice. They are stored data.
const (
	NoticeFailing   = "failing"
	NoticeDisabled  = "disabled"
	NoticeRecovered = "recovered"
	NoticeDead      = "dead"
)

const (
	// An endpoint counts as failing after this many failures over this long.
	failingCount = 3
	failingTime  = 5 * time.Minute
	// deadNoticeGap is the least time between an endpoint's notices of death.
	deadNoticeGap = time.Hour
	maxNotices    = 100
)

// openNotices returns the endpoint's notices, or nil if none are to be recorded.
func (v *Visit) openNotices() *record.Notices {
	if v.notices == nil && v.RecordsNotices && v.change.Endpoint.DeletedAt.IsZero() {
		v.notices = new(record.NoticesOf(&v.View.Endpoint))
	}
	return v.notices
}

func (v *Visit) noticeFailing(reason string, failingFor time.Duration) {
	if v.change.Endpoint.Failures < failingCount || failingFor < failingTime {
		return
	}
	if n := v.openNotices(); n != nil && !n.FailingSince.Equal(v.pace.FailingSince) {
		n.FailingSince, n.Unwell = v.pace.FailingSince, true
		v.addNotice(record.Notice{Kind: NoticeFailing, Reason: reason})
	}
}

func (v *Visit) noticeDisabled() {
	if n := v.openNotices(); n != nil {
		n.Unwell = true
		v.addNotice(record.Notice{Kind: NoticeDisabled, Reason: v.change.Endpoint.DisabledReason})
	}
}

func (v *Visit) noticeSuccess() {
	if len(v.View.Endpoint.Notices) == 0 && !v.Noticed {
		return
	}
	if n := v.openNotices(); n != nil && n.Unwell {
		n.Unwell = false
		v.addNotice(record.Notice{Kind: NoticeRecovered})
	}
}

func (v *Visit) noticeDead(d *store.Delivery) {
	if n := v.openNotices(); n != nil && v.Now.Sub(n.DeadAt).Abs() >= deadNoticeGap {
		n.DeadAt = v.Now.UTC()
		v.addNotice(record.Notice{Kind: NoticeDead, Reason: d.LastError, DeliveryID: d.ID})
	}
}

func (v *Visit) addNotice(notice record.Notice) {
	n := v.notices
	n.Last++
	notice.Number, notice.At = n.Last, v.Now.UTC()
	n.Waiting = append(n.Waiting, notice)
	if excess := len(n.Waiting) - maxNotices; excess > 0 {
		v.Dropped, n.Waiting = append(v.Dropped, n.Waiting[:excess]...), n.Waiting[excess:]
	}
	v.Noticed = true
}
