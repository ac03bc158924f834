//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/outhook/outhook/signing"
)

// poster is the whole of a peer's job: sign and POST. The peers keep no
// endpoints, idempotency keys or attempt log, so they do less than Outhook.
type poster struct {
	url     string
	client  *http.Client
	secrets []signing.Secret
}

func newPoster(r *receiver) *poster {
	return &poster{
		url:     r.URL + "/hooks",
		client:  &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10_000}},
		secrets: []signing.Secret{signing.NewSecret()},
	}
}

func (p *poster) post(ctx context.Context, id int64, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	m := signing.Message{ID: "evt_" + strconv.FormatInt(id, 10), Timestamp: time.Now(), Body: body}
	if err := signing.Standard().Sign(ctx, req.Header, m, p.secrets); err != nil {
		return err
	}
	resp, err := p.client.Do(req)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusNoContent {
		err = fmt.Errorf("the receiver answered %d", resp.StatusCode)
	}
	return errors.Join(err, resp.Body.Close())
}

// noStorage is the ceiling: it only signs and posts.
type noStorage struct {
	trial  *trial
	poster *poster
}

func (s *noStorage) enqueue(context.Context, int) error { return errors.ErrUnsupported }

func (s *noStorage) start(ctx context.Context) error {
	return inParallel(s.trial.Workers, s.trial.Events, func(n int) error { return s.poster.post(ctx, int64(n), s.trial.payload(n)) })
}

func (s *noStorage) finish(context.Context) error { return nil }

func (s *noStorage) close(context.Context) error { return nil }
