package sqlite_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/sqlite"
)

func TestOneCallRemovesABoundedNumberOfRowsAndBytes(t *testing.T) {
	removers := map[string]func(s *sqlite.Store, ids []string) error{
		"Prune": func(s *sqlite.Store, _ []string) error {
			return errorOf(s.Prune(t.Context(), pruneAll(500)))
		},
		"Prune of a tenant": func(s *sqlite.Store, _ []string) error {
			return errorOf(s.Prune(t.Context(), store.PruneRequest{Tenant: "acme", Limit: 500, Expired: pruneAll(0).Expired}))
		},
		"Erase": func(s *sqlite.Store, _ []string) error {
			return errorOf(s.Erase(t.Context(), store.EraseRequest{Tenant: "acme", Limit: 500}))
		},
		"EraseEvents": func(s *sqlite.Store, ids []string) error {
			return errorOf(s.EraseEvents(t.Context(), store.EraseEventsRequest{Tenant: "acme", IDs: ids, Limit: 500}))
		},
	}
	// Each event is made so heavy that two fit in one call, and three do not.
	for kind, makeHeavy := range map[string]string{
		"payloads":  `UPDATE outhook_event SET payload = zeroblob(1500000), size = 1500000`,
		"responses": `UPDATE outhook_outcome SET attempt = zeroblob(1500000), attempts = 1`,
		"deliveries": `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1400) INSERT INTO outhook_delivery
			SELECT NULL, span, tenant, endpoint, event_seq, id, '' FROM outhook_delivery, n;
			INSERT OR IGNORE INTO outhook_outcome SELECT seq, span, tenant, endpoint, 1, 0, 0, 0, 0, 0, '', '', NULL, 0, NULL FROM outhook_delivery`,
	} {
		path := tempFile(t)
		s, db := open(t, path), appPool(t, path)
		putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
		ids := numbered("e", 2*len(removers)+1)
		require.NoError(t, errorOf(s.Append(t.Context(), appendOf(ids...))))
		require.NoError(t, finishDue(t, s, shop, noResponse))
		execute(t, db, makeHeavy)
		left := len(ids)
		for name, remove := range removers {
			require.NoError(t, remove(s, ids))
			left -= 2
			require.Equal(t, fmt.Sprint(left), value(t, db, "SELECT count(*) FROM outhook_event"), "%s, with heavy %s", name, kind)
		}
	}
}

func TestTheSeqOfARemovedAttemptIsNotUsedAgain(t *testing.T) {
	path := tempFile(t)
	s := open(t, path)
	putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
	attemptsAfter := func(cursor int64, ids ...string) []store.Attempt {
		require.NoError(t, errorOf(s.Append(t.Context(), appendOf(ids...))))
		require.NoError(t, finishDue(t, s, shop, noResponse))
		log, err := s.Attempts(t.Context(), store.AttemptQuery{Tenant: shop.Tenant, EndpointID: shop.ID, After: cursor, Limit: 10})
		require.NoError(t, err)
		return log
	}
	cursor := attemptsAfter(0, numbered("old", 5)...)[4].Seq
	require.NoError(t, errorOf(s.Prune(t.Context(), pruneAll(10))))
	require.NoError(t, s.Close())
	s = open(t, path)
	assert.Len(t, attemptsAfter(cursor, numbered("new", 3)...), 3)
}

func TestListingsCrossSpansAndASweepDropsThoseThatAreEmpty(t *testing.T) {
	const rounds, perRound = 4, 2100
	ctx, path := t.Context(), tempFile(t)
	s, db := open(t, path), appPool(t, path)
	putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
	for round := range rounds {
		require.NoError(t, errorOf(s.Append(ctx, appendOf(numbered(fmt.Sprint(round, "-"), perRound)...))))
		require.NoError(t, finishDue(t, s, shop, noResponse))
	}
	requireListed := func(want int) {
		for _, descending := range []bool{false, true} {
			var listed int
			for after := int64(0); ; {
				page, err := s.Attempts(ctx, store.AttemptQuery{Tenant: shop.Tenant, EndpointID: shop.ID, Descending: descending, After: after, Limit: 999})
				require.NoError(t, err)
				if len(page) == 0 {
					break
				}
				listed += len(page)
				after = page[len(page)-1].Seq
			}
			require.Equal(t, want, listed)
		}
		counts, err := s.Count(ctx, store.CountQuery{Tenant: shop.Tenant})
		require.NoError(t, err)
		require.Equal(t, want, counts.Succeeded)
	}
	requireListed(rounds * perRound)
	require.Equal(t, "5", value(t, db, "SELECT count(*) FROM outhook_span"))

	for left := (rounds - 1) * perRound; left > 0; {
		result, err := s.Prune(ctx, pruneAll(left))
		require.NoError(t, err)
		left -= len(result.Examined)
	}
	require.NoError(t, errorOf(s.Sweep(ctx, store.SweepRequest{Limit: 1})))
	assert.Equal(t, "3", value(t, db, "SELECT count(*) FROM outhook_span"))
	requireListed(perRound)
}

func TestNoByteOfAnErasedEventIsLeftInTheClosedFile(t *testing.T) {
	const users, rounds, perRound = 12, 4, 500
	path, random := tempFile(t), rand.New(rand.NewPCG(1, 1))
	s := open(t, path)
	putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
	mark := func(user int) string { return fmt.Sprintf("<user %02d>", user) }
	text := func(user int) []byte { return []byte(strings.Repeat(mark(user), 1+random.IntN(3<<random.IntN(6)))) }
	userOf := map[string]int{}
	for round := range rounds {
		req := appendOf(numbered(fmt.Sprint("e", round, "-"), perRound)...)
		for i := range req.Events {
			e, user := &req.Events[i], random.IntN(users)
			userOf[e.ID], e.Payload = user, text(user)
			e.Labels = []store.Label{{Name: "order", Value: fmt.Sprint(random.Int(), mark(user))}, {Name: "user", Value: mark(user)}}
		}
		req.Events[0].Payload = bytes.Repeat(req.Events[0].Payload, 1000) // it spills onto other pages
		require.NoError(t, errorOf(s.Append(t.Context(), req)))
		require.NoError(t, finishDue(t, s, shop, func(d store.Delivery) []byte { return text(userOf[d.EventID]) }))
	}
	// Each erasure moves the rows of users who are erased later.
	for user := 1; user < users; user++ {
		for more := true; more; {
			result, err := s.EraseEvents(t.Context(), store.EraseEventsRequest{Tenant: "acme", Labels: []store.Label{{Name: "user", Value: mark(user)}}, Limit: 50})
			require.NoError(t, err)
			more = result.More
		}
	}
	require.NoError(t, s.Close())

	assert.Equal(t, []string{filepath.Base(path)}, namesIn(t, filepath.Dir(path)))
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.True(t, bytes.Contains(file, []byte(mark(0))), "what was kept can be found")
	assert.Zero(t, len(regexp.MustCompile(`<user (0[1-9]|1\d)>`).FindAll(file, -1)), "the marks of erased users")
	assert.Equal(t, "ok", value(t, appPool(t, path), "PRAGMA integrity_check"))
}
