package main

import (
	"cmp"
	"strconv"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/staff"
)

// This file has the tenants in trouble and the nodes, as status prints them.

type troubleList struct {
	Tenants []troubledRecord `json:"tenants_in_trouble"`
	// Cut says what the list leaves out.
	Cut string `json:"cut,omitempty"`
}

type troubledRecord struct {
	Tenant   string          `json:"tenant"`
	Pending  int             `json:"pending"`
	Dead     int             `json:"dead_in_24_hours"`
	MoreDead bool            `json:"more_dead,omitempty"`
	Troubles []troubleRecord `json:"troubles"`
}

type troubleRecord struct {
	Kind       delivery.TroubleKind `json:"kind"`
	Since      time.Time            `json:"since,omitzero"`
	Endpoints  int                  `json:"endpoints,omitempty"`
	EndpointID string               `json:"worst_endpoint_id,omitempty"`
	Failures   int                  `json:"failures,omitempty"`
	Attempts   int                  `json:"attempts,omitempty"`
	Plan       string               `json:"missing_plan,omitempty"`
	Contract   string               `json:"missing_contract,omitempty"`
}

func troubleListOf(report delivery.TroubleReport) troubleList {
	return troubleList{Cut: staff.LeftOut(report), Tenants: recordsOf(report.Tenants, func(t delivery.TroubledTenant) troubledRecord {
		return troubledRecord{t.ID, t.Pending, t.Dead, t.MoreDead, recordsOf(t.Troubles, func(t delivery.Trouble) troubleRecord { return troubleRecord(t) })}
	})}
}

func (l troubleList) write(p *page) {
	if len(l.Tenants) == 0 {
		return
	}
	p.gap()
	p.row("TENANT", "PENDING", "DEAD IN 24 H", "SINCE", "WORST ENDPOINT", "TROUBLE")
	for _, tenant := range l.Tenants {
		name, pending, dead := tenantText(tenant.Tenant), strconv.Itoa(tenant.Pending), strconv.Itoa(tenant.Dead)
		if tenant.MoreDead {
			dead = "over " + dead
		}
		for _, t := range tenant.Troubles {
			p.row(name, pending, dead, cmp.Or(timeText(t.Since), "-"), cmp.Or(t.EndpointID, "-"), staff.Describe(delivery.Trouble(t)))
			pending, dead = "", ""
		}
	}
	if l.Cut != "" {
		p.heading("%s", l.Cut)
	}
}

type nodeRecord struct {
	ID        string    `json:"id"`
	Host      string    `json:"host"`
	StartedAt time.Time `json:"started_at"`
	SeenAt    time.Time `json:"seen_at"`
	Gone      bool      `json:"gone"`
	Fault     string    `json:"fault,omitempty"`
	Lateness  float64   `json:"lateness_seconds"`
	Contracts []string  `json:"contracts,omitempty"`
	Plans     []string  `json:"plans,omitempty"`
}

func nodeRecordOf(n delivery.Node) nodeRecord {
	return nodeRecord{n.ID, n.Host, n.StartedAt, n.SeenAt, n.Gone, staff.Fault(n), n.Lateness.Seconds(), n.Contracts, n.Plans}
}

func writeNodes(p *page, nodes []nodeRecord) {
	if len(nodes) == 0 {
		return
	}
	p.gap()
	p.row("NODE", "HOST", "STARTED", "LAST SEEN", "STATE")
	for _, n := range nodes {
		p.row(n.ID, n.Host, timeText(n.StartedAt), timeText(n.SeenAt), cmp.Or(n.Fault, "well"))
	}
}
