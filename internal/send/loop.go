package send

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// Policy is a RetryPolicy with every field set.
type Policy struct {
	MaxElapsed, AttemptTimeout, InitialDelay, MaxDelay time.Duration
	MaxAttempts                                        int
}

// Job is an admitted call: all that its attempts need.
type Job struct {
	Host     *Host
	Endpoint *op.Endpoint
	Request  op.Request
	Key      string
	// Generated: no other call can have sent the key.
	Generated bool
	APIKey    string
	Secrets   body.Redactor
	Policy    *Policy

	Started  time.Time
	Deadline time.Time // no request outlasts it
	Expiry   time.Time // the end of the key's lifetime; not before Deadline
	SendBy   time.Time // unless zero, no request starts from then on
	// GiveWayAfter, unless zero, is how long the call may go on retrying.
	GiveWayAfter time.Duration

	// Watch is nil if the call has no record.
	Watch Watch
	// Decode, unless nil, makes a new result of a JSON body and gives its ID.
	Decode func(data []byte) (result any, id string, ok bool)
	// Observe, unless nil, is told of each attempt and of the wait that follows.
	Observe func(r *Report, took time.Duration, again bool, wait time.Duration)
}

// Watch is a sender's view of its record.
type Watch interface {
	// Fresh reports whether the record was read lately enough to act on.
	Fresh(now time.Time) bool
	// Refresh reads the record again.
	Refresh(ctx context.Context) error
	// Permits reports whether the record, as last read, lets a request start.
	Permits(now time.Time) bool
	// Alone reports whether no other call can have sent the key so far.
	Alone(ctx context.Context) bool
}

// Report is what a call's attempts came to.
type Report struct {
	op.Evidence
	Extras Extras // of the last attempt
	// FailureHeader and FailureBody are the rest of the evidence's Failure.
	FailureHeader http.Header
	FailureBody   []byte
	// RetryAfter is how long the provider has asked this call, or its endpoint, to wait.
	RetryAfter time.Duration
	// Stopped says what kept the call from a further attempt, where that is news.
	Stopped error
	// GaveWay is true if GiveWayAfter ended the call.
	GaveWay bool
}

// loop is a call's own retry machinery. go-retryablehttp's callbacks get no per-call
// state, so each call has its own clients and shares only the transport.
type loop struct {
	*Job
	Report
	ctx   context.Context
	pacer *pacer

	retrier retryablehttp.Client
	client  http.Client
	backoff *backoff.ExponentialBackOff // made at the first retry
	hasSlot bool                        // the attempt that is cleared to start has one of the host's
	wait    time.Duration
}

// Run makes attempts until one settles the call or a limit is reached.
func Run(ctx context.Context, job *Job) *Report {
	l := &loop{Job: job, ctx: ctx, pacer: job.Host.pacers[job.Endpoint.Kind]}
	err := l.clear(ctx)
	if err == nil {
		err = l.retry()
	}
	if err != nil {
		l.stopFor(err)
	}
	return &l.Report
}

// retry hands the real request to go-retryablehttp. Its error is why it stopped
// short: what the attempts showed is in the report.
func (l *loop) retry() (stopped error) {
	// The request's context bounds only the waits, so giving way cuts no attempt off.
	waits := l.ctx
	if l.GiveWayAfter > 0 {
		var cancel context.CancelFunc
		waits, cancel = context.WithTimeout(l.ctx, l.GiveWayAfter)
		defer cancel()
	}

	l.client = http.Client{Transport: l, CheckRedirect: followNone}
	l.retrier = retryablehttp.Client{
		HTTPClient:   &l.client,
		RetryMax:     math.MaxInt,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(context.Context, *http.Response, error) (again bool, _ error) {
			took := time.Since(l.LastSent)
			again, stopped = l.decide(took)
			if l.Observe != nil {
				l.Observe(&l.Report, took, again, l.wait)
			}
			if again {
				stopped = errWaitEnded
			}
			return again, nil
		},
		Backoff: func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return l.wait },
		PrepareRetry: func(*http.Request) error {
			stopped = l.clear(waits)
			return stopped
		},
	}
	_, _ = l.retrier.Do(&retryablehttp.Request{Request: l.request(waits)}) //nolint:bodyclose // each attempt has closed its own
	l.GaveWay = stopped != nil && waits.Err() != nil && l.ctx.Err() == nil
	return stopped
}

func followNone(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// request has no body, so that it gets no GetBody. Each attempt attaches the bytes,
// and headers of its own, which a transport may keep or change.
func (l *loop) request(ctx context.Context) *http.Request {
	u := l.Host.url(l.Request.Path)
	req := http.Request{Method: l.Request.Method, URL: u, Host: u.Host, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}}
	return req.WithContext(ctx)
}

