package e2e

import (
	"testing"

	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
)

// cluster is database servers that a test has to itself.
type cluster struct {
	primary interface {
		Restart(testing.TB)
		Crash(testing.TB)
	}
	// handOver makes another server the primary, and returns its URL. The old one
	// keeps its connections, and refuses writes.
	handOver func() string
	// paths lead to the primary: one for each node of a fleet, and last the test's own.
	paths []path
	own   database
}

// path is a relay to a server.
type path interface {
	URL() string
	Redirect(t testing.TB, url string)
	SilenceAfter(bytes int)
	Silences() int
}

func newPostgresCluster(t *testing.T) *cluster {
	primary := pgtest.StartCluster(t)
	var retired *pgtest.Cluster
	c := &cluster{primary: primary}
	c.handOver = func() string {
		if retired != nil {
			retired.Remove(t)
		}
		standby := primary.Standby(t)
		primary.HandOver(t, standby)
		retired, primary, c.primary = primary, standby, standby
		return primary.URL()
	}
	c.connect(func() path { return pgtest.Relay(t, primary.URL()) })
	return c
}

func newMySQLCluster(t *testing.T) *cluster {
	primary, replica := mysqltest.StartPair(t)
	c := &cluster{primary: primary}
	c.handOver = func() string {
		primary.HandOver(t, replica)
		primary, replica, c.primary = replica, primary, replica
		return primary.AppURL()
	}
	c.connect(func() path { return mysqltest.Relay(t, primary.AppURL()) })
	return c
}

func (c *cluster) connect(relay func() path) {
	for range len(zones) + 1 {
		c.paths = append(c.paths, relay())
	}
	c.own = database(c.paths[len(zones)].URL())
}

func (c *cluster) nodeRoutes() (routes []database) {
	if c != nil {
		for _, p := range c.paths[:len(zones)] {
			routes = append(routes, database(p.URL()))
		}
	}
	return routes
}

func (c *cluster) failOver(t *testing.T) {
	url := c.handOver()
	for _, p := range c.paths {
		p.Redirect(t, url)
	}
}
