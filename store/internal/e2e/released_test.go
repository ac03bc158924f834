package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

const (
	firstRelease = "9d743b8"
	repository   = "../../.."
)

// buildReleased builds testdata/released against the first release's source. It
// takes today's dependencies, so that nothing has to be downloaded.
func buildReleased(t *testing.T) (program string) {
	if exec.Command("git", "-C", repository, "cat-file", "-e", firstRelease).Run() != nil {
		t.Skip("this needs git, and a clone that has commit " + firstRelease)
	}
	archive, err := exec.Command("git", "-C", repository, "archive", firstRelease, "delivery", "retrypolicy", "signing", "store").Output()
	require.NoError(t, err)
	dir := t.TempDir()
	write := func(name string, content []byte, err error) {
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	for files := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		if header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(files)
			write(header.Name, content, err)
		}
	}
	for _, source := range []string{repository + "/go.mod", repository + "/go.sum", "testdata/released/main.go"} {
		content, err := os.ReadFile(source)
		write(filepath.Base(source), content, err)
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", "released.exe", ".")
	build.Dir, build.Env = dir, append(os.Environ(), "GOWORK=off")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return filepath.Join(dir, "released.exe")
}

// releasedNode is a running testdata/released.
type releasedNode struct {
	t       *testing.T
	cmd     *exec.Cmd
	in      io.WriteCloser
	answers *json.Decoder
}

type releasedRequest struct {
	Subscribe, Secret string
	Enqueue           []delivery.Event
	Run               bool
	Cursor            string
}

// startReleased starts a node whose leases are half as long again as its timeout.
func startReleased(t *testing.T, program string, db database, timeout time.Duration) *releasedNode {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	n := &releasedNode{t: t, cmd: exec.CommandContext(ctx, program, string(db))}
	n.cmd.Env = append(os.Environ(), "ENCRYPTION_KEY="+encrypted.EncryptionKeys[0].Reveal(), "TIMEOUT="+timeout.String())
	n.cmd.Stderr = t.Output()
	out, err := n.cmd.StdoutPipe()
	require.NoError(t, err)
	n.in, err = n.cmd.StdinPipe()
	require.NoError(t, err)
	n.answers = json.NewDecoder(out)
	require.NoError(t, n.cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = n.cmd.Wait() // it has usually ended
	})
	return n
}

// ask returns the node's reading of the feed, once it has done what is asked.
func (n *releasedNode) ask(r releasedRequest) (ids []string, next string) {
	n.t.Helper()
	require.NoError(n.t, json.NewEncoder(n.in).Encode(r))
	var page delivery.Page[delivery.StoredEvent]
	require.NoError(n.t, n.answers.Decode(&page))
	for _, e := range page.Items {
		ids = append(ids, e.ID)
	}
	return ids, page.Next
}

func (n *releasedNode) stop() {
	require.NoError(n.t, n.in.Close())
	require.NoError(n.t, n.cmd.Wait())
}

// mixed returns events of which every other one has the same ordering key.
func mixed(prefix string, n int) []delivery.Event {
	batch := events("acme", numbered(prefix, n)...)
	for i := 0; i < n; i += 2 {
		batch[i].OrderingKey = "order"
	}
	return batch
}

func idsOf(batches ...[]delivery.Event) (all, ordered []string) {
	for _, e := range slices.Concat(batches...) {
		if all = append(all, e.ID); e.OrderingKey != "" {
			ordered = append(ordered, e.ID)
		}
	}
	return all, ordered
}

func among(ids, wanted []string) []string {
	return slices.DeleteFunc(ids, func(id string) bool { return !slices.Contains(wanted, id) })
}

func TestTheFirstRelease(t *testing.T) {
	t.Parallel()
	program := buildReleased(t)
	for name, newDatabase := range map[string]func(*testing.T) database{"sqlite": newSQLite, "postgres": newPostgres} {
		t.Run("is killed and this one finishes its work/"+name, func(t *testing.T) { finishReleasedWork(t, program, newDatabase(t)) })
		t.Run("runs beside this one and then alone again/"+name, func(t *testing.T) { rollForwardAndBack(t, program, newDatabase(t)) })
	}
}

