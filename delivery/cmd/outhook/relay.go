package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/svixapi"
)

const (
	// relayConsumer is the name under which the relay polls, unless its URL has one. No
	// other consumer is likely to have it, so the relay cannot take their messages by mistake.
	relayConsumer = "outhook-listen"
	relayTimeout  = 30 * time.Second
	// The relay pauses for idlePause when nothing is waiting. After a failure it starts
	// there too, and doubles up to maxRelayPause.
	idlePause     = 500 * time.Millisecond
	maxRelayPause = 8 * time.Second
	// maxPageBytes has room for the largest message, written both as text and in base64.
	maxPageBytes = 64 << 20
)

// A relay posts the messages of a pull endpoint to a local server. An acknowledgement is for
// a whole page, so it asks for one message at a time. That also keeps each signature fresh.
type relay struct {
	*session
	client        *http.Client
	from, forward *url.URL
	token         string
	// ack acknowledges what was last forwarded.
	ack       string
	connected bool
}

var pollerPath = regexp.MustCompile(`/v1/app/[^/]*/poller/[^/]+(/consumer/[^/]+)?$`)

func (o *listenOptions) newRelay(s *session, flags *flag.FlagSet) (*relay, error) {
	var unused string
	flags.Visit(func(f *flag.Flag) {
		if !slices.Contains([]string{"from", "forward", "secret", "json"}, f.Name) {
			unused = f.Name
		}
	})
	from, forward := parseWebURL(o.from), parseWebURL(o.forward)
	token := strings.TrimSpace(cmp.Or(o.secret, s.getenv(secretVariable)))
	switch {
	case unused != "":
		return nil, misuse("--%s does not go with --from", unused)
	case from == nil || forward == nil:
		return nil, misuse("--from and --forward go together, and each must begin with http:// or https://")
	case from.User != nil || from.RawQuery != "" || !pollerPath.MatchString(strings.TrimSuffix(from.EscapedPath(), "/")):
		return nil, misuse("--from must be a pull endpoint's URL, without a password or a query: https://HOST/api/v1/app/TENANT/poller/ENDPOINT")
	case from.Scheme == "http" && !isLoopback(from.Hostname()):
		return nil, misuse("--from must begin with https:// unless it is on this machine, since the secret is sent to it")
	case token == "":
		return nil, misuse("give the endpoint's secret in $%s", secretVariable)
	case strings.ContainsFunc(token, func(r rune) bool { return r < ' ' }):
		return nil, misuse("the secret must be one line")
	}
	if pollerPath.FindStringSubmatch(strings.TrimSuffix(from.EscapedPath(), "/"))[1] == "" {
		from = from.JoinPath("consumer", relayConsumer)
	}
	client := &http.Client{Timeout: relayTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &relay{session: s, client: client, from: from, forward: forward, token: token}, nil
}

func parseWebURL(text string) *url.URL {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil
	}
	return u
}

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host) // a name gives the zero address
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// A setback is a failure that trying again may mend.
type setback struct{ error }

// run relays until ctx ends, or until the server refuses it for good.
func (r *relay) run(ctx context.Context) error {
	for backoff := idlePause; ; {
		pause, err := r.step(ctx)
		_, again := errors.AsType[setback](err)
		switch {
		case ctx.Err() != nil:
			pause = maxRelayPause // which the select cuts short
		case again:
			r.progress.announce("%v; trying again in %v", err, backoff)
			pause, backoff = backoff, min(2*backoff, maxRelayPause)
		case err != nil:
			return err
		default:
			backoff = idlePause
		}
		select {
		case <-ctx.Done():
			r.acknowledge(ctx)
			return nil
		case <-time.After(pause):
		}
	}
}

// step acknowledges the last message and forwards the next. It returns how long to pause.
func (r *relay) step(ctx context.Context) (time.Duration, error) {
	page, err := r.poll(ctx)
	if err != nil {
		return 0, err
	}
	if !r.connected {
		r.connected = true
		if err := r.print(relayingResult{To: r.forward.Host + r.forward.Path}); err != nil {
			return 0, err
		}
	}
	for i := range page.Messages {
		if err := r.post(ctx, &page.Messages[i]); err != nil {
			return 0, err
		}
	}
	if len(page.Messages) == 0 {
		return idlePause, nil
	}
	r.ack = page.Iterator
	return 0, nil
}

// acknowledge has one try on the way out. If it fails, the last message comes again next time.
func (r *relay) acknowledge(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if r.ack != "" {
		_, _ = r.poll(ctx)
	}
}

func (r *relay) poll(ctx context.Context) (svixapi.Page, error) {
	from := *r.from
	from.RawQuery = url.Values{"limit": {"1"}, "iterator": {r.ack}}.Encode()
	status, answer, err := r.exchange(ctx, http.MethodGet, &from, map[string]string{"Authorization": "Bearer " + r.token}, nil)
	switch {
	case err != nil:
		return svixapi.Page{}, setback{fmt.Errorf("cannot poll: %w", err)}
	case status == http.StatusOK:
		r.ack = ""
		return svixapi.DecodePage(answer)
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return svixapi.Page{}, setback{fmt.Errorf("cannot poll: the server answered %d", status)}
	}
	var refusal svixapi.Error
	_ = json.Unmarshal(answer, &refusal) // the status is enough without it
	return svixapi.Page{}, fmt.Errorf("the server answered %d. %.500s", status, refusal.Detail)
}

func (r *relay) post(ctx context.Context, m *svixapi.Message) error {
	status, _, err := r.exchange(ctx, http.MethodPost, r.forward, m.Headers, m.Body)
	switch {
	case err != nil:
		return setback{fmt.Errorf("cannot forward %s: %w", m.ID, err)}
	case status < http.StatusOK || status >= http.StatusMultipleChoices:
		return setback{fmt.Errorf("the local server answered %s with %d", m.ID, status)}
	}
	return r.print(arrival{Time: time.Now().UTC(), Outcome: "forwarded", Path: r.forward.Path, ID: m.ID, Body: bodyOf(m.Body)})
}

func (r *relay) exchange(ctx context.Context, method string, to *url.URL, headers map[string]string, body []byte) (status int, answer []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	for name, value := range headers {
		req.Header.Set(name, value)
	}
	response, err := r.client.Do(req)
	if err != nil {
		return 0, nil, errors.Unwrap(err) // without the URL, whose query may hold credentials
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	answer, err = io.ReadAll(io.LimitReader(response.Body, maxPageBytes))
	return response.StatusCode, answer, err
}

type relayingResult struct {
	To string `json:"forwarding_to"`
}

func (r relayingResult) write(p *page) { p.line("Forwarding to %s", r.To) }
