package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery"
)

// nameRecords gives each record an id from its content and from how often that has
// occurred before, so that it keeps the id when other lines change. The time of the
// database's first job goes in too, so that a receiver takes a new database's as new.
func (j *job) nameRecords(firstJob time.Time) {
	j.lines = make(map[string]int, len(j.records))
	occurrences := map[[sha256.Size]byte]int{}
	for i := range j.records {
		r := &j.records[i]
		content := sha256.Sum256(r.data)
		occurrences[content]++
		sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %x %d", firstJob.UnixMicro(), j.url, j.eventType, content, occurrences[content]))
		r.eventID = fmt.Sprintf("evt_%x", sum[:16])
		j.lines[r.eventID] = r.line
	}
}

// recall finds out what earlier runs did with the records. Those that another job left
// undelivered are erased there, so that this one can enqueue them under the same ids.
func (j *job) recall(ctx context.Context, jobs []delivery.Endpoint, url string) error {
	first := slices.MinFunc(jobs, func(a, b delivery.Endpoint) int { return a.CreatedAt.Compare(b.CreatedAt) })
	j.nameRecords(first.CreatedAt)
	j.stored = map[string]bool{}
	for _, e := range jobs {
		q := delivery.DeliveryQuery{EndpointID: e.ID, Limit: batchSize}
		for more := e.URL == url; more; {
			page, err := j.tenant.Deliveries(ctx, q)
			if err != nil {
				return err
			}
			if err := j.takeOver(ctx, page.Items); err != nil {
				return err
			}
			q.After, more = page.Next, page.More
		}
	}
	return nil
}

func (j *job) takeOver(ctx context.Context, earlier []delivery.Delivery) error {
	var undelivered []string
	for _, d := range earlier {
		switch _, ours := j.lines[d.EventID]; {
		case !ours:
		case d.EndpointID == j.id:
			j.stored[d.EventID] = true
		case d.Status == delivery.StatusSucceeded:
			j.stored[d.EventID] = true
			j.elsewhere++
		default:
			undelivered = append(undelivered, d.EventID)
		}
	}
	if len(undelivered) == 0 {
		return nil
	}
	_, err := j.tenant.EraseEvents(ctx, delivery.EventSelector{IDs: undelivered})
	return err
}
