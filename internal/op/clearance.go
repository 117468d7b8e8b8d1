package op

import (
	"fmt"
	"time"
)

// Clearance is what an order's check or withdrawal was decided on. It lapses for good once
// the order has a newer check, or the store is restored. It is part of the stored format.
type Clearance struct {
	// NextCheck is the key that a newer check would take.
	NextCheck string `json:"next_check"`
	// RestoredAt is the time of the latest restore that the decision allowed for.
	RestoredAt time.Time `json:"restored_at,omitzero"`
}

// Given reports whether there is a clearance at all.
func (c Clearance) Given() bool { return c.NextCheck != "" }

// Lapsed reports whether the marks show that the clearance no longer stands.
func (c Clearance) Lapsed(m Marks) bool {
	return c.Given() && (m.CheckBegun == c.NextCheck || m.Restored || !m.RestoredAt.Equal(c.RestoredAt))
}

// lacksClearance reports whether the call cannot send the record for want of a
// clearance that stands. Only a merchant's call can bring a new one.
func (r Record) lacksClearance(c Call, m Marks) bool {
	clearance := r.clearanceFor(c)
	return clearance.Lapsed(m) || r.Clearance.Given() && !clearance.Given()
}

func (r Record) clearanceFor(c Call) Clearance {
	if c.Origin == ByMerchant {
		return c.Clearance
	}
	return r.Clearance
}

// HeldAsGroup reports whether a hold on the record is one on its group, whose payout rests on it.
func (r Record) HeldAsGroup() bool {
	return r.Group.Name != "" && (r.Endpoint() == CreateCheck || r.Endpoint().Batch)
}

// ScreensOrder reports whether the record is a check on which an order may be paid.
func (r Record) ScreensOrder() bool { return r.Group.Name != "" && r.Provider == Leeri && !r.Adopted }

// AfterRestore is the restore that a call to the endpoint is recorded to follow. Only
// a check has one: see SentKey.
func (c Clearance) AfterRestore(e *Endpoint) time.Time {
	if e != CreateCheck {
		return time.Time{}
	}
	return c.RestoredAt
}

// SentKey is the key that the provider gets. Leeri would replay its answer to a check that
// a restore has lost, so a check from after a restore has that restore's time added.
func SentKey(key string, afterRestore time.Time) string {
	if afterRestore.IsZero() {
		return key
	}
	return fmt.Sprintf("%s:r%d", key, afterRestore.UnixNano())
}
