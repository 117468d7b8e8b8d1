package payonce

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/payonce/payonce/internal/op"
)

// RetryPolicy bounds a call. A zero field means its default.
type RetryPolicy struct {
	// MaxElapsed bounds the whole call, as does its context. The default, 90
	// seconds, outlasts the 30 for which a dead request holds its key on Leeri.
	// Whatever it is, nothing is sent more than 23 hours after a key's first use.
	MaxElapsed time.Duration

	// AttemptTimeout bounds one request and its answer. Default: 30 seconds on
	// Aeses, and 60 on Leeri, where a retry after 30 would take over from it.
	AttemptTimeout time.Duration

	// InitialDelay is the first wait, which then doubles, with 50% jitter.
	// Default: 10 milliseconds, since the provider usually has a lost answer stored.
	InitialDelay time.Duration

	// MaxDelay caps a wait, unless Retry-After asks for more. Default: 2 seconds.
	MaxDelay time.Duration

	// MaxAttempts caps the requests that one call sends. Default: no cap. A low
	// cap makes [ErrOutcomeUnknown] more common.
	MaxAttempts int
}

// defaultRetry leaves AttemptTimeout to the provider.
var defaultRetry = RetryPolicy{
	MaxElapsed:   90 * time.Second,
	InitialDelay: 10 * time.Millisecond,
	MaxDelay:     2 * time.Second,
	MaxAttempts:  math.MaxInt,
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
		MaxElapsed:     min(cmp.Or(p.MaxElapsed, base.MaxElapsed), op.ProviderMemory),
		AttemptTimeout: min(cmp.Or(p.AttemptTimeout, base.AttemptTimeout), op.ProviderMemory),
		InitialDelay:   min(cmp.Or(p.InitialDelay, base.InitialDelay), op.ProviderMemory),
		MaxDelay:       min(cmp.Or(p.MaxDelay, max(base.MaxDelay, p.InitialDelay)), op.ProviderMemory),
		MaxAttempts:    cmp.Or(p.MaxAttempts, base.MaxAttempts),
	}, nil
}

// WithRetry overrides the client's retry policy for one call. A zero field
// keeps the client's value.
func WithRetry(policy RetryPolicy) CallOption {
	return func(o *callOptions) { o.retry = policy }
}

// Retryable reports whether calling again with the same key can help. It is false
// for nil, for an error that is not a call's, and for one that needs a person, a
// fix or a new key. [Error.RetryAfter] says how long to wait first.
func Retryable(err error) bool {
	var k *kind
	return errors.As(err, &k) && k.retryable
}
