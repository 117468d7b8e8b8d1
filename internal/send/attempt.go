package send

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

var (
	errAnswerTooLarge         = errors.New("the answer is over the limit of 16 MiB")
	errStoppedWhileConnecting = errors.New("by the time it had a connection, the request could no longer be sent")
)

// Reply is all that one attempt came to.
type Reply struct {
	op.Answer
	Extras
}

// Extras is the part of a reply that the rules do not need.
type Extras struct {
	Err    error // why no whole answer arrived
	Header http.Header
	// Result is what the job's Decode made of a success.
	Result any
	Secret *string
	// RetryAfter is how long the provider asked to wait.
	RetryAfter time.Duration

	timedOut bool
	reused   bool // its connection had served another request
}

// wire is the state that one attempt lends to the transport, which may go on using
// it after the attempt has ended.
type wire struct {
	slot        slot
	trace       httptrace.ClientTrace
	askedToDial atomic.Bool
	reused      atomic.Bool
	connections atomic.Int32
	body        bytes.Reader

	mu             sync.Mutex // keeps the transport from the record once the attempt has ended
	ended, stopped bool
}

// end reports whether lastLook stopped the attempt.
func (w *wire) end() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = true
	return w.stopped
}

// lastLook runs when an attempt has its connection and has written nothing. Getting one
// can take long enough for a hold, or for the send-by time to pass.
func (j *Job) lastLook(ctx context.Context, w *wire, conn net.Conn, cancel context.CancelFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended || j.permitted(ctx) {
		return
	}
	w.stopped = true
	cancel() // HTTP/2 looks at the context before it writes, and HTTP/1.1 does not
	if conn != nil && !isHTTP2(conn) && conn.Close() == nil && j.Host.standard {
		w.connections.Add(-1)
	}
}

func isHTTP2(conn net.Conn) bool {
	secure, ok := conn.(interface{ ConnectionState() tls.ConnectionState })
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

func (j *Job) permitted(ctx context.Context) bool {
	for j.Watch != nil && !j.Watch.Fresh(time.Now()) {
		if j.Watch.Refresh(ctx) != nil || ctx.Err() != nil {
			return false
		}
	}
	now := time.Now()
	return (j.SendBy.IsZero() || !Reached(now, j.SendBy)) && (j.Watch == nil || j.Watch.Permits(now))
}

// attempt sends the request once, with the frozen bytes, and reads the whole answer.
func (j *Job) attempt(parent context.Context, req *http.Request, hasSlot bool, deadline time.Time, afterTimeout bool) (*http.Response, Reply) {
	ctx, cancel := context.WithDeadline(parent, deadline)
	defer cancel()
	w := &wire{slot: slot{from: j.Host.connecting}}
	w.slot.held.Store(hasSlot)
	defer w.slot.release()
	j.Host.underWay.Add(1)
	defer j.Host.attemptEnded()

	// An error's type never shows that nothing was sent, and a transport may ignore
	// the trace. Only asking for a connection and getting none does.
	w.trace.GetConn = func(string) { w.askedToDial.Store(true) }
	w.trace.GotConn = func(info httptrace.GotConnInfo) {
		w.connections.Add(1)
		w.reused.Store(info.Reused)
		j.Host.attemptConnected()
		w.slot.release()
		if j.Watch != nil || !j.SendBy.IsZero() {
			j.lastLook(ctx, w, info.Conn, cancel)
		}
	}
	w.trace.TLSHandshakeDone = j.Host.handshook

	// With a Body and no GetBody, net/http cannot send a request again by itself. On
	// HTTP/2 even an empty Body is announced, so there an unkeyed request has none.
	req = req.WithContext(httptrace.WithClientTrace(ctx, &w.trace))
	req.Header, req.Body = j.header(), http.NoBody
	if len(j.Request.Body) > 0 || j.Key != "" || j.Host.protocol.Load() == 1 {
		w.body.Reset(j.Request.Body)
		// net/http knows this type, and writes it together with the headers.
		req.Body, req.ContentLength = io.NopCloser(&w.body), int64(len(j.Request.Body))
	}
	// After a timeout the HTTP/2 connection may be dead. This retires it even on a
	// transport that sends no pings.
	req.Close = afterTimeout

	var reply Reply
	resp, err := j.Host.Transport.RoundTrip(req)
	if w.end() && err != nil {
		err = errStoppedWhileConnecting
	}
	switch {
	case err != nil:
		reply.NeverConnected = w.askedToDial.Load() && w.connections.Load() == 0
	case resp == nil:
		err = errors.New("the Transport returned neither an answer nor an error")
	default:
		if resp.ProtoMajor == 1 && j.Host.protocol.Load() != 1 {
			j.Host.protocol.Store(1)
		}
		reply.Status, reply.Header = resp.StatusCode, resp.Header
		reply.RequestID = body.Clip(j.Secrets.Text(cmp.Or(first(resp.Header, "Request-Id"), first(resp.Header, "X-Request-Id"))))
		reply.Replayed = j.Key != "" && strings.EqualFold(first(resp.Header, j.Endpoint.Provider.ReplayHeader), "true")
		reply.RetryAfter = retryAfter(resp.Header, time.Now)
		reply.Body, err = readBody(resp)
	}
	reply.Resent, reply.reused = w.connections.Load() > 1, w.reused.Load()

	if err != nil {
		// net/http returns the context's cause, which may be anyone's error.
		if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
			err = ContextErr(ctx)
		}
		reply.Err, reply.Lost, reply.Incurable, reply.timedOut = err, true, incurable(err), ctx.Err() != nil && !w.stopped
		return nil, reply
	}
	// The answer is kept during the wait that follows, so it lets go of the attempt.
	resp.Body, resp.Request = io.NopCloser(bytes.NewReader(reply.Body)), nil
	return resp, j.interpret(reply)
}

