package payonce

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// Version is the SDK's version, sent in the User-Agent header.
const Version = "0.1.0"

var errAnswerTooLarge = errors.New("the answer is over the limit of 16 MiB")

// answer is what one attempt came to.
type answer struct {
	err            error // no whole answer arrived
	timedOut       bool
	neverConnected bool // nothing can have left
	resent         bool // the transport took several connections, so may have sent more than once

	status    int
	header    http.Header
	body      []byte
	requestID string
	replayed  bool

	isResource bool // a 2xx whose body is what the endpoint returns
	resourceID string
	secret     *string
	apiErr     *APIError // for any other whole answer
}

// wire is the state that one attempt lends to the transport, which may go on
// using it after the attempt has ended.
type wire struct {
	trace       httptrace.ClientTrace
	askedToDial atomic.Bool
	connections atomic.Int32
	request     http.Request
	url         url.URL
	body        bytes.Reader
	values      [4]string
}

// attempt sends the frozen request once and reads the whole answer.
func (c *call) attempt(parent context.Context, now time.Time) (ans answer) {
	ctx, cancel := context.WithDeadline(parent, earlier(now.Add(c.retry.AttemptTimeout), c.deadline))
	defer cancel()

	// An error's type never shows that nothing was sent, and a transport may
	// ignore the trace. Only asking for a connection and getting none does.
	w := new(wire)
	w.trace.GetConn = func(string) { w.askedToDial.Store(true) }
	w.trace.GotConn = func(httptrace.GotConnInfo) { w.connections.Add(1) }

	resp, err := c.client.transport.RoundTrip(c.request(httptrace.WithClientTrace(ctx, &w.trace), w)) //nolint:bodyclose // readBody closes it
	switch {
	case err != nil:
		ans.neverConnected = w.askedToDial.Load() && w.connections.Load() == 0
	case resp == nil:
		err = errors.New("the Transport returned neither an answer nor an error")
	default:
		ans.status, ans.header = resp.StatusCode, resp.Header
		ans.requestID = clip(c.account.redactor().text(cmp.Or(first(resp.Header, "Request-Id"), first(resp.Header, "X-Request-Id"))))
		ans.replayed = c.key != "" && strings.EqualFold(first(resp.Header, c.account.replayHeader), "true")
		ans.body, err = readBody(resp)
	}
	ans.resent = w.connections.Load() > 1

	if err != nil {
		// net/http returns the context's cause, which may be anyone's error.
		if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
			err = ctx.Err()
		}
		ans.err, ans.timedOut = c.account.foreign(err), ctx.Err() != nil
		return ans
	}
	return c.interpret(ans)
}

// interpret reads a whole answer as the resource, or else as an error.
func (c *call) interpret(ans answer) answer {
	if c.endpoint.webhook {
		ans = c.account.scrubbed(ans)
	}
	if ans.status/100 == 2 {
		ans.resourceID, ans.isResource = c.endpoint.read(ans.header, ans.body, c.into)
	}
	if !ans.isResource {
		ans = c.account.scrubbed(ans)
		ans.apiErr = parseError(&ans)
	} else if c.endpoint.secret {
		ans.replayed = ans.secret == nil
	}
	return ans
}

// request builds an attempt that net/http cannot re-send on its own: it has no
// GetBody, and has a Body even when that is empty.
func (c *call) request(ctx context.Context, w *wire) *http.Request {
	w.url = c.account.url(c.req.Path)
	w.body.Reset(c.req.Body)

	header := make(http.Header, len(w.values))
	set := func(name, value string) {
		i := len(header)
		w.values[i] = value
		header[name] = w.values[i : i+1 : i+1]
	}
	set(c.account.authHeader, *c.account.authValue)
	set("User-Agent", "payonce-go/"+Version)
	if len(c.req.Body) > 0 {
		set("Content-Type", "application/json")
	}
	if c.key != "" {
		set("Idempotency-Key", c.key)
	}

	req := http.Request{
		Method:        c.req.Method,
		URL:           &w.url,
		Host:          w.url.Host,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          io.NopCloser(&w.body),
		ContentLength: int64(len(c.req.Body)),
		// After a timeout the HTTP/2 connection may be dead. This retires it even
		// on a transport that sends no pings.
		Close: c.last.timedOut,
	}
	w.request = *req.WithContext(ctx)
	return &w.request
}

func readBody(resp *http.Response) ([]byte, error) {
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	defer func() { _ = resp.Body.Close() }()
	var source io.Reader = resp.Body
	switch {
	case resp.ContentLength > maxBodySize:
		return nil, errAnswerTooLarge
	case resp.ContentLength > 0:
		// A bytes.Buffer would add 512 bytes to every answer, which shows in a call's
		// time. One spare byte tells whether a Transport has made the body longer.
		start := make([]byte, resp.ContentLength+1)
		n, err := io.ReadFull(resp.Body, start)
		if int64(n) == resp.ContentLength {
			return start[:n], nil
		}
		if err != nil {
			return nil, cutOff(resp, err)
		}
		source = io.MultiReader(bytes.NewReader(start), resp.Body)
	}
	body, err := io.ReadAll(io.LimitReader(source, maxBodySize+1))
	switch {
	case len(body) > maxBodySize:
		return nil, errAnswerTooLarge
	case err != nil:
		return nil, cutOff(resp, err)
	}
	return body, nil
}

func cutOff(resp *http.Response, cause error) error {
	return fmt.Errorf("the HTTP %d answer was cut off: %w", resp.StatusCode, cause)
}

// first is Header.Get for a name that is already canonical.
func first(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
