package payoncetest

import (
	"math"
	"net/http"
	"strconv"
	"time"
)

// RateLimit is how many requests each provider accepts. The rest get a 429 in
// the provider's envelope, before their idempotency key is looked at.
type RateLimit struct {
	// PerSecond is the limit. Zero means none.
	PerSecond int
	// RetryAfter is sent with each 429, rounded up to whole seconds. Zero sends
	// no header.
	RetryAfter time.Duration
	// FixedWindow counts requests in one-second windows that begin when the limit
	// is set. The default is a token bucket that holds one second's worth.
	FixedWindow bool
}

// SetRateLimit sets the limit, and gives each provider a full allowance.
func (s *Simulator) SetRateLimit(limit RateLimit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limiter = limiter{limit: limit, start: time.Now(), used: map[provider]usage{}, refused: s.limiter.refused}
}

// RateLimited returns how many requests the rate limit has answered with 429.
// It does not count the fault of the same name.
func (s *Simulator) RateLimited() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limiter.refused
}

type limiter struct {
	limit   RateLimit
	start   time.Time
	used    map[provider]usage
	refused int
}

// usage is how much of its allowance a provider had spent at a moment. It counts
// in billionths of a request, so that a refill by the nanosecond is exact.
type usage struct {
	spent int64
	at    time.Duration // since the limiter's start
}

const oneRequest = int64(time.Second)

func (l *limiter) allow(p provider) bool {
	perSecond := int64(l.limit.PerSecond)
	if perSecond <= 0 {
		return true
	}
	now, last := time.Since(l.start), l.used[p]
	if l.limit.FixedWindow {
		now = now.Truncate(time.Second)
	}
	refill := int64(min(now-last.at, time.Second)) * perSecond
	spent := max(last.spent-refill, 0) + oneRequest
	if spent > perSecond*oneRequest {
		l.refused++
		return false
	}
	l.used[p] = usage{spent: spent, at: now}
	return true
}

func (l *limiter) retryAfter() string {
	if l.limit.RetryAfter <= 0 {
		return ""
	}
	return wholeSeconds(l.limit.RetryAfter)
}

func (r *request) tooManyRequests(retryAfter string) answer {
	a := r.refuse(http.StatusTooManyRequests, "rate_limited", "Too many requests.")
	a.retryAfter = retryAfter
	return a
}

func wholeSeconds(d time.Duration) string {
	return strconv.Itoa(int(math.Ceil(max(d, 0).Seconds())))
}
