package delivery

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/httpsend/oauth"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

const (
	userAgent = "Outhook/1"
	// testHeader marks the requests of SendTest.
	testHeader = "Webhook-Test"
)

// sender makes attempts: it builds a request by the application's Contract, posts it
// through its Transport, and classifies what came back.
type sender struct {
	contracts contractSet
	transport Transport
	hooks     hookSet
	// tokens holds the endpoints' OAuth tokens, which are never stored.
	tokens oauth.Cache
}

// outgoing is one attempt to send an event to an endpoint.
type outgoing struct {
	endpoint               *record.Endpoint
	event                  *store.Event
	endpointID, deliveryID string
	// state names the envelope, and holds any callback URL.
	state  record.Delivery
	number int
	// dueAt and storeNow are on the store's clock.
	dueAt, storeNow time.Time
	retry           *retrypolicy.Policy
	timeout         time.Duration

	// test is set for SendTest, and challenge for VerifyEndpoint.
	test      bool
	challenge *signing.Challenge
}

// exchange is what an attempt sent and got, as far as it went.
type exchange struct {
	req  *Request
	resp *Response
	// tokens are the OAuth tokens that it used.
	tokens []string
	// endHooks are what the StartAttempt hooks returned.
	endHooks []func(Attempt)
}

// Rules implements [engine.Sender].
func (s *sender) Rules(contract, plan string) (*queue.Rules, error) {
	c, err := s.contracts.get(contract)
	if err == nil && c.rules[plan] == nil {
		err = fmt.Errorf("plan %q is not in this node's Config.Plans", plan)
	}
	if err != nil {
		return s.contracts[""].rules[""], err
	}
	return c.rules[plan], nil
}

// Send implements [engine.Sender].
func (s *sender) Send(ctx context.Context, job *engine.Job, timeout time.Duration) queue.Result {
	if job.Event.Seq == 0 {
		return queue.Result{Outcome: queue.Deferred, Cause: store.CauseSender, Error: "the store did not return the delivery's event", Started: time.Now()}
	}
	return s.send(ctx, &outgoing{
		endpoint: job.Endpoint, event: &job.Event, endpointID: job.EndpointID, deliveryID: job.ID, state: job.State,
		number: job.Attempts, dueAt: job.WasDue, storeNow: job.ClaimedAt, retry: &job.Rules.Retry, timeout: timeout,
	})
}

// send makes one attempt. If parent ends first, the attempt counts as interrupted.
func (s *sender) send(parent context.Context, o *outgoing) queue.Result {
	ctx, cancel := context.WithTimeout(parent, o.timeout)
	defer cancel()
	started := time.Now()
	var x exchange
	err := s.try(ctx, o, started, &x)

	var r queue.Result
	switch {
	case err == nil:
		r = o.classifyAnswer(&x)
	case parent.Err() != nil:
		r = queue.Result{Outcome: queue.Interrupted, Class: retrypolicy.Transient, Cause: store.CauseInterrupted, Error: "the sender stopped before the receiver answered"}
	default:
		// The clock decides, since a dial can notice the deadline before ctx does.
		deadline, _ := ctx.Deadline()
		r = o.classifyError(&x, err, !time.Now().Before(deadline))
	}
	r.URL, r.Started, r.Duration, r.Random = o.endpoint.Credentials.URL, started, time.Since(started), rand.Float64()
	if x.req != nil {
		r.BodySum = bodySum(x.req.Body)
	}
	for _, end := range x.endHooks {
		s.hooks.call("StartAttempt", func() { end(o.attempt(&r)) })
	}
	return r
}

// try fills in x. The application's code runs here, so a panic is the sender's fault and no more.
func (s *sender) try(ctx context.Context, o *outgoing, started time.Time, x *exchange) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = SenderFault(fmt.Errorf("panic while sending: %v", p))
		}
	}()
	req, c, err := s.build(o, started)
	if err != nil {
		return unsendable{err}
	}
	x.req = req
	token, err := s.authenticate(ctx, o, x)
	if err != nil {
		return err
	}
	if err := c.sign(ctx, req, o.endpoint, o.storeNow); err != nil {
		return err
	}
	hooked, endHooks := s.hooks.startAttempt(ctx, req)
	x.endHooks = endHooks
	x.resp, err = s.post(hooked, c, o, x, token)
	return err
}

// build makes the request, unsigned, and returns the endpoint's present contract.
func (s *sender) build(o *outgoing, now time.Time) (*Request, *contract, error) {
	c, err := s.contracts.get(o.endpoint.Setup.Contract)
	if err != nil {
		return nil, nil, SenderFault(err)
	}
	url, err := o.endpoint.URLFor(o.deliveryID, o.state.Callback)
	if err != nil {
		return nil, nil, Fatal(err)
	}
	if o.event.ContentType == "" && !looksLikeJSON(o.event.Payload) {
		return nil, nil, Fatal(errors.New("the event's stored payload is damaged: it is not JSON"))
	}
	headers := o.endpoint.Credentials.Headers
	req := &Request{
		URL: url, Header: make(http.Header, 8+len(headers)), Message: messageOf(o.event, o.endpointID, o.deliveryID),
		Attempt: o.number, Time: now, DueAt: o.dueAt, Trace: record.TraceOf(o.event), TLS: tlsOf(o.endpoint),
		wire: wireOptions{tlsURL: url, spellings: c.spellingsFor(o.endpoint), bodyBytes: scrubbedBytes},
	}
	body, contentType, err := s.contracts.body(o.state.Contract, o.event, req.Message)
	if err != nil {
		return nil, nil, err
	}
	req.Body = body
	req.Header["Content-Type"], req.Header["User-Agent"] = []string{contentType}, []string{userAgent}
	for name, value := range headers {
		req.Header[name] = []string{value}
	}
	c.Headers(req)
	if o.test {
		req.Header[testHeader] = []string{"true"}
	}
	if o.challenge != nil {
		req.Header[signing.ChallengeHeader] = []string{o.challenge.Text}
	}
	return req, c, nil
}

// looksLikeJSON notices a stored payload that was cut short or replaced. Enqueue has checked
// it whole, so an object, as most are, is judged by its ends.
func looksLikeJSON(payload []byte) bool {
	isObject := bytes.HasPrefix(payload, []byte("{")) && bytes.HasSuffix(payload, []byte("}"))
	return isObject || json.Valid(payload)
}

// bodySum is never zero, which stands for no body. It is stored data.
func bodySum(body []byte) uint32 { return max(crc32.ChecksumIEEE(body), 1) }

// attempt describes a result that is not saved, or not yet.
func (o *outgoing) attempt(r *queue.Result) Attempt {
	return attemptOf(&store.Attempt{
		DeliveryID: o.deliveryID, EndpointID: o.endpointID, Number: o.number,
		StartedAt: r.Started, Duration: r.Duration, Status: r.Status, Error: r.Error, Cause: r.Cause, Response: r.Response,
	})
}
