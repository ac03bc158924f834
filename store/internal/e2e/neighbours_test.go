package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

func TestOnPostgreSQLEndpointsThatASilentNodeHoldsKeepNoOtherWaiting(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	answer := make(chan struct{})
	rc := newReceiver(t, func(r *request) int {
		if r.eventID == "held" {
			select {
			case <-answer:
			case <-t.Context().Done():
			}
		}
		return http.StatusNoContent
	})
	d := running(t, db.open(t), delivery.Config{})
	held := numbered("ep", 20) // more than the pool has connections
	for _, id := range held {
		rc.subscribe(d.Tenant("held"), id)
	}
	rc.subscribe(d.Tenant("acme"), "shop")
	enqueue(t, d, event("held", "held"))
	await(t, "their requests are in flight", func() bool { return len(rc.seen()) == len(held) })

	// The locks outlast the rest of the test, so what arrives did not wait for them.
	silent, err := sqlPool(t, "pgx", string(db)).BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = silent.ExecContext(t.Context(), "SELECT FROM outhook_turn WHERE tenant = 'held' FOR NO KEY UPDATE")
	require.NoError(t, err)
	close(answer)
	enqueue(t, d, event("held", "queued"))
	for _, id := range numbered("passing", 30) {
		enqueue(t, d, event("acme", id))
		rc.await(id)
	}
	await(t, "their results are saved", func() bool { return stats(t, d).Succeeded == 30 })

	require.NoError(t, silent.Rollback())
	awaitIdle(t, d)
	assert.Len(t, rc.seen(), 30+2*len(held), "nothing was sent twice")
}

func TestOnSQLiteARowDamagedByHandHurtsOnlyItsEndpointWhichHealthNames(t *testing.T) {
	t.Parallel()
	db, rc := newSQLite(t), newReceiver(t, nil)
	web := dispatcher(t, db.open(t), delivery.Config{})
	for _, tenant := range []string{"a", "damaged", "z"} {
		rc.subscribe(web.Tenant(tenant), "shop")
		enqueue(t, web, event(tenant, tenant))
	}
	byHand := sqlPool(t, "sqlite", string(db)+"?_pragma=busy_timeout(60000)")
	set := func(value string) {
		_, err := byHand.ExecContext(t.Context(), fmt.Sprintf("UPDATE outhook_pending SET updated_at = %s WHERE tenant = 'damaged'", value))
		require.NoError(t, err)
	}
	set("'2026-03-01 12:00:00'")

	d := running(t, db.open(t), delivery.Config{})
	rc.await("a")
	rc.await("z")
	enqueue(t, d, event("a", "later"))
	rc.await("later")
	onlyDamaged := regexp.MustCompile(`^endpoint "shop" of tenant "damaged" is held up: .*$`)
	await(t, "Health names the endpoint alone", func() bool { return onlyDamaged.MatchString(fmt.Sprint(d.Health())) })

	set("0")
	rc.await("damaged")
	await(t, "Health is well", func() bool { return d.Health() == nil })
}