// RoundTrip makes one attempt, and adds it to the report. The loop has no
// CloseIdleConnections, so a call that fails leaves the shared pool alone.
func (l *loop) RoundTrip(req *http.Request) (*http.Response, error) {
	now := time.Now()
	resp, reply := l.attempt(l.ctx, req, l.hasSlot, op.Earlier(now.Add(l.Policy.AttemptTimeout), l.Deadline), l.Extras.timedOut)
	l.add(&reply, now)
	return resp, reply.Err
}

func (l *loop) add(reply *Reply, sent time.Time) {
	l.Evidence, l.Extras, l.RetryAfter = l.With(l.Endpoint, reply.Answer, sent), reply.Extras, reply.RetryAfter
	if reply.Failure != nil {
		l.FailureHeader, l.FailureBody = reply.Header, reply.Body
	}
}

// Why a call stops short, other than by an error of its own.
var (
	errOutOfTime = errors.New("out of time")
	errWaitEnded = errors.New("the context ended a wait")
	errForbidden = errors.New("the record forbids it")
)

// decide tells the pacer of an attempt, and says whether another follows.
func (l *loop) decide(took time.Duration) (again bool, stopped error) {
	asked := l.Extras.RetryAfter
	if asked > 0 {
		asked += rand.N(asked/5 + 1)
	}
	l.pacer.note(l.Evidence, took, asked)

	l.wait = 0
	step := l.Next(l.Endpoint.Provider, l.Key != "")
	if step == op.Stop || l.Attempts >= l.Policy.MaxAttempts || step == op.RetryUnlessAlone && l.alone() {
		return false, nil
	}
	if ContextErr(l.ctx) != nil {
		return false, errWaitEnded
	}

	now, last := time.Now(), l.lastStart(true)
	if l.Extras.RetryAfter > 0 && Reached(now.Add(l.Extras.RetryAfter), last) {
		return false, errToldToWait
	}
	wait := l.nextDelay()
	if asked > wait {
		// Jitter alone never costs a call its last attempt.
		wait = min(asked, max(l.Extras.RetryAfter, last.Sub(now)*9/10))
	}
	if Reached(now.Add(wait), last) {
		return false, errOutOfTime
	}
	l.wait = wait
	return true, nil
}

var errToldToWait = errors.New("told to wait past the deadline")

func (l *loop) alone() bool {
	if l.Generated || l.Watch == nil {
		return l.Generated
	}
	ctx, cancel := context.WithDeadline(l.ctx, l.Deadline)
	defer cancel()
	return l.Watch.Alone(ctx)
}

func (l *loop) nextDelay() time.Duration {
	// The server most likely closed an idle connection, which is no sign of trouble.
	if l.Attempts == 1 && l.Last.Lost && l.Extras.reused && !l.Extras.timedOut {
		return 0
	}
	if l.backoff == nil {
		l.backoff = backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(min(l.Policy.InitialDelay, l.Policy.MaxDelay)),
			backoff.WithMultiplier(2),
			backoff.WithMaxInterval(l.Policy.MaxDelay),
			backoff.WithMaxElapsedTime(0), // otherwise it ends by returning -1, read as "at once"
		)
	}
	return min(l.backoff.NextBackOff(), l.Policy.MaxDelay)
}

// stopFor completes the report of a call that could have used another attempt.
func (l *loop) stopFor(err error) {
	if l.GaveWay {
		return
	}
	if l.RetryAfter == 0 {
		l.RetryAfter = l.pacer.pausedFor()
	}
	limit := op.Earlier(l.Deadline, l.SendBy)
	// When the context is what runs out, wait for it, so that the error matches it.
	if deadline, ok := l.ctx.Deadline(); ok && deadline.Equal(limit) && errors.Is(err, errOutOfTime) {
		<-l.ctx.Done()
	}

	now := time.Now()
	timeUp := errors.Is(err, errOutOfTime) || errors.Is(err, errToldToWait)
	switch {
	case Reached(now, l.Expiry), timeUp && limit.Equal(l.Expiry):
		l.Cutoff = op.ReasonExpired
	case timeUp && limit.Equal(l.SendBy):
		l.Cutoff = op.ReasonSendBy
	}
	switch {
	case ContextErr(l.ctx) != nil:
		l.Stopped = ContextErr(l.ctx)
	case timeUp && l.Attempts == 0 && l.Cutoff == "":
		l.Stopped = errors.New("time ran out before its turn to be sent")
	case !timeUp && !errors.Is(err, errWaitEnded) && !errors.Is(err, errForbidden):
		l.Stopped = err
	}
}
