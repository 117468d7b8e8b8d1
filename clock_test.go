package payonce

import (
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
	deadline := start.Add(keyLifetime)
	assert.False(t, reached(disagreeing(t, start, time.Hour, time.Minute), deadline))
	assert.True(t, reached(disagreeing(t, start, 25*time.Hour, time.Minute), deadline), "the machine was suspended")
	assert.True(t, reached(disagreeing(t, start, time.Minute, 25*time.Hour), deadline), "the clock was set back")
}
