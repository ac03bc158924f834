package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
)

const userAgent = "Outhook/1"

// sendStages take a job through the application's Contract and Transport, in
// order. The first error ends the attempt.
var sendStages = []func(*sending, context.Context) error{
	(*sending).loadPayload,
	(*sending).makeBody,
	(*sending).setHeaders,
	(*sending).sign,
	(*sending).post,
	(*sending).classify,
}

// sending is one attempt on its way through the stages.
type sending struct {
	d       *Dispatcher
	job     *engine.Job
	timeout time.Duration

	contract *contract
	req      Request
	resp     *Response
	// endHooks are what the StartAttempt hooks returned.
	endHooks []func(Attempt)
	result   queue.Result
}

// send makes one attempt. If parent ends first, the attempt counts as
// interrupted. The application's code runs here, so a panic is a failed attempt
// and no more.
func (d *Dispatcher) send(parent context.Context, job *engine.Job, timeout time.Duration) queue.Result {
	url := job.Endpoint.Credentials.URL
	s := &sending{
		d: d, job: job, timeout: timeout, req: Request{URL: url},
		result: queue.Result{Seq: job.Seq, Lease: job.Lease, URL: url, Blame: queue.Sender, Started: time.Now(), Random: rand.Float64()},
	}
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	r := &s.result
	switch err := s.runStages(ctx); {
	case err == nil:
	case parent.Err() != nil:
		r.Class, r.Blame, r.Error = retrypolicy.Transient, queue.Interrupted, "the sender stopped before the receiver answered"
	default:
		r.Class, r.Error = classOf(err), job.Endpoint.ErrorText(err, s.req.URL)
	}
	r.Duration = time.Since(r.Started)
	for _, end := range s.endHooks {
		d.callHook("StartAttempt", func() { end(attemptFor(job, r)) })
	}
	return *r
}

func (s *sending) runStages(ctx context.Context) (err error) {
	defer func() {
		if p := recover(); p != nil {
			s.result.Blame, err = queue.Sender, fmt.Errorf("panic while sending: %v", p)
		}
	}()
	for _, stage := range sendStages {
		if err := stage(s, ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *sending) loadPayload(context.Context) error {
	job, event := s.job, s.job.Event
	if event == nil {
		return errors.New("the store did not return the delivery's event")
	}
	if event.ContentType == "" && !json.Valid(event.Payload) {
		return Fatal(errors.New("the event's stored payload is damaged: it is not JSON"))
	}
	url, err := job.Endpoint.URLFor(job.ID, job.State.Callback)
	if err != nil {
		return Fatal(err)
	}
	carried, _ := extra.Decode[extra.Event](event.Extra) // a damaged trace is no reason not to send
	s.req = Request{
		URL: url, Header: make(http.Header, 8+len(job.Endpoint.Credentials.Headers)), Message: messageOf(event, job.EndpointID, job.ID),
		Attempt: job.Attempts, Time: s.result.Started, DueAt: job.WasDue, Trace: carried.Trace,
	}
	return nil
}

// makeBody uses the envelope of the contract that the delivery was queued under.
func (s *sending) makeBody(context.Context) error {
	queuedUnder, err := s.d.requireContract(s.job.State.Contract)
	if err != nil {
		return err
	}
	contentType := s.job.Event.ContentType
	if s.req.Body = s.job.Event.Payload; contentType == "" {
		contentType = queuedUnder.Envelope.ContentType
		if s.req.Body, err = queuedUnder.Envelope.Wrap(s.req.Message); err != nil {
			return Fatal(fmt.Errorf("making the body: %w", err))
		}
	}
	s.req.Header["Content-Type"] = []string{contentType}
	return nil
}

// setHeaders adds the endpoint's headers, and those of its present contract.
func (s *sending) setHeaders(context.Context) (err error) {
	if s.contract, err = s.d.requireContract(s.job.Endpoint.State.Contract); err != nil {
		return err
	}
	s.req.Header["User-Agent"] = []string{userAgent}
	for name, value := range s.job.Endpoint.Credentials.Headers {
		s.req.Header[name] = []string{value}
	}
	s.contract.Headers(&s.req)
	return nil
}

func (s *sending) sign(ctx context.Context) error {
	message := signing.Message{ID: s.req.EventID, Timestamp: s.result.Started, Body: s.req.Body}
	secrets := s.job.Endpoint.Secrets(s.job.ClaimedAt)
	for _, signer := range s.contract.Signers {
		err := signer.Sign(ctx, s.req.Header, message, secrets)
		if skipped := s.contract.SecretOptional && errors.Is(err, signing.ErrNoSecret); err != nil && !skipped {
			return fmt.Errorf("signing: %w", err)
		}
	}
	return nil
}

// post calls the transport. From here on, a failure is the receiver's.
func (s *sending) post(ctx context.Context) (err error) {
	var sendCtx context.Context
	sendCtx, s.endHooks = s.d.startAttempt(ctx, &s.req)
	if s.resp, err = s.d.cfg.Transport.Send(sendCtx, &s.req); err == nil && s.resp == nil {
		return errors.New("the transport returned neither a response nor an error")
	}
	s.result.Blame = queue.Receiver
	if err != nil && ctx.Err() != nil && classOf(err) == retrypolicy.Transient {
		return fmt.Errorf("timeout: no response within %v", s.timeout.Round(time.Millisecond))
	}
	return err
}

func (s *sending) classify(context.Context) error {
	r, resp := &s.result, s.resp
	r.Class, r.Status = s.contract.Retry.Classify(resp.Status), min(max(resp.Status, 0), 999)
	if len(resp.Body) > 0 {
		body := s.job.Endpoint.Scrub(string(resp.Body[:min(len(resp.Body), 2*maxResponseBytes)]), s.req.URL)
		r.Response = []byte(body[:min(len(body), maxResponseBytes)])
	}
	if r.Class != retrypolicy.Success {
		r.RetryAfter = resp.Header.Get("Retry-After")
		r.Error = strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", resp.Status, http.StatusText(resp.Status)))
	}
	return nil
}

func attemptFor(job *engine.Job, r *queue.Result) Attempt {
	return Attempt{
		DeliveryID: job.ID, EndpointID: job.EndpointID, Number: job.Attempts,
		StartedAt: r.Started.UTC(), Duration: r.Duration, Status: r.Status, Error: r.Error, Response: r.Response,
	}
}
