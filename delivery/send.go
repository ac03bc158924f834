package delivery

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/httpsend"
	"github.com/outhook/outhook/delivery/internal/oauth"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

const userAgent = "Outhook/1"

// sendStages take a job through the application's Contract and Transport, in
// order. The first error ends the attempt.
var sendStages = []func(*sending, context.Context) error{
	(*sending).loadPayload,
	(*sending).makeBody,
	(*sending).setHeaders,
	(*sending).authenticate,
	(*sending).sign,
	(*sending).startHooks,
	(*sending).post,
	(*sending).renewToken,
	(*sending).classify,
	(*sending).checkAnswer,
}

// sending is one attempt on its way through the stages.
type sending struct {
	d       *Dispatcher
	job     *engine.Job
	timeout time.Duration
	// challenge is set if the attempt verifies the endpoint.
	challenge *signing.Challenge
	// test is set if the attempt is for SendTest.
	test bool

	contract *contract
	req      *Request
	resp     *Response
	// token is the latest of the OAuth tokens in tokensSent.
	token      *oauth.Token
	tokensSent []string
	// hookCtx and endHooks are what the StartAttempt hooks returned.
	hookCtx  context.Context
	endHooks []func(Attempt)
	result   queue.Result
}

// send makes one attempt.
func (d *Dispatcher) send(ctx context.Context, job *engine.Job, timeout time.Duration) queue.Result {
	return d.newSending(job, timeout).run(ctx)
}

func (d *Dispatcher) newSending(job *engine.Job, timeout time.Duration) *sending {
	url := job.Endpoint.Credentials.URL
	return &sending{
		d: d, job: job, timeout: timeout, req: &Request{URL: url},
		result: queue.Result{Seq: job.Seq, Lease: job.Lease, URL: url, Blame: queue.Sender, Started: time.Now(), Random: rand.Float64()},
	}
}

// run goes through the stages. If parent ends first, the attempt counts as
// interrupted. The application's code runs here, so a panic is a failed attempt
// and no more.
func (s *sending) run(parent context.Context) queue.Result {
	ctx, cancel := context.WithTimeout(parent, s.timeout)
	defer cancel()
	r := &s.result
	switch err := s.runStages(ctx); {
	case err == nil:
	case parent.Err() != nil:
		r.Class, r.Blame, r.Error = retrypolicy.Transient, queue.Interrupted, "the sender stopped before the receiver answered"
	default:
		r.Class, r.Error = classOf(err), s.job.Endpoint.ErrorText(err, s.sent())
	}
	r.Duration = time.Since(r.Started)
	for _, end := range s.endHooks {
		s.d.callHook("StartAttempt", func() { end(attemptFor(s.job, r)) })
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
	*s.req = Request{
		URL: url, Header: make(http.Header, 8+len(job.Endpoint.Credentials.Headers)), Message: messageOf(event, job.EndpointID, job.ID),
		Attempt: job.Attempts, Time: s.result.Started, DueAt: job.WasDue, Trace: carried.Trace,
	}
	return nil
}

func (s *sending) makeBody(context.Context) error {
	body, contentType, err := s.d.bodyOf(s.job.State.Contract, s.job.Event, s.req.Message)
	s.req.Body, s.req.Header["Content-Type"] = body, []string{contentType}
	return err
}

// bodyOf wraps an event in the envelope of the contract that its delivery was queued under.
func (d *Dispatcher) bodyOf(queuedUnder string, event *store.Event, m Message) (body []byte, contentType string, err error) {
	c, err := d.requireContract(queuedUnder)
	if err != nil {
		return nil, "", err
	}
	if event.ContentType != "" {
		return event.Payload, event.ContentType, nil
	}
	if body, err = c.Envelope.Wrap(m); err != nil {
		return nil, "", Fatal(fmt.Errorf("making the body: %w", err))
	}
	return body, c.Envelope.ContentType, nil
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
	s.contract.Headers(s.req)
	if s.test {
		s.req.Header[testHeader] = []string{"true"}
	}
	if s.challenge != nil {
		s.req.Header[signing.ChallengeHeader] = []string{s.challenge.Text}
	}
	return nil
}

func (s *sending) sign(ctx context.Context) error {
	message := signing.Message{ID: headerID(s.req.EventID), Timestamp: s.result.Started, Body: s.req.Body, SigningID: s.job.Endpoint.SigningID}
	secrets := s.job.Endpoint.Secrets(s.job.ClaimedAt)
	for _, signer := range s.contract.Signers {
		err := signer.Sign(ctx, s.req.Header, message, secrets)
		if skipped := s.contract.SecretOptional && errors.Is(err, signing.ErrNoSecret); err != nil && !skipped {
			return fmt.Errorf("signing: %w", err)
		}
	}
	return nil
}

func (s *sending) startHooks(ctx context.Context) error {
	s.hookCtx, s.endHooks = s.d.startAttempt(ctx, s.req)
	return nil
}

// post sends the request to the receiver.
func (s *sending) post(ctx context.Context) (err error) {
	record := s.job.Endpoint
	options := httpsend.Options{URL: s.req.URL, TLS: record.TLS(), Spellings: s.contract.spellings, BodyBytes: endpoint.ScrubbedBytes}
	if typed := record.Credentials.HeaderSpellings; typed != nil {
		options.Spellings = maps.Clone(typed)
		maps.Copy(options.Spellings, s.contract.spellings)
	}
	s.resp, err = s.callTransport(httpsend.WithOptions(s.hookCtx, options), s.req)
	return s.blame(ctx, err)
}

func (s *sending) callTransport(ctx context.Context, req *Request) (*Response, error) {
	resp, err := s.d.cfg.Transport.Send(ctx, req)
	if err == nil && resp == nil {
		return nil, httpsend.SenderFault(errors.New("the transport returned neither a response nor an error"))
	}
	return resp, err
}

// blame notes who answers for the result of a call to a customer's server, and
// returns the error to log for it.
func (s *sending) blame(ctx context.Context, err error) error {
	if httpsend.IsSenderFault(err) {
		s.result.Blame = queue.Sender
		return err
	}
	s.result.Blame = queue.Receiver
	if err != nil && ctx.Err() != nil && classOf(err) == retrypolicy.Transient {
		return fmt.Errorf("timeout: no response within %v", s.timeout.Round(time.Millisecond))
	}
	return err
}

func (s *sending) classify(context.Context) error {
	r, resp := &s.result, s.resp
	r.Class, r.Status = s.job.Rules.Retry.Classify(resp.Status), min(max(resp.Status, 0), 999)
	r.Response = s.job.Endpoint.ResponseText(resp.Body, s.sent())
	if r.Class != retrypolicy.Success {
		r.RetryAfter = resp.Header.Get("Retry-After")
		r.Error = strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", resp.Status, http.StatusText(resp.Status)))
	}
	return nil
}

func (s *sending) sent() endpoint.Sent {
	m := &s.req.Message
	public := []string{jsonContentType, s.req.Header.Get("Content-Type"), m.Type, m.EndpointID, m.EventID, m.DeliveryID}
	return endpoint.Sent{URL: s.req.URL, Tokens: s.tokensSent, Public: public}
}

func attemptFor(job *engine.Job, r *queue.Result) Attempt {
	return Attempt{
		DeliveryID: job.ID, EndpointID: job.EndpointID, Number: job.Attempts,
		StartedAt: r.Started.UTC(), Duration: r.Duration, Status: r.Status, Error: r.Error, Response: r.Response,
	}
}
