//go:build unix

package main

import (
	"fmt"
	"slices"
	"time"
)

const rate = "events/s"

// A measure compares its first contenders with its last ones.
type measure struct {
	name, unit string
	contenders []contender
	// baselines is how many of the contenders, at the end, the others are
	// divided by. Of several, the best counts.
	baselines int
	// once is for runs too long to repeat.
	once bool
}

type contender struct {
	name string
	trial
}

// standard is the workload that every other one varies.
func standard(store, mode string) trial {
	return trial{Store: store, System: outhook, Mode: mode, Events: 20_000, Producers: 64, Tenants: 100, FanOut: 1, Bytes: 1024, Nodes: 1}
}

// realistic drains a full queue to many tenants whose receivers take a while.
func realistic(store string) trial {
	return standard(store, drain).with(func(t *trial) { t.Events, t.Tenants, t.Delay = 50_000, 1000, 200*time.Millisecond })
}

func (t trial) with(change func(*trial)) trial {
	change(&t)
	return t
}

func (t trial) times(events int) trial { return t.with(func(t *trial) { t.Events = events }) }

func (t trial) away(distance time.Duration) trial {
	return t.with(func(t *trial) { t.Relayed, t.Distance = true, distance })
}

// A peer is another system, and the numbers of workers to try it with. Its best counts.
type peer struct {
	system  string
	workers []int
}

func withWorkers(system string, workers ...int) peer { return peer{system, workers} }

func versus(name, unit string, t trial, peers ...peer) measure {
	m := measure{name: name, unit: unit, contenders: []contender{{outhook, t}}}
	for _, p := range peers {
		for _, workers := range p.workers {
			c := contender{p.system, t.with(func(t *trial) { t.System, t.Workers = p.system, workers })}
			if len(p.workers) > 1 {
				c.name = fmt.Sprintf("%s, %d workers", p.system, workers)
			}
			m.contenders = append(m.contenders, c)
			m.baselines++
		}
	}
	return m
}

// against compares Outhook with itself, as it is in the last contender.
func against(name, unit string, contenders ...contender) measure {
	return measure{name: name, unit: unit, contenders: contenders, baselines: 1}
}

func measures() []measure {
	return slices.Concat(realConditions(), peers(), ownMeasures(onSQLite), ownMeasures(onPostgres), servers())
}

// realConditions have receivers that take a while, or a database that is some way off.
func realConditions() []measure {
	return []measure{
		versus("postgres realistic", rate, realistic(onPostgres), withWorkers(riverQueue, 2000, 4000, 8000)),
		versus("sqlite realistic", rate, realistic(onSQLite), withWorkers(riverQueue, 2000, 4000, 8000)),
		against("sqlite realistic against instant", rate,
			contender{"200 ms receivers", realistic(onSQLite)},
			contender{"instant receivers", realistic(onSQLite).with(func(t *trial) { t.Delay = 0 })}),
		{name: "postgres one ordering key", unit: "round trips a delivery", contenders: []contender{
			{"5 ms away", standard(onPostgres, roundTrips).away(5 * time.Millisecond).with(func(t *trial) { t.Events, t.Tenants, t.Ordered = 300, 1, true })},
		}},
		against("postgres drain at a distance", rate,
			contender{"2 ms away", standard(onPostgres, drain).away(2 * time.Millisecond)},
			contender{"no delay", standard(onPostgres, drain).away(0)}),
	}
}

func peers() []measure {
	return []measure{
		versus("sqlite end to end", rate, standard(onSQLite, endToEnd), withWorkers(riverQueue, 100, 500, 2000), withWorkers(goqiteQueue, 16, 64)),
		versus("sqlite enqueue", rate, standard(onSQLite, enqueueOnly), withWorkers(riverQueue, 500)),
		versus("sqlite drain", rate, standard(onSQLite, drain).times(50_000), withWorkers(ceiling, 64)),
		versus("sqlite single producer", rate, standard(onSQLite, enqueueOnly).times(5000).with(func(t *trial) { t.Producers = 1 }), withWorkers(riverQueue, 500)),
		versus("sqlite idle p99 latency", "ms", standard(onSQLite, latency).times(500), withWorkers(riverQueue, 500)),
		versus("postgres end to end", rate, standard(onPostgres, endToEnd), withWorkers(riverQueue, 100, 500, 2000)),
	}
}

