package formats_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
)

var write3 = flag.Bool("formats.write3", false, "write the files of version 3 again; never do so once it has been released")

// TestWriteVersion3 leaves retries that are due within a minute. Wait that long before
// testing its files.
func TestWriteVersion3(t *testing.T) {
	if !*write3 {
		t.Skip("this writes files in testdata, and needs -formats.write3, pg_dump and MariaDB")
	}
	for _, name := range version3Files {
		db := newDatabase(t, strings.Split(name, ".")[1])
		s := must(db.open(t.Context(), false, quiet))
		memory := must(json.MarshalIndent(fill3(t, s), "", "\t"))
		require.NoError(t, s.Close())
		require.NoError(t, os.WriteFile(filepath.Join("testdata", name), db.dump(t), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join("testdata", memoryOf(name)), append(memory, '\n'), 0o600))
	}
}

// dump returns what load takes.
func (db database) dump(t *testing.T) []byte {
	var command *exec.Cmd
	switch db.kind() {
	case "postgres":
		command = exec.Command(pgtest.Bin(t, "pg_dump"), "--inserts", "--no-owner", string(db))
	case "mysql":
		address := must(url.Parse(string(db)))
		password, _ := address.User.Password()
		command = exec.Command("mariadb-dump", "--no-defaults", "--compact", "--hex-blob", "--protocol=tcp", "--host="+address.Hostname(),
			"--port="+address.Port(), "--user="+address.User.Username(), "--password="+password, address.Path[1:])
	default:
		db.exec(t, `VACUUM`)
		return must(os.ReadFile(string(db)))
	}
	command.Stderr = t.Output()
	// Comments, and commands that are meant for the servers' own clients.
	extras := regexp.MustCompile(`(?m)^(--|\\|/\*).*\n`)
	return regexp.MustCompile(`\n{3,}`).ReplaceAll(extras.ReplaceAll(must(command.Output()), nil), []byte("\n\n"))
}

func event3(id, endpointID string) delivery.Event {
	return delivery.Event{
		Tenant: "acme", ID: id, EndpointID: endpointID, Type: "invoice.paid", IdempotencyKey: "key-of-" + id,
		Data: json.RawMessage(`{"z":1, "a":"<ñ>"}`), Labels: map[string]string{"event": id},
	}
}

func answer3(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
	status, special := map[string]int{"gone": http.StatusGone, "order-1": http.StatusServiceUnavailable}[req.EventID]
	if !special {
		status = http.StatusOK
	}
	return &delivery.Response{Status: status, Body: []byte("\x00\xff answer")}, nil
}

// fill3 leaves rows in every table, and work of every kind.
func fill3(t *testing.T, s store.Store) (was remembered3) {
	ctx, sent := t.Context(), &deliverytest.Recorder{Transport: delivery.TransportFunc(answer3)}
	d := dispatcher3(s, sent, func(delivery.Notice) error { return errors.New("not now") })
	acme := d.Tenant("acme").As("ana")

	must(d.EnqueueBatch(ctx, []delivery.Event{event3("read", ""), event3("unread", "")}))
	was.Expired = must(acme.Feed(ctx, delivery.FeedQuery{Limit: 1})).Next
	must(s.Prune(ctx, store.PruneRequest{AllTenants: true, Limit: 10, Expired: func(time.Time, store.Candidate) bool { return true }}))
	must(s.Sweep(ctx, store.SweepRequest{Limit: 10}))

	require.NoError(t, acme.SetPlan(ctx, "gold"))
	for _, id := range []string{"plain", "sealed", "gone", "blocked"} {
		must(acme.CreateEndpoint(ctx, delivery.EndpointSpec{
			ID: id, URL: "https://acme.example/" + id, Secret: secret, Headers: map[string]string{"X-Api-Key": "kept under the key"},
		}))
	}
	must(acme.CreateEndpoint(ctx, delivery.EndpointSpec{ID: "pulling", Pull: true}))
	require.NoError(t, acme.BlockEndpoint(ctx, "blocked", "abuse"))

	first, second, cancelled := event3("order-1", "sealed"), event3("order-2", "sealed"), event3("cancelled", "plain")
	first.OrderingKey, second.OrderingKey = "order", "order"
	must(d.EnqueueBatch(ctx, []delivery.Event{event3("succeeded", "plain"), event3("gone", "gone"), first, second, cancelled}))
	require.NoError(t, acme.Cancel(ctx, must(acme.Deliveries(ctx, delivery.DeliveryQuery{EventID: "cancelled"})).Items[0].ID))
	must(d.RunOnce(ctx))
	must(d.Enqueue(ctx, event3("in-flight", "plain")))
	abandon(t, s, store.Key{Tenant: "acme", ID: "plain"})
	must(d.Enqueue(ctx, event3("pending", "plain")))
	must(d.Enqueue(ctx, delivery.Event{Tenant: "globex", Type: "unsubscribed"}))

	was.remember(t, acme, sent.Requests())
	was.Changes = must(acme.Changes(ctx, delivery.ChangeQuery{})).Items
	was.Usage = must(s.Usage(ctx, store.UsageQuery{AllTenants: true, Limit: 10}))
	return was
}

// abandon leaves an endpoint's due delivery in flight, as a killed node would.
func abandon(t *testing.T, s store.Store, key store.Key) {
	must(s.Update(t.Context(), store.UpdateRequest{
		Targets: []store.Target{{Key: key, Due: 1}},
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			d := views[0].Due[0]
			d.Status, d.Lease, d.Attempts = store.StatusInFlight, 7, 1
			d.UpdatedAt, d.DueAt = now, now.Add(time.Second)
			return []store.Change{{Endpoint: views[0].Endpoint, Deliveries: []store.Delivery{d}}}, nil
		},
	}))
}

func (was *remembered) remember(t *testing.T, acme *delivery.Tenant, sent []delivery.Request) {
	ctx := t.Context()
	was.Deliveries = must(acme.Deliveries(ctx, delivery.DeliveryQuery{})).Items
	was.Attempts = map[string][]delivery.Attempt{}
	for _, d := range was.Deliveries {
		was.Attempts[d.ID] = must(acme.Attempts(ctx, delivery.AttemptQuery{DeliveryID: d.ID})).Items
	}
	was.Events = must(acme.Feed(ctx, delivery.FeedQuery{})).Items
	was.Cursor = must(acme.Feed(ctx, delivery.FeedQuery{Limit: 2})).Next
	was.Bodies = map[string][]byte{}
	for _, req := range sent {
		was.Bodies[req.DeliveryID] = req.Body
	}
}
