package mysql_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
)

// warm has a store's pool open several connections.
func warm(t *testing.T, n node) {
	var pings sync.WaitGroup
	for range 30 {
		pings.Go(func() { assert.NoError(t, n.Ping(t.Context())) })
	}
	pings.Wait()
}

func TestAfterAFailoverTheFirstCallReachesTheNewPrimary(t *testing.T) {
	mysqltest.Long(t)
	t.Parallel()
	primary, replica := mysqltest.StartPair(t)
	ctx, address := bounded(t), mysqltest.Relay(t, primary.AppURL())
	nodes := map[string]node{
		"own pool":  newNode(t, open(t, address.URL()), "acme"),
		"lent pool": newNode(t, openOn(t, mysqltest.Pool(t, address.URL()))),
	}
	worker := newNode(t, open(t, address.URL()))
	for name, n := range nodes {
		must(n.Enqueue(ctx, event("acme", name[:3]+"-before")))
		warm(t, n)
	}
	warm(t, worker)
	placed := worker.feed("acme")

	primary.HandOver(t, replica)
	address.Redirect(t, replica.AppURL())
	for name, n := range nodes {
		require.NoError(t, errorOf(n.Enqueue(ctx, event("acme", name[:3]+"-after"))), name)
	}
	assert.ElementsMatch(t, []string{"own-before", "len-before", "own-after", "len-after"}, worker.deliver())
	feed := newNode(t, open(t, replica.AppURL())).feed("acme")
	require.Len(t, feed, 4)
	assert.Equal(t, placed, feed[:2], "new positions follow those that the old primary gave out")
}

// The server itself would let this user write.
func TestAReadOnlyServerOpensAndListsButTakesNoWriteEvenFromAPrivilegedUser(t *testing.T) {
	mysqltest.Long(t)
	t.Parallel()
	server, ctx := mysqltest.StartServer(t), bounded(t)
	must(newNode(t, open(t, server.URL()), "acme").Enqueue(ctx, event("acme", "before")))
	mysqltest.Exec(t, server.URL(), "SET GLOBAL read_only = ON")

	n := newNode(t, open(t, server.URL()))
	assert.ErrorContains(t, n.Ping(ctx), "read-only")
	assert.ErrorContains(t, errorOf(n.Enqueue(ctx, event("acme", "refused"))), "read-only")
	assert.ErrorContains(t, n.Tenant("acme").PauseEndpoint(ctx, "shop"), "read-only")
	assert.Equal(t, 1, must(n.Stats(ctx)).Pending)

	mysqltest.Exec(t, server.URL(), "SET GLOBAL read_only = OFF")
	assert.NoError(t, n.Ping(ctx))
	assert.Equal(t, []string{"before"}, n.deliver())
}

func TestANodeThatGoesSilentInMidWriteHoldsOnlyItsEndpointAndBothNodesGoOn(t *testing.T) {
	mysqltest.Long(t)
	mysqltest.SkipOnVitess(t, "it ends such transactions by its own timeout")
	t.Parallel()
	url, ctx := mysqltest.URL(t), bounded(t)
	relay := mysqltest.Relay(t, url)
	healthy, silent := newNode(t, open(t, url), "held", "free"), newNode(t, open(t, relay.URL()))
	must(healthy.Enqueue(ctx, event("held", "held")))
	must(healthy.Enqueue(ctx, event("free", "free")))
	warm(t, silent)

	holding, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- errorOf(silent.Store().Update(ctx, store.UpdateRequest{
			Targets: []store.Target{{Key: store.Key{Tenant: "held", ID: "shop"}}},
			Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
				relay.SilenceAfter(10)
				close(holding)
				return []store.Change{{Endpoint: views[0].Endpoint}}, nil
			},
		}))
	}()
	<-holding
	sent := healthy.deliver()
	require.NotEmpty(t, sent)
	assert.Equal(t, "free", sent[0])
	require.NoError(t, healthy.Tenant("held").ResumeEndpoint(ctx, "shop"), "this waits until the server has ended the silent session")
	assert.Equal(t, []string{"free", "held"}, append(sent, healthy.deliver()...))

	require.ErrorContains(t, <-ended, "has not answered")
	assert.NoError(t, errorOf(silent.Enqueue(ctx, event("free", "again"))), "its other silent connections were dropped too")
}
