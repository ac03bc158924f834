package queue

import (
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// These are in the audit trail's entry for an endpoint that its failures disable. They
// are stored data.
const (
	ActorOuthook   = "outhook"
	ChangeDisabled = "disabled"
)

const (
	// recentHalfLife is how soon the counts of recent attempts are halved.
	recentHalfLife = 15 * time.Minute
	// An endpoint is in trouble with this many recent failures, if they are at least one
	// attempt in troubleShare.
	troubleFailures = 3
	troubleShare    = 5
	// Trouble lasts for about troubleTime after the last failure. Its end moves in steps,
	// since a store indexes it.
	troubleTime = 30 * time.Minute
	troubleStep = 10 * time.Minute
)

func (v *Visit) countSuccess() {
	v.change.Endpoint.Failures = 0
	v.pace.FailingSince, v.pace.Probes, v.pace.ProbeAt = time.Time{}, 0, time.Time{}
	v.countRecent(0)
	v.noticeSuccess()
}

func (v *Visit) countFailure(r *Result, end time.Time) {
	e, rules := &v.change.Endpoint, v.Rules
	e.Failures++
	if v.pace.FailingSince.IsZero() {
		v.pace.FailingSince = Ceil(end)
	}
	if v.probing() {
		pause := rules.MaxPause
		if rules.MinPause <= pause>>v.pace.Probes {
			pause = rules.MinPause << v.pace.Probes
		}
		v.pace.ProbeAt = Ceil(end.Add(pause))
	}
	if e.DisabledReason != "" || !e.DeletedAt.IsZero() {
		return
	}
	v.countRecent(1)
	failingFor := Ceil(end).Sub(v.pace.FailingSince)
	v.noticeFailing(r.Error, failingFor)
	switch {
	case slices.Contains(rules.DisableStatuses, r.Status):
		v.pace.LastStatus = r.Status
		v.disable(store.CauseStatus, fmt.Sprintf("the receiver answered %d", r.Status))
	case rules.DisableFailures > 0 && e.Failures >= rules.DisableFailures && max(0, failingFor) >= rules.DisableAfter:
		v.disable(store.CauseFailures, fmt.Sprintf("%d consecutive failures over %v", e.Failures, failingFor.Round(time.Second)))
	}
}

func (v *Visit) disable(cause store.Cause, reason string) {
	record.Switch{Reason: reason, Cause: cause}.ApplyTo(&v.change.Endpoint)
	v.pace.DisabledAt = v.Now.UTC()
	v.Disabled = true
	v.change.Trail = append(v.change.Trail, store.TrailEntry{
		EndpointID: v.View.Endpoint.ID, Actor: ActorOuthook, Kind: ChangeDisabled,
		Details: record.Encode(record.Change{Fields: []record.FieldChange{
			{Name: "Active", Old: "true", New: "false"}, {Name: "DisabledReason", New: reason},
		}}),
	})
	v.noticeDisabled()
}

// countRecent counts an attempt, with one failure or none, towards the endpoint's share
// of recent failures. An endpoint that has none counts nothing, and so writes nothing.
func (v *Visit) countRecent(failures int) {
	recent := RecentAt(v.pace.Recent, v.Now)
	if recent.Failures == 0 && failures > 0 {
		recent.Since, recent.HalvedAt = v.Now.UTC(), v.Now.UTC()
	}
	recent.Failures += failures
	if recent.Failures > 0 {
		recent.Attempts++
	}
	v.pace.Recent = recent
	switch e := &v.change.Endpoint; {
	case e.DisabledReason != "":
	case recent.Failures < troubleFailures || recent.Failures*troubleShare < recent.Attempts:
		e.TroubledUntil = time.Time{}
	case failures > 0:
		e.TroubledUntil = v.Now.Add(troubleTime).Round(troubleStep).UTC()
	}
}

// RecentAt returns what is left of some counts at a later time.
func RecentAt(r record.Recent, now time.Time) record.Recent {
	if r.Failures == 0 {
		return record.Recent{}
	}
	halvings := max(0, now.Sub(r.HalvedAt)/recentHalfLife)
	r.Attempts >>= halvings
	r.Failures >>= halvings
	r.HalvedAt = r.HalvedAt.Add(halvings * recentHalfLife)
	if r.Failures == 0 {
		return record.Recent{}
	}
	return r
}
