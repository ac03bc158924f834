// Package activity keeps a short history of what all nodes did, in one
// record of the store. The console's recorder writes it, for the charts.
//
// The record's JSON is stored data. Members may be added, but none may change its meaning.
package activity

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"github.com/outhook/outhook/store"
)

const recordName = "activity"

// A Period is a length of time that ends now, divided into slots of one Step.
type Period struct {
	Name  string
	Step  time.Duration
	Slots int
}

// The periods that the history covers.
var (
	TenMinutes = Period{"10m", 10 * time.Second, 60}
	Hour       = Period{"1h", time.Minute, 60}
	Day        = Period{"24h", 30 * time.Minute, 48}

	periods = []Period{TenMinutes, Hour, Day}
)

// slot numbers the steps since 1970.
func (p Period) slot(t time.Time) int64 { return t.Unix() / int64(p.Step/time.Second) }

// Start returns when slot i of [History.Points] begins.
func (p Period) Start(now time.Time, i int) time.Time {
	return time.Unix((p.slot(now)-int64(p.Slots-1-i))*int64(p.Step/time.Second), 0)
}

// A Point is what the nodes reported for one slot.
type Point struct {
	// Succeeded and Failed count attempts.
	Succeeded int `json:"succeeded,omitzero"`
	Failed    int `json:"failed,omitzero"`
	// Backlog and Lateness are the highest that were measured, or nil if none was.
	Backlog  *int           `json:"backlog,omitzero"`
	Lateness *time.Duration `json:"lateness,omitzero"`
}

func (p Point) plus(q Point) Point {
	return Point{p.Succeeded + q.Succeeded, p.Failed + q.Failed, higher(p.Backlog, q.Backlog), higher(p.Lateness, q.Lateness)}
}

func higher[T int | time.Duration](a, b *T) *T {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

// History has the points of each period. The zero value is empty.
type History struct {
	// Slots is by the period's name, and then by slot.
	Slots map[string]map[int64]Point `json:"slots,omitzero"`
	// ReportedAt is when a node last reported.
	ReportedAt time.Time `json:"reported_at,omitzero"`
}

// Add adds a point to the present slot of each period.
func (h *History) Add(now time.Time, point Point) {
	for _, p := range periods {
		h.add(p, p.slot(now), point)
	}
}

func (h *History) add(p Period, slot int64, point Point) {
	if h.Slots == nil {
		h.Slots = map[string]map[int64]Point{}
	}
	if h.Slots[p.Name] == nil {
		h.Slots[p.Name] = map[int64]Point{}
	}
	h.Slots[p.Name][slot] = h.Slots[p.Name][slot].plus(point)
}

// Merge adds other to h, and drops what is more than a period away from now.
func (h *History) Merge(now time.Time, other History) {
	for _, p := range periods {
		for slot, point := range other.Slots[p.Name] {
			h.add(p, slot, point)
		}
		maps.DeleteFunc(h.Slots[p.Name], func(slot int64, _ Point) bool {
			age := p.slot(now) - slot
			return max(age, -age) >= int64(p.Slots)
		})
	}
	if !other.ReportedAt.IsZero() {
		h.ReportedAt = other.ReportedAt
	}
}

// Points returns a point for each slot of a period. The last is the present one.
func (h *History) Points(p Period, now time.Time) []Point {
	points := make([]Point, p.Slots)
	for i := range points {
		points[i] = h.Slots[p.Name][p.slot(p.Start(now, i))]
	}
	return points
}

// Total sums up points.
func Total(points []Point) (total Point) {
	for _, p := range points {
		total = total.plus(p)
	}
	return total
}

// Read returns the stored history.
func Read(ctx context.Context, s store.Store) (History, error) {
	record, err := s.Record(ctx, store.RecordRequest{Name: recordName})
	return decode(record), err
}

// Save merges a node's news into the stored history.
func Save(ctx context.Context, s store.Store, now time.Time, news History) error {
	_, err := s.Record(ctx, store.RecordRequest{Name: recordName, Apply: func(_ time.Time, record store.Record) (_ store.Record, err error) {
		h := decode(record)
		h.Merge(now, news)
		record.Value, err = json.Marshal(h)
		return record, err
	}})
	return err
}

// decode treats a damaged record as an empty one, so that the next Save mends it.
func decode(record store.Record) (h History) {
	if json.Unmarshal(record.Value, &h) != nil {
		return History{}
	}
	return h
}
