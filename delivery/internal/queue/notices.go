package queue

import (
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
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

func (v *Visit) recordsNotices() bool {
	return v.Rules.Notices && v.change.Endpoint.DeletedAt.IsZero()
}

func (v *Visit) noticeFailing(reason string, failingFor time.Duration) {
	n := &v.State.Notices
	if v.recordsNotices() && v.change.Endpoint.Failures >= failingCount && failingFor >= failingTime && !n.FailingSince.Equal(v.State.FailingSince) {
		n.FailingSince, n.Unwell = v.State.FailingSince, true
		v.addNotice(extra.Notice{Kind: NoticeFailing, Reason: reason})
	}
}

func (v *Visit) noticeDisabled() {
	if v.recordsNotices() {
		v.State.Notices.Unwell = true
		v.addNotice(extra.Notice{Kind: NoticeDisabled, Reason: v.change.Endpoint.DisabledReason})
	}
}

func (v *Visit) noticeSuccess() {
	if n := &v.State.Notices; v.recordsNotices() && n.Unwell {
		n.Unwell = false
		v.addNotice(extra.Notice{Kind: NoticeRecovered})
	}
}

func (v *Visit) noticeDead(d *store.Delivery) {
	if n := &v.State.Notices; v.recordsNotices() && v.Now.Sub(n.DeadAt) >= deadNoticeGap {
		n.DeadAt = v.Now.UTC()
		v.addNotice(extra.Notice{Kind: NoticeDead, Reason: d.LastError, DeliveryID: d.ID})
	}
}

func (v *Visit) addNotice(notice extra.Notice) {
	n := &v.State.Notices
	n.Last++
	notice.Number, notice.At = n.Last, v.Now.UTC()
	n.Waiting = append(slices.Clip(n.Waiting), notice) // the record's array is shared
	if excess := len(n.Waiting) - maxNotices; excess > 0 {
		v.Dropped, n.Waiting = append(v.Dropped, n.Waiting[:excess]...), n.Waiting[excess:]
	}
	v.Noticed = true
}
