//go:build unix

package main

import "time"

// A measure compares its first contenders with its last ones.
type measure struct {
	name, unit string
	contenders []contender
	// baselines is how many of the contenders, at the end, the others are
	// divided by. Of several, the fastest counts.
	baselines int
	// once is for runs too long to repeat.
	once bool
}

type contender struct {
	name string
	trial
}

// standard is the workload that every other one varies.
func standard(store, system, mode string) trial {
	return trial{Store: store, System: system, Mode: mode, Events: 20_000, Producers: 64, Tenants: 100, FanOut: 1, Bytes: 1024, Nodes: 1}
}

func (t trial) with(change func(*trial)) trial {
	change(&t)
	return t
}

func versus(name, unit string, t trial, peers ...string) measure {
	m := measure{name: name, unit: unit, contenders: []contender{{outhook, t}}, baselines: len(peers)}
	for _, peer := range peers {
		m.contenders = append(m.contenders, contender{peer, t.with(func(t *trial) { t.System = peer })})
	}
	return m
}

func measures() []measure {
	const rate = "events/s"
	sqlite := func(mode string) trial { return standard(onSQLite, outhook, mode) }
	postgres := func(mode string) trial { return standard(onPostgres, outhook, mode) }
	realistic := func(store string) trial {
		return standard(store, outhook, drain).with(func(t *trial) { t.Events, t.Tenants, t.Delay = 50_000, 1000, 200*time.Millisecond })
	}
	away := func(t trial, distance time.Duration) trial {
		return t.with(func(t *trial) { t.Relayed, t.Distance = true, distance })
	}
	all := []measure{
		versus("postgres realistic", rate, realistic(onPostgres), riverQueue),
		versus("sqlite realistic", rate, realistic(onSQLite), riverQueue),
		{name: "sqlite realistic against instant", unit: rate, baselines: 1, contenders: []contender{
			{"200 ms receivers", realistic(onSQLite)},
			{"instant receivers", realistic(onSQLite).with(func(t *trial) { t.Delay = 0 })},
		}},
		{name: "postgres one ordering key", unit: "round trips a delivery", contenders: []contender{
			{"5 ms away", away(postgres(roundTrips), 5*time.Millisecond).with(func(t *trial) { t.Events, t.Tenants, t.Ordered = 300, 1, true })},
		}},
		{name: "postgres drain at a distance", unit: rate, baselines: 1, contenders: []contender{
			{"2 ms away", away(postgres(drain), 2*time.Millisecond)},
			{"no delay", away(postgres(drain), 0)},
		}},
		versus("sqlite end to end", rate, sqlite(endToEnd), riverQueue, goqiteQueue),
		versus("sqlite enqueue", rate, sqlite(enqueueOnly), riverQueue),
		versus("sqlite drain", rate, sqlite(drain).with(func(t *trial) { t.Events = 50_000 }), ceiling),
		versus("sqlite single producer", rate, sqlite(enqueueOnly).with(func(t *trial) { t.Events, t.Producers = 5000, 1 }), riverQueue),
		versus("sqlite idle p99 latency", "ms", sqlite(latency).with(func(t *trial) { t.Events = 500 }), riverQueue),
		versus("postgres end to end", rate, postgres(endToEnd), riverQueue),
	}
	for _, store := range []string{onSQLite, onPostgres} {
		all = append(all, ownMeasures(store)...)
	}
	return append(all, measure{name: "postgres nodes", unit: rate, baselines: 1, contenders: []contender{
		{"three nodes", postgres(endToEnd).with(func(t *trial) { t.Nodes = 3 })},
		{"one node", postgres(endToEnd)},
	}})
}

// ownMeasures compare Outhook with itself.
func ownMeasures(store string) []measure {
	base, draining := standard(store, outhook, endToEnd), standard(store, outhook, drain)
	beside := func(ballast string, rows int) trial {
		return draining.with(func(t *trial) { t.Ballast, t.BallastRows = ballast, rows })
	}
	return []measure{
		{name: store + " ten times the size", unit: "events/s", baselines: 1, contenders: []contender{
			{"200,000 events", base.with(func(t *trial) { t.Events *= 10 })},
			{"20,000 events", base},
		}},
		{name: store + " drain beside", unit: "events/s", baselines: 1, contenders: []contender{
			{"1,000,000 on a stuck endpoint", beside(stuckEndpoint, 1_000_000)},
			{"1,000,000 behind one key", beside(stuckKey, 1_000_000)},
			{"100,000 idle endpoints", beside(idleEndpoints, 100_000)},
			{"nothing", draining},
		}},
		{name: store + " shapes", unit: "deliveries/s", contenders: []contender{
			{"fan-out to 100 endpoints", base.with(func(t *trial) { t.Events, t.Tenants, t.FanOut = 500, 1, 100 })},
			{"one hot endpoint", base.with(func(t *trial) { t.Tenants = 1 })},
			{"10 KB, TLS, 50 ms receiver", base.with(func(t *trial) { t.Events, t.Bytes, t.TLS, t.Delay = 10_000, 10_000, true, 50*time.Millisecond })},
		}},
		{name: store + " peak memory", unit: "MB", once: true, contenders: []contender{
			{"draining 1,000,000", standard(store, outhook, memory).with(func(t *trial) { t.Events = 1_000_000 })},
		}},
		{name: store + " idle", unit: "% of a core", once: true, contenders: []contender{{outhook, standard(store, outhook, idle)}}},
	}
}
