package httpsend

import (
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	maxResponseHeaderBytes = 64 << 10

	// excerptBytes is how much of a response's body Send returns by default.
	excerptBytes = 4 << 10

	// An excerpt is read for at most bodyWait and maxDrainBytes. Beyond that a
	// new connection costs less than the wait.
	bodyWait      = 500 * time.Millisecond
	maxDrainBytes = 256 << 10
)

// A Response is a receiver's answer, with the start of its body.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// An excerpt says how much of a response's body is wanted.
type excerpt struct {
	bytes int64
	await bool
}

// read returns the excerpt, and whether it has reached the body's end. A read
// error only shortens the result. It calls giveUp to end a read that takes too long.
func (e excerpt) read(resp *http.Response, giveUp func()) (body []byte, whole bool) {
	if resp.ContentLength == 0 {
		return nil, true
	}
	if !e.await {
		defer time.AfterFunc(bodyWait, giveUp).Stop()
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, e.bytes))
	if err != nil || int64(len(body)) < e.bytes {
		return body, err == nil
	}
	if resp.ContentLength > maxDrainBytes {
		return body, false
	}
	// Reading an ordinary body to its end lets the connection be used again.
	_, err = io.CopyN(io.Discard, resp.Body, maxDrainBytes)
	return body, errors.Is(err, io.EOF)
}
