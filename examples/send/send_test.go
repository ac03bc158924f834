package main

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

func TestFilesAsPeopleSaveThemArriveByteForByte(t *testing.T) {
	a, b := `{"name": "Zoë <z>", "id": 12345678901234567890}`, `[1.50]`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a + "\r\n" + b + "\r\n")
	require.NoError(t, err)
	for name, content := range map[string]string{
		"clean":            a + "\n" + b + "\n",
		"CRLF":             a + "\r\n" + b + "\r\n",
		"blank lines":      "\n" + a + "\n \t\r\n\n  " + b + " \n\n",
		"no final newline": a + "\n" + b,
		"byte order marks": "\ufeff" + a + "\n\ufeff" + b + "\n",
		"UTF-16":           utf16,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			assert.Contains(t, r.mustSend("", r.file(content), "-ordered"), "delivered 2 of 2")
			assert.Equal(t, []string{a, b}, r.received())
		})
	}
}

func TestTheLongestRecordArrives(t *testing.T) {
	r, long := newRig(t, nil), `"`+strings.Repeat("x", maxRecord-2)+`"`
	r.mustSend(long + "\r\n")
	require.Len(t, r.received(), 1)
	assert.Len(t, r.received()[0], maxRecord)
}

func TestBadRecordsAreNamedAndTheMendedFileIsSentOnce(t *testing.T) {
	r := newRig(t, nil)
	out, err := r.send("", r.file("1\n\n{\"a\":\n\"Zo\xeb\"\n"+strings.Repeat("9", maxRecord+1)+"\n5 6\n7\n"))
	require.ErrorContains(t, err, "nothing was sent")
	assert.Regexp(t, `^line 3: unexpected end.*\nline 4: .*not UTF-8.*\nline 5: .*5 MiB\nline 6: .*\n$`, out)

	r.mustSend("", r.file("1\n5\n6\n7\n"))
	assert.ElementsMatch(t, []string{"1", "5", "6", "7"}, r.received())
}

func TestIdenticalLinesAreDistinctEventsAndARepeatedRunSendsNothing(t *testing.T) {
	r := newRig(t, nil)
	r.mustSend("{}\n{}\n")
	assert.Contains(t, r.mustSend("", r.file("{}\r\n\r\n{}")), "delivered before")

	require.Len(t, r.Webhooks(), 2)
	assert.NotEqual(t, r.Webhooks()[0].ID, r.Webhooks()[1].ID)
}

func TestAnEditedInputSendsOnlyWhatHasNotBeenDelivered(t *testing.T) {
	r := newRig(t, nil)
	for _, step := range []struct {
		name, input string
		sent        []string
	}{
		{"first", "1\n2\n3\n", []string{"1", "2", "3"}},
		{"added to", "0\n1\n2\n3\n4\n", []string{"0", "4"}},
		{"edited", "0\n1\n22\n3\n4\n", []string{"22"}},
		{"shortened and reordered", "4\n0\n3\n", nil},
		{"with a line repeated", "4\n0\n4\n3\n", []string{"4"}},
		{"as it first was", "1\n2\n3\n", nil},
	} {
		before, count := len(r.received()), strings.Count(step.input, "\n")
		assert.Contains(t, r.mustSend(step.input), fmt.Sprintf("delivered %d of %[1]d\n", count), step.name)
		assert.ElementsMatch(t, step.sent, r.received()[before:], step.name)
	}
}

func TestAfterAnEditAnUndeliveredRecordKeepsItsIDAndARemovedOneIsNotSent(t *testing.T) {
	var mended atomic.Bool
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); strings.Contains(string(body), "odd") && !mended.Load() {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	_, err := r.send("1\n\"odd\"\n\"odder\"\n", "-ordered")
	require.ErrorContains(t, err, "2 of 3 could not be delivered")
	refused, before := r.Webhooks()[1], len(r.received())

	mended.Store(true)
	assert.Contains(t, r.mustSend("1\n\"odd\"\n"), "1 delivered before")
	require.Equal(t, []string{`"odd"`}, r.received()[before:])
	assert.Equal(t, refused.ID, r.Webhooks()[before].ID)
}

