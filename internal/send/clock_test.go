package send

import (
	"net/http"
	"reflect"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// disagreeing returns start moved by a different amount on each clock. Package
// time has no way to make one, so this sets the monotonic reading directly.
func disagreeing(t *testing.T, start time.Time, wall, monotonic time.Duration) time.Time {
	moved := start.Add(wall)
	reading := reflect.ValueOf(&moved).Elem().FieldByName("ext")
	*(*int64)(unsafe.Pointer(reading.UnsafeAddr())) += int64(monotonic - wall)
	require.Equal(t, monotonic, moved.Sub(start))
	require.Equal(t, wall, moved.Round(0).Sub(start))
	return moved
}

func TestADeadlineIsReachedOnEitherClock(t *testing.T) {
	start := time.Now()
	deadline := start.Add(23 * time.Hour)
	assert.False(t, Reached(disagreeing(t, start, time.Hour, time.Minute), deadline))
	assert.True(t, Reached(disagreeing(t, start, 25*time.Hour, time.Minute), deadline), "the machine was suspended")
	assert.True(t, Reached(disagreeing(t, start, time.Minute, 25*time.Hour), deadline), "the clock was set back")
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"3": 3 * time.Second, " 3 ": 3 * time.Second, "1.5": 1500 * time.Millisecond,
		"9999999999": 24 * time.Hour, "99999999999999999999999": 24 * time.Hour,
		"Sat, 02 Jan 2027 03:04:35 GMT": 30 * time.Second,
		"Fri, 01 Jan 2027 03:04:35 GMT": 0,
		"":                              0, "-1": 0, "soon": 0, "NaN": 0,
	} {
		assert.Equal(t, want, retryAfter(http.Header{"Retry-After": {value}}, func() time.Time { return now }), value)
	}
}

func FuzzRetryAfter(f *testing.F) {
	for _, value := range []string{"1", "0.5", "-5", "9999999999", "1e400", "Fri, 31 Dec 9999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 GMT"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		wait := retryAfter(http.Header{"Retry-After": {value}}, time.Now)
		require.True(t, wait >= 0 && wait <= 24*time.Hour, wait)
	})
}
