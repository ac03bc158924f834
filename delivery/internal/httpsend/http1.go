package httpsend

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// smallBodyBytes is what a socket takes without waiting for its peer. A
	// larger body is written by a second goroutine, so that an early answer is heard.
	smallBodyBytes = 16 << 10

	// overlapWait is how long one half of an exchange waits for the other, once
	// it has itself ended early.
	overlapWait = 50 * time.Millisecond

	// readBufferBytes holds the head of most answers. Each connection keeps one.
	readBufferBytes = 1 << 10
)

// writers are borrowed for each write, so that a request which awaits its answer holds none.
var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 2*smallBodyBytes) }}

var errLongHeaders = errors.New("the response's headers are larger than the limit of 64 KiB")

// An http1Conn makes one HTTP/1.1 exchange at a time, on the caller's goroutine,
// with the writer and the parser of net/http. A connection of net/http keeps two
// more goroutines and two buffers, which cost more than all the rest of a request.
type http1Conn struct {
	socket *socket
	stream net.Conn // the socket, or TLS on it
	// reader reads the stream through limit.
	reader *bufio.Reader
	limit  io.LimitedReader
	// spent is set once the connection can carry no further request.
	spent atomic.Bool
}

func newHTTP1Conn(s *socket, stream net.Conn) *http1Conn {
	c := &http1Conn{socket: s, stream: stream, limit: io.LimitedReader{R: stream, N: math.MaxInt64}}
	c.reader = bufio.NewReaderSize(&c.limit, readBufferBytes)
	return c
}

func (c *http1Conn) Reserve() error { return c.Err() }

func (c *http1Conn) Err() error {
	if c.spent.Load() {
		return net.ErrClosed
	}
	return nil
}

func (c *http1Conn) Close() error { return c.stream.Close() }

// abort ends any read or write that is under way.
func (c *http1Conn) abort() {
	c.spent.Store(true)
	_ = c.socket.Close()
}

// stale reports whether the receiver has hung up or spoken while the connection
// was idle. Nothing reads an idle connection, so this is the only way to know.
func (c *http1Conn) stale() bool {
	c.socket.polling = true
	_, err := c.reader.Peek(1)
	c.socket.polling = false
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *http1Conn) exchange(post *http.Request, want excerpt) (*Response, error) {
	stop := context.AfterFunc(post.Context(), c.abort)
	written := make(chan error, 1)
	if post.ContentLength <= smallBodyBytes {
		written <- c.write(post)
	} else {
		go func() { written <- c.write(post) }()
	}
	resp, reusable, err := c.read(post, want)
	writeErr := c.awaitWrite(written)
	if aborted := !stop(); aborted || !reusable || writeErr != nil {
		c.spent.Store(true)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) && writeErr != nil {
		return nil, writeErr
	}
	return resp, err
}

func (c *http1Conn) write(post *http.Request) error {
	w := writers.Get().(*bufio.Writer)
	w.Reset(c.stream)
	err := post.Write(w)
	if err == nil {
		err = w.Flush()
	}
	w.Reset(nil)
	writers.Put(w)
	if err != nil {
		// A receiver may have answered, or said what is wrong, before it hung up.
		_ = c.socket.SetReadDeadline(time.Now().Add(overlapWait))
	}
	return err
}

// awaitWrite returns the result of the write, and cuts short one that the
// receiver has answered and stopped reading.
func (c *http1Conn) awaitWrite(written <-chan error) error {
	if len(written) == 0 {
		giveUp := time.AfterFunc(overlapWait, c.abort)
		defer giveUp.Stop()
	}
	return <-written
}

// read returns the final answer, and whether another may follow it.
func (c *http1Conn) read(post *http.Request, want excerpt) (_ *Response, reusable bool, _ error) {
	resp, err := c.readHead(post)
	if err != nil {
		return nil, false, err
	}
	body, whole := want.read(resp, c.abort)
	if !whole {
		c.abort() // or closing the body would read all of it
	}
	_ = resp.Body.Close() // the answer is complete without it
	reusable = whole && !resp.Close && resp.StatusCode >= http.StatusOK
	return &Response{Status: resp.StatusCode, Header: resp.Header, Body: body}, reusable, nil
}

// readHead skips informational answers. They count towards the limit on headers.
func (c *http1Conn) readHead(post *http.Request) (*http.Response, error) {
	c.limit.N = maxResponseHeaderBytes
	// The long wait is spent here, where the stack is shallow.
	if _, err := c.reader.Peek(1); err != nil {
		return nil, err
	}
	if trace := httptrace.ContextClientTrace(post.Context()); trace != nil && trace.GotFirstResponseByte != nil {
		trace.GotFirstResponseByte()
	}
	for {
		resp, err := http.ReadResponse(c.reader, post)
		switch {
		case err != nil && c.limit.N == 0:
			return nil, errLongHeaders
		case err != nil:
			return nil, err
		case resp.StatusCode/100 != 1 || resp.StatusCode == http.StatusSwitchingProtocols:
			c.limit.N = math.MaxInt64
			return resp, nil
		}
	}
}