func (j *Job) header() http.Header {
	p := j.Endpoint.Provider
	values := []string{p.AuthPrefix + j.APIKey, "application/json", j.Key}
	header := http.Header{p.AuthHeader: values[0:1:1]}
	if len(j.Request.Body) > 0 {
		header["Content-Type"] = values[1:2:2]
	}
	if j.Key != "" {
		header["Idempotency-Key"] = values[2:3:3]
	}
	maps.Copy(header, j.Host.Header)
	return header
}

func incurable(err error) bool {
	var badCertificate *tls.CertificateVerificationError
	var notTLS tls.RecordHeaderError
	// A record header's error has its connection only if it was the first of a handshake.
	return errors.Is(err, errAnswerTooLarge) || errors.As(err, &badCertificate) || errors.As(err, &notTLS) && notTLS.Conn != nil
}

func readBody(resp *http.Response) ([]byte, error) {
	source := resp.Body
	if source == nil {
		source = http.NoBody
	}
	defer func() { _ = source.Close() }()
	if resp.ContentLength > body.MaxSize {
		return nil, errAnswerTooLarge
	}
	// io.ReadAll would take 512 bytes for every answer, which shows in a call's time and
	// in what a waiting call holds. The length is only a hint: a Transport may change it.
	data := make([]byte, 0, max(resp.ContentLength, 127)+1)
	var err error
	for err == nil && len(data) <= body.MaxSize {
		var n int
		data = slices.Grow(data, 1)
		n, err = source.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
	}
	switch {
	case len(data) > body.MaxSize:
		return nil, errAnswerTooLarge
	case err != io.EOF:
		return nil, cutOff(resp, err)
	case int64(len(data)) < resp.ContentLength:
		return nil, cutOff(resp, io.ErrUnexpectedEOF)
	}
	return body.WithoutBOM(data), nil
}

func cutOff(resp *http.Response, cause error) error {
	return fmt.Errorf("the HTTP %d answer was cut off: %w", resp.StatusCode, cause)
}
