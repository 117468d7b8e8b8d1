package send

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/payonce/payonce/internal/body"
	"github.com/payonce/payonce/internal/op"
)

// Reached reports whether now is at or after t on either clock. The monotonic one
// stops while a machine is suspended, and the wall clock can be set back.
func Reached(now, t time.Time) bool {
	return !now.Before(t) || !now.Round(0).Before(t.Round(0))
}

// Sleep waits for d, or until the context ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ContextErr is ctx.Err, without the lag between a deadline and its timer, and with
// the text of its cause. The cause is not wrapped: it may be another call's error.
func ContextErr(ctx context.Context) error {
	err := ctx.Err()
	if deadline, ok := ctx.Deadline(); err == nil && ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	if cause := context.Cause(ctx); err != nil && cause != err { //nolint:errorlint // only the very same error adds nothing
		return fmt.Errorf("%w (%s)", err, body.Clip(cause.Error()))
	}
	return err
}

// retryAfter reads the header's seconds or date, giving 0 for anything else. A date
// is read against the answer's own, since the clocks may differ.
func retryAfter(header http.Header, now func() time.Time) time.Duration {
	value := strings.TrimSpace(first(header, "Retry-After"))
	if value == "" {
		return 0
	}
	if body.IsDecimal(value) {
		seconds, _ := strconv.ParseFloat(value, 64) // too large is +Inf
		return time.Duration(min(seconds, op.ProviderMemory.Seconds()) * float64(time.Second))
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	answered, err := http.ParseTime(first(header, "Date"))
	if err != nil {
		answered = now()
	}
	return min(max(date.Sub(answered), 0), op.ProviderMemory)
}

// first is Header.Get for a name that is already canonical.
func first(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
