package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/payonce/payonce/console/explain"
)

func TestAges(t *testing.T) {
	for text, want := range map[string]time.Duration{"90d": 2160 * time.Hour, "1d 12h": 36 * time.Hour, "15m": 15 * time.Minute, "0": 0} {
		var got age
		require.NoError(t, got.Set(text), text)
		assert.Equal(t, want, time.Duration(got), text)
	}
	for _, text := range []string{"", "90", "-1h", "1.5d", "3months", "3M", "9999999d"} {
		assert.Error(t, new(age).Set(text), text)
	}
}

func TestMomentsNeedAZone(t *testing.T) {
	want := time.Date(2027, 1, 4, 14, 0, 0, 0, time.UTC)
	now := want.Add(15 * time.Minute)
	for _, text := range []string{explain.Time(want), "2027-01-04T14:00:00Z", "2027-01-04 15:00 +01:00", " 2027-01-04 14:00 utc", "15m ago"} {
		got, err := parseMoment(text, now)
		require.NoError(t, err, text)
		assert.True(t, got.Equal(want), "%s gave %v", text, got)
	}
	for _, text := range []string{"", "14:00", "2027-01-04", "2027-01-04 14:00:00", "2027-01-04 14:00 EST", "-5m ago"} {
		_, err := parseMoment(text, now)
		assert.Error(t, err, text)
	}
}