func TestAnotherURLTypeOrDatabaseGetsTheRecordsAsNewEvents(t *testing.T) {
	r := newRig(t, nil)
	r.mustSend("13\n")
	r.mustSend("13\n", "-url", strings.Replace(r.URL, "127.0.0.1", "localhost", 1)+"/other")
	r.mustSend("13\n", "-type", "order.placed")
	r.mustSend("13\n", "-db", filepath.Join(r.dir, "new.db"))

	require.Equal(t, []string{"13", "13", "13", "13"}, r.received())
	assert.Equal(t, "/other", r.Webhooks()[1].Target)
	assert.Contains(t, string(r.Webhooks()[2].Body), `"type":"order.placed"`)
	for _, w := range r.Webhooks()[1:] {
		assert.NotEqual(t, r.Webhooks()[0].ID, w.ID)
	}
}

func TestADeadRecordIsNamedAndOnlyItIsTriedOnTheNextRun(t *testing.T) {
	var mended atomic.Bool
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); strings.Contains(string(body), "odd") && !mended.Load() {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	const input = "1\n\n\"odd\"\n2\n"

	out, err := r.send(input)
	require.ErrorContains(t, err, "1 of 3 could not be delivered")
	assert.Regexp(t, `line 3: .*400`, out)

	mended.Store(true)
	before := len(r.received())
	assert.Contains(t, r.mustSend(input), "delivered 3 of 3")
	assert.Equal(t, []string{`"odd"`}, r.received()[before:])
}

func TestAWrongSecretCanBeCorrectedEvenAfterItDisabledTheEndpoint(t *testing.T) {
	r, input := newRig(t, nil), strings.Repeat("{}\n", 2*batchSize+1)
	out, err := r.send(input, "-secret", signing.NewSecret().Reveal())
	require.ErrorContains(t, err, "1001 of 1001 could not be delivered")
	assert.Contains(t, out, "401")

	r.mustSend(input)
	assert.Len(t, r.Webhooks(), 1001)
}

func TestWithoutASecretTheRequestsAreUnsignedAndItSaysSo(t *testing.T) {
	r := newRig(t, nil)
	t.Setenv("WEBHOOK_SECRET", "")
	out, err := r.send("1\n")
	require.Error(t, err)
	assert.Contains(t, out, "unsigned")
	assert.ErrorIs(t, r.Rejections()[0], signing.ErrMissingHeader)
}

func TestAMistakeInTheCommandIsNamed(t *testing.T) {
	r := newRig(t, nil)
	for want, args := range map[string][]string{
		"-url is required":   {"-url", " "},
		"invalid -url":       {"-url", strings.TrimPrefix(r.URL, "http://")},
		"invalid -type":      {"-type", "two words"},
		"invalid -secret":    {"-secret", "hunter2"},
		"prefix length":      {"-allow-network", "home"},
		"above zero":         {"-timeout", "0"},
		"one file at a time": {"a.jsonl", "b.jsonl"},
		"absent.jsonl":       {"absent.jsonl"},
		"-h lists the flags": {"-nope"},
	} {
		out, err := r.send("1\n", args...)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, out+err.Error(), "hunter2")
	}
	assert.Empty(t, r.Webhooks())
}

// This only registers URLs, on a dispatcher that has no network.
func TestARefusedURLNamesTheFlagThatAllowsIt(t *testing.T) {
	register := func(args ...string) error {
		o, err := parseOptions(append(args, "-db", "unused"), io.Discard)
		require.NoError(t, err)
		cfg := o.config(io.Discard)
		cfg.Transport = &deliverytest.Recorder{}
		d, err := delivery.New(memory.New(), cfg)
		require.NoError(t, err)
		_, err = d.Tenant("").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: o.url})
		return explain(err)
	}

	assert.ErrorContains(t, register("-url", "http://acme.example"), "add -allow-http")
	assert.NoError(t, register("-url", "http://acme.example", "-allow-http"))
	assert.ErrorContains(t, register("-url", "https://192.0.2.1"), "add -allow-network")
	assert.NoError(t, register("-url", "https://192.0.2.1", "-allow-network", "192.0.2.0/24"))
	assert.NoError(t, register("-url", " HTTP://LocalHost:8080 "))
	assert.NoError(t, register("-url", "http://[::1]:8080"))
}
