package payonce

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/hashicorp/go-retryablehttp"
)

// RetryPolicy bounds a call. A zero field means its default.
type RetryPolicy struct {
	// MaxElapsed bounds the whole call, as does its context. The default, 90
	// seconds, outlasts the 30 for which a dead request holds its key on Leeri.
	// Whatever it is, nothing is sent more than 23 hours after a key's first use.
	MaxElapsed time.Duration

	// AttemptTimeout bounds one request and its answer. Default: 30 seconds.
	AttemptTimeout time.Duration

	// InitialDelay is the first wait, which then doubles, with 50% jitter.
	// Default: 10 milliseconds, since a lost answer is usually there already.
	InitialDelay time.Duration

	// MaxDelay caps a wait, unless Retry-After asks for more. Default: 2 seconds.
	MaxDelay time.Duration

	// MaxAttempts caps the requests that one call sends. Default: no cap. A low
	// cap makes [ErrOutcomeUnknown] more common.
	MaxAttempts int
}

var defaultRetry = RetryPolicy{
	MaxElapsed:     90 * time.Second,
	AttemptTimeout: 30 * time.Second,
	InitialDelay:   10 * time.Millisecond,
	MaxDelay:       2 * time.Second,
	MaxAttempts:    math.MaxInt,
}

// over validates p and fills its zero fields from base.
func (p RetryPolicy) over(base RetryPolicy) (RetryPolicy, error) {
	switch {
	case p.MaxElapsed < 0:
		return p, errors.New("MaxElapsed is negative")
	case p.AttemptTimeout < 0:
		return p, errors.New("AttemptTimeout is negative")
	case p.InitialDelay < 0:
		return p, errors.New("InitialDelay is negative")
	case p.MaxDelay < 0:
		return p, errors.New("MaxDelay is negative")
	case p.MaxAttempts < 0:
		return p, errors.New("MaxAttempts is negative")
	case p.MaxDelay > 0 && p.InitialDelay > p.MaxDelay:
		return p, errors.New("InitialDelay is above MaxDelay")
	}
	// No span needs to outlast the key, and longer ones overflow.
	return RetryPolicy{
		MaxElapsed:     min(cmp.Or(p.MaxElapsed, base.MaxElapsed), providerMemory),
		AttemptTimeout: min(cmp.Or(p.AttemptTimeout, base.AttemptTimeout), providerMemory),
		InitialDelay:   min(cmp.Or(p.InitialDelay, base.InitialDelay), providerMemory),
		MaxDelay:       min(cmp.Or(p.MaxDelay, max(base.MaxDelay, p.InitialDelay)), providerMemory),
		MaxAttempts:    cmp.Or(p.MaxAttempts, base.MaxAttempts),
	}, nil
}

// loop is a call's own retry machinery. go-retryablehttp's callbacks get no
// per-call state, so each call has its own clients and shares only the transport.
type loop struct {
	retrier    retryablehttp.Client
	httpClient http.Client
	standIn    http.Request
	backoff    *backoff.ExponentialBackOff // made at the first retry
	again      bool
	wait       time.Duration
	askedAgain bool // to see a refusal replayed
}

// The clients only turn the loop: the call is their transport, and keeps each
// real request and answer to itself. They see these stand-ins, which nothing
// modifies, and so never follow a redirect or close the shared pool.
var (
	standInRequest  = &http.Request{URL: &url.URL{}, Header: http.Header{}}
	standInResponse = &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	errOutOfTime    = errors.New("out of time")
)

// sendUntilDecided makes attempts until one settles the call or a limit is
// reached. What happened is in the call's history afterwards.
func (c *call) sendUntilDecided(ctx context.Context) {
	c.httpClient.Transport = c
	c.retrier.HTTPClient = &c.httpClient
	c.retrier.RetryMax = math.MaxInt
	c.retrier.CheckRetry = func(context.Context, *http.Response, error) (bool, error) { return c.again, nil }

	c.standIn = *standInRequest.WithContext(ctx)
	_, _ = c.retrier.Do(&retryablehttp.Request{Request: &c.standIn}) //nolint:bodyclose // a stand-in

	if c.verdict == undecided || c.verdict == transient || c.verdict == busy || c.verdict == refused && c.askedAgain {
		c.ctxErr = contextErr(ctx)
		c.expired = c.expired || reached(time.Now(), c.expiry)
	}
}

// RoundTrip is one turn of the loop: an attempt, and the decision what follows.
func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, began := req.Context(), time.Now()
	if ctx.Err() != nil || reached(began, c.deadline) {
		c.again = false
		return standInResponse, nil
	}

	c.last = c.attempt(ctx, began)
	c.attempts++
	c.apiErr = cmp.Or(c.last.apiErr, c.apiErr)
	c.verdict = decide(c.account.providerRules, &c.last)
	c.mayHaveRun = c.mayHaveRun || mayHaveRun(c.endpoint, &c.last)
	if c.last.err == nil && c.verdict != transient && c.verdict != busy {
		c.account.pacer.credit()
	}

	c.again = c.attempts < c.retry.MaxAttempts && c.worthRetrying(ctx) && c.schedule(ctx)
	c.observeAttempt(ctx, began)
	return standInResponse, nil
}

func (c *call) worthRetrying(ctx context.Context) bool {
	if c.verdict == refused && c.key != "" && c.account.storesErrors && !c.askedAgain {
		// A fresh refusal may come from in front of the idempotency layer, hiding
		// an earlier success. One that is replayed cannot.
		c.askedAgain = c.mayHaveRun || !c.onlySender(ctx)
		return c.askedAgain
	}
	return c.verdict == transient || c.verdict == busy
}

// schedule chooses the wait before the next attempt, and reports whether there
// is time for it.
func (c *call) schedule(ctx context.Context) bool {
	if contextErr(ctx) != nil {
		return false
	}
	if c.backoff == nil {
		c.backoff = backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(min(c.retry.InitialDelay, c.retry.MaxDelay)),
			backoff.WithMultiplier(2),
			backoff.WithMaxInterval(c.retry.MaxDelay),
			backoff.WithMaxElapsedTime(0), // otherwise it ends by returning -1, read as "at once"
		)
		c.retrier.Backoff = func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return c.wait }
		c.retrier.PrepareRetry = c.awaitTurn
	}
	now := time.Now()
	asked := retryAfter(c.last.header, now)
	c.wait = max(asked, min(c.backoff.NextBackOff(), c.retry.MaxDelay))
	if !reached(now.Add(c.wait), c.deadline) {
		return true
	}
	// When the context is what runs out, wait for it, so that the error matches it.
	if deadline, ok := ctx.Deadline(); ok && deadline.Equal(c.deadline) && !reached(now.Add(asked), c.deadline) {
		return true
	}
	c.expired = c.deadline.Equal(c.expiry)
	return false
}

// awaitTurn holds a retry after a failure until the provider's allowance has
// room for it.
func (c *call) awaitTurn(req *http.Request) error {
	if c.verdict == transient && !c.account.pacer.take(req.Context(), c.deadline) {
		return errOutOfTime
	}
	return nil
}

// retryAfter reads the header's seconds or date, giving 0 for anything else.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := strings.TrimSpace(first(header, "Retry-After"))
	if value == "" {
		return 0
	}
	if isDecimal(value) {
		seconds, _ := strconv.ParseFloat(value, 64) // too large is +Inf
		return time.Duration(min(seconds, providerMemory.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), providerMemory)
	}
	return 0
}