func finishReleasedWork(t *testing.T, program string, db database) {
	t.Parallel()
	killed := make(chan struct{})
	rc := newReceiver(t, func(r *request) int {
		switch {
		case r.header.Get("Released") == "" || strings.HasPrefix(r.eventID, "done"):
			return http.StatusNoContent
		case strings.HasPrefix(r.eventID, "held"):
			select {
			case <-killed:
			case <-t.Context().Done():
			}
		}
		return http.StatusServiceUnavailable
	})
	done, failing, held := events("acme", "done"), mixed("failing", 6), events("acme", numbered("held", 3)...)
	old := startReleased(t, program, db, 2*time.Second)
	old.ask(releasedRequest{Subscribe: rc.url + "/shop", Secret: secret.Reveal(), Enqueue: done})
	_, cursor := old.ask(releasedRequest{Run: true})
	rc.await("done")
	old.ask(releasedRequest{Enqueue: slices.Concat(failing, held)})
	await(t, "requests have failed, and others are in flight", func() bool {
		return slices.ContainsFunc(rc.seen(), func(r *request) bool { return r.attempt > 1 }) &&
			slices.ContainsFunc(rc.seen(), func(r *request) bool { return r.eventID == held[2].ID })
	})
	require.NoError(t, old.cmd.Process.Kill())
	require.Error(t, old.cmd.Wait())
	close(killed)

	d := running(t, db.open(t), delivery.Config{EncryptionKeys: encrypted.EncryptionKeys, Contract: delivery.Contract{Retry: quickRetries(1000)}})
	fresh := mixed("fresh", 2)
	enqueue(t, d, slices.Concat(done, fresh)...)
	awaitIdle(t, d)
	later, ordered := idsOf(failing, held, fresh)
	assert.ElementsMatch(t, append([]string{"done"}, later...), rc.got())
	assert.Equal(t, ordered, among(rc.got(), ordered))
	feed, _ := readFeed(t, d.Tenant("acme"), cursor)
	assert.Equal(t, later, feed)
	bodies := map[string]string{}
	for _, r := range rc.seen() {
		if first, ok := bodies[r.deliveryID]; ok {
			assert.Equal(t, first, string(r.body), "both releases send the same body")
		}
		bodies[r.deliveryID] = string(r.body)
	}
}

func rollForwardAndBack(t *testing.T, program string, db database) {
	t.Parallel()
	var byOld, byNew atomic.Int64
	rc := newReceiver(t, func(r *request) int {
		if r.header.Get("Released") != "" {
			byOld.Add(1)
		} else {
			byNew.Add(1)
		}
		return http.StatusNoContent
	})
	old, batches := startReleased(t, program, db, never), [][]delivery.Event{mixed("old", 20)}
	_, oldCursor := old.ask(releasedRequest{Subscribe: rc.url + "/shop", Secret: secret.Reveal()})
	old.ask(releasedRequest{Enqueue: batches[0], Run: true})

	// The schema is upgraded under the running node, which then sends what the new one writes.
	s := db.open(t)
	d := dispatcher(t, s, delivery.Config{EncryptionKeys: encrypted.EncryptionKeys, PollInterval: 5 * time.Millisecond})
	acme := d.Tenant("acme")
	add := func(prefix string) []delivery.Event {
		batches = append(batches, mixed(prefix+strings.Repeat("+", len(batches)), 10))
		return batches[len(batches)-1]
	}
	require.NoError(t, errorOf(acme.UpdateEndpoint(t.Context(), "shop", delivery.EndpointUpdate{Description: new("edited by the new release")})))
	enqueue(t, d, add("new")...)
	awaitIdle(t, d)

	ctx, stopNew := context.WithCancel(t.Context())
	var run sync.WaitGroup
	run.Go(func() { assert.NoError(t, d.Run(ctx)) })
	t.Cleanup(run.Wait)
	alone := byOld.Load()
	await(t, "both nodes have sent their share", func() bool {
		old.ask(releasedRequest{Enqueue: add("old")})
		enqueue(t, d, add("new")...)
		awaitIdle(t, d)
		return byOld.Load() >= alone+20 && byNew.Load() >= 20
	})
	old.stop()
	enqueue(t, d, add("new")...)
	awaitIdle(t, d)

	// The rollback leaves the old release work, a cursor and an endpoint from the new one.
	stopNew()
	run.Wait()
	_, newCursor := readFeed(t, acme, "")
	require.NoError(t, errorOf(acme.RotateSecret(t.Context(), delivery.RotateRequest{EndpointID: "shop", Secret: signing.NewSecret()})))
	enqueue(t, d, add("new")...)
	require.NoError(t, s.Close())
	old = startReleased(t, program, db, never)
	feed, _ := old.ask(releasedRequest{Enqueue: add("old"), Run: true, Cursor: newCursor})
	last, _ := idsOf(batches[len(batches)-2:]...)
	assert.Equal(t, last, feed)
	all, ordered := idsOf(batches...)
	await(t, "every event has arrived", func() bool { return len(rc.got()) >= len(all) })
	old.stop()

	assert.ElementsMatch(t, all, rc.got(), "each was sent once")
	assert.Equal(t, ordered, among(rc.got(), ordered))
	d = dispatcher(t, db.open(t), encrypted)
	assert.Equal(t, len(all), stats(t, d).Succeeded)
	feed, _ = readFeed(t, d.Tenant("acme"), oldCursor)
	assert.Equal(t, all, feed)
}
