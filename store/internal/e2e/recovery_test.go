package e2e

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/internal/pgtest"
)

func TestRecoverDeliversExactlyWhatADisabledEndpointMissed(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		var down atomic.Bool
		rc := newReceiver(t, func(*request) int {
			if down.Load() {
				return http.StatusBadGateway
			}
			return http.StatusNoContent
		})
		d := running(t, db.open(t), delivery.Config{Contract: delivery.Contract{
			Retry: quickRetries(3), Disable: delivery.DisableRule{Failures: 20}, Probe: delivery.ProbeRule{Never: true},
		}})
		acme := d.Tenant("acme")
		rc.subscribe(acme, "shop")
		bystander := newReceiver(t, nil)
		bystander.subscribe(acme, "other")
		// The missed events span more than one of Recover's batches.
		before, failing, whileDisabled := numbered("before", 5), numbered("failing", 20), numbered("disabled", 600)
		enqueue(t, d, events("acme", before...)...)
		awaitIdle(t, d)

		down.Store(true)
		enqueue(t, d, events("acme", failing...)...)
		awaitIdle(t, d)
		endpoint, err := acme.Endpoint(t.Context(), "shop")
		require.NoError(t, err)
		require.False(t, endpoint.Active)
		require.NoError(t, acme.DisableEndpoint(t.Context(), "other"))
		enqueue(t, d, events("acme", whileDisabled...)...)
		_, err = acme.Recover(t.Context(), delivery.RecoverRequest{EndpointID: "shop"})
		require.ErrorIs(t, err, delivery.ErrDisabled)

		down.Store(false)
		require.NoError(t, acme.EnableEndpoint(t.Context(), "shop"))
		require.NoError(t, acme.EnableEndpoint(t.Context(), "other"))
		for _, want := range []int{len(failing) + len(whileDisabled), 0} {
			result, err := acme.Recover(t.Context(), delivery.RecoverRequest{EndpointID: "shop"})
			require.NoError(t, err)
			assert.Equal(t, want, result.Queued)
			awaitIdle(t, d)
		}
		assert.ElementsMatch(t, slices.Concat(before, failing, whileDisabled), rc.got())
		assert.ElementsMatch(t, slices.Concat(before, failing), bystander.got())
	})
}

func TestABadCursorAnUnknownIDAndAnotherTenantsIDChangeNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		ctx, d := t.Context(), dispatcher(t, db.open(t), delivery.Config{})
		acme, stranger := d.Tenant("acme"), d.Tenant("Acme")
		newReceiver(t, nil).subscribe(acme, "shop")
		later := event("acme", "later")
		later.SendAt = farOff
		enqueue(t, d, event("acme", "sent"), later)
		runOnce(t, d)
		before := deliveries(t, acme)
		endpoint, err := acme.Endpoint(ctx, "shop")
		require.NoError(t, err)

		for _, c := range []struct {
			tenant                             *delivery.Tenant
			endpoint, event, finished, pending string
		}{
			{acme, "unknown", "unknown", "unknown", "unknown"},
			{acme, "sh\x00op", "\xff", "' OR 1=1 --", "%"},
			{stranger, "shop", "sent", before[0].ID, before[1].ID},
			{d.Tenant(""), "shop", "sent", before[0].ID, before[1].ID},
		} {
			for name, err := range map[string]error{
				"Endpoint":        errorOf(c.tenant.Endpoint(ctx, c.endpoint)),
				"EndpointStats":   errorOf(c.tenant.EndpointStats(ctx, c.endpoint)),
				"DisableEndpoint": c.tenant.DisableEndpoint(ctx, c.endpoint),
				"DeleteEndpoint":  c.tenant.DeleteEndpoint(ctx, c.endpoint),
				"RotateSecret":    errorOf(c.tenant.RotateSecret(ctx, delivery.RotateRequest{EndpointID: c.endpoint})),
				"Recover":         errorOf(c.tenant.Recover(ctx, delivery.RecoverRequest{EndpointID: c.endpoint})),
				"SendTest":        errorOf(c.tenant.SendTest(ctx, delivery.TestRequest{EndpointID: c.endpoint})),
				"Event":           errorOf(c.tenant.Event(ctx, c.event)),
				"Delivery":        errorOf(c.tenant.Delivery(ctx, c.finished)),
				"Attempts":        errorOf(c.tenant.Attempts(ctx, delivery.AttemptQuery{DeliveryID: c.finished})),
				"Replay":          c.tenant.Replay(ctx, c.finished),
				"Cancel":          c.tenant.Cancel(ctx, c.pending),
			} {
				assert.ErrorIs(t, err, delivery.ErrNotFound, "%s by %q of %q", name, c.tenant.ID(), c.endpoint)
			}
		}

		_, own := readFeed(t, acme, "")
		_, foreign := readFeed(t, stranger, "")
		for _, cursor := range []string{"12", own[1:], own + "A", foreign} {
			assert.ErrorContains(t, errorOf(acme.Feed(ctx, delivery.FeedQuery{After: cursor})), "not a cursor")
		}
		assert.ErrorContains(t, errorOf(acme.Deliveries(ctx, delivery.DeliveryQuery{After: own})), "not a cursor")

		assert.Equal(t, before, deliveries(t, acme))
		after, err := acme.Endpoint(ctx, "shop")
		require.NoError(t, err)
		assert.Equal(t, endpoint, after)
	})
}