// ownMeasures are those of Outhook alone that each store has.
func ownMeasures(store string) []measure {
	base, draining := standard(store, endToEnd), standard(store, drain)
	beside := func(ballast string, rows int) trial {
		return draining.with(func(t *trial) { t.Ballast, t.BallastRows = ballast, rows })
	}
	nextTo := func(mode, neighbour string, endpoints int) trial {
		return standard(store, mode).times(100).with(func(t *trial) { t.Neighbour, t.NeighbourEndpoints = neighbour, endpoints })
	}
	return []measure{
		against(store+" ten times the size", rate, contender{"200,000 events", base.times(200_000)}, contender{"20,000 events", base}),
		against(store+" drain beside", rate,
			contender{"1,000,000 on a stuck endpoint", beside(stuckEndpoint, 1_000_000)},
			contender{"1,000,000 behind one key", beside(stuckKey, 1_000_000)},
			contender{"100,000 idle endpoints", beside(idleEndpoints, 100_000)},
			contender{"nothing", draining}),
		against(store+" retention", rate,
			contender{"removing as much as arrives", base.times(60_000).with(func(t *trial) { t.Retention = time.Second })},
			contender{"removing nothing", base.times(60_000)}),
		against(store+" median enqueue beside", "ms",
			contender{"50 endpoints of 1,000 types", nextTo(enqueueTime, manyTypes, 0)},
			contender{"3,000 endpoints", nextTo(enqueueTime, manyEndpoints, 3000)},
			contender{"nothing", nextTo(enqueueTime, "", 0)}),
		against(store+" median delay beside", "ms",
			contender{"1,500 endpoints", nextTo(medianDelay, manyEndpoints, 1500)},
			contender{"nothing", nextTo(medianDelay, "", 0)}),
		{name: store + " shapes", unit: "deliveries/s", contenders: []contender{
			{"fan-out to 100 endpoints", base.with(func(t *trial) { t.Events, t.Tenants, t.FanOut = 500, 1, 100 })},
			{"one hot endpoint", base.with(func(t *trial) { t.Tenants = 1 })},
			{"10 KB, TLS, 50 ms receiver", base.with(func(t *trial) { t.Events, t.Bytes, t.TLS, t.Delay = 10_000, 10_000, true, 50*time.Millisecond })},
		}},
		{name: store + " peak memory", unit: "MB", once: true, contenders: []contender{
			{"draining 1,000,000", standard(store, memory).times(1_000_000)},
			{"realistic, over TLS", realistic(store).with(func(t *trial) { t.Mode, t.TLS = memory, true })},
			{"5 MiB to 192 slow endpoints", standard(store, memory).with(func(t *trial) {
				t.Events, t.Tenants, t.FanOut, t.Bytes, t.Delay = 1, 1, 192, 5<<20, 1500*time.Millisecond
			})},
		}},
		{name: store + " find by label", unit: "p99 ms", once: true, contenders: []contender{
			{"among 1,000,000 events", standard(store, findByLabel).times(1_000_000).with(func(t *trial) { t.Labelled, t.Bytes = true, 100 })},
		}},
		{name: store + " idle", unit: "% of a core", once: true, contenders: []contender{{outhook, standard(store, idle)}}},
		storedBytesOn(store),
	}
}

func storedBytesOn(store string) measure {
	return measure{name: store + " stored", unit: "bytes an event", once: true, contenders: []contender{{outhook, standard(store, storedBytes).times(100_000)}}}
}

// servers are the measures that only a database server has.
func servers() []measure {
	postgres := standard(onPostgres, endToEnd)
	return []measure{
		{name: "postgres WAL", unit: "bytes a drained delivery", once: true, contenders: []contender{
			{"realistic", realistic(onPostgres).with(func(t *trial) { t.Mode = walBytes })},
		}},
		against("postgres nodes", rate, contender{"three nodes", postgres.with(func(t *trial) { t.Nodes = 3 })}, contender{"one node", postgres}),
		against("postgres old snapshot", rate,
			contender{"held throughout", postgres.times(100_000).with(func(t *trial) { t.Neighbour = oldSnapshot })},
			contender{"none", postgres.times(100_000)}),
		against("mysql end to end", rate, contender{"MySQL", standard(onMySQL, endToEnd)}, contender{"PostgreSQL", postgres}),
		against("mysql realistic", rate, contender{"MySQL", realistic(onMySQL)}, contender{"PostgreSQL", realistic(onPostgres)}),
		storedBytesOn(onMySQL),
	}
}