func errorOf[T any](_ T, err error) error { return err }

// contents is all that a thief would get: SQLite's files, or a dump.
func (db database) contents(t *testing.T) (all []byte) {
	t.Helper()
	if db.isMySQL() {
		return db.mysqlContents(t)
	}
	if db.isPostgres() {
		// Escaped, bytea shows text as text.
		dump := exec.Command(pgtest.Bin(t, "pg_dump"), "--no-owner", "--dbname", string(db))
		dump.Env, dump.Stderr = append(os.Environ(), "PGOPTIONS=-c bytea_output=escape"), t.Output()
		all, err := dump.Output()
		require.NoError(t, err)
		return all
	}
	files, err := os.ReadDir(filepath.Dir(string(db)))
	require.NoError(t, err)
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(filepath.Dir(string(db)), file.Name()))
		require.NoError(t, err)
		all = append(all, content...)
	}
	return all
}

func TestAFeedCursorAndTheQueueSurviveADumpAndRestore(t *testing.T) {
	t.Parallel()
	rc, original := newReceiver(t, nil), newPostgres(t)
	d := dispatcher(t, original.open(t), delivery.Config{})
	rc.subscribe(d.Tenant("acme"), "shop")
	read, unread := numbered("read", 10), numbered("unread", 10)
	enqueue(t, d, events("acme", read...)...)
	runOnce(t, d)
	_, cursor := readFeed(t, d.Tenant("acme"), "")
	// Another reader is further on, and no reader has reached the rest.
	enqueue(t, d, events("acme", unread[:5]...)...)
	readFeed(t, d.Tenant("acme"), cursor)
	enqueue(t, d, events("acme", unread[5:]...)...)

	d = dispatcher(t, original.backedUp(t).open(t), delivery.Config{})
	enqueue(t, d, event("acme", read[0]), event("acme", "new"))
	got, _ := readFeed(t, d.Tenant("acme"), cursor)
	assert.Equal(t, append(unread, "new"), got)
	runOnce(t, d)
	assert.ElementsMatch(t, slices.Concat(read, got), rc.got())
}

// marker is in each secret part of an endpoint, but for the signing secret.
const marker = "hunter2"

var encrypted = delivery.Config{EncryptionKeys: []signing.Secret{signing.NewSecret()}}

// useSecrets creates endpoints, edits some, and sends to them.
func useSecrets(t *testing.T, d *delivery.Dispatcher, rc *receiver, ids []string) {
	acme := d.Tenant("acme")
	for i, id := range ids {
		url := strings.Replace(rc.url, "://", "://user:"+marker+"@", 1) + "/" + marker + "?token=" + marker
		_, err := acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{
			// Some records are too long for a page.
			ID: id, URL: url, Secret: secret, Headers: map[string]string{"X-Token": strings.Repeat(marker, 1+i*i%5*i*7)},
		})
		require.NoError(t, err)
		if i%7 == 0 {
			_, err = acme.RotateSecret(t.Context(), delivery.RotateRequest{EndpointID: id})
			require.NoError(t, err)
		}
	}
	job := event("acme", "job")
	job.EndpointID, job.CallbackURL = ids[0], rc.url+"/jobs/"+marker
	enqueue(t, d, event("acme", "all"), job)
	require.Equal(t, len(ids)+1, runOnce(t, d).Succeeded)
	require.NoError(t, acme.DeleteEndpoint(t.Context(), ids[1]))
}

// secretsIn counts the secrets that can be read in a database.
func secretsIn(t *testing.T, db database) int {
	content := db.contents(t)
	require.True(t, bytes.Contains(content, []byte("order.placed")), "the data is there")
	return bytes.Count(content, []byte(marker)) + bytes.Count(content, []byte(strings.TrimPrefix(secret.Reveal(), "whsec_")[:16]))
}

func TestWithEncryptionOnNoSecretIsInTheFileOrTheDump(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		s := db.open(t)
		useSecrets(t, dispatcher(t, s, encrypted), newReceiver(t, nil), numbered("shop", 10))
		require.NoError(t, s.Close())
		assert.Zero(t, secretsIn(t, db))
	})
}

func TestTurningEncryptionOnLeavesNoOldSecretInTheFileOrTheDump(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		rc, ids, s := newReceiver(t, nil), numbered("shop", 60), db.open(t)
		useSecrets(t, dispatcher(t, s, delivery.Config{}), rc, ids)
		require.NoError(t, s.Close())
		require.Positive(t, secretsIn(t, db))

		s = db.open(t)
		d := dispatcher(t, s, encrypted)
		result, err := d.Reencrypt(t.Context(), delivery.ReencryptRequest{})
		require.NoError(t, err)
		assert.Equal(t, delivery.ReencryptResult{Rewritten: len(ids) - 1}, result)
		enqueue(t, d, event("acme", "afterwards"))
		assert.Equal(t, len(ids)-1, runOnce(t, d).Succeeded)
		require.NoError(t, s.Close())
		assert.Zero(t, secretsIn(t, db))
	})
}
