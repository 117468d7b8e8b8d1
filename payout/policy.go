package payout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/payonce/payonce"
)

// Policy says which checks allow a payout. Give every process the same one.
type Policy struct {
	// Cleared lists the check statuses that allow a payout, exactly as Leeri spells
	// them. It has no default: Leeri publishes only "pending", so ask it for yours.
	Cleared []string
	// MaxCheckAge is how long a cleared check allows a payout to be sent, from the
	// check's first send. Default: 48 hours.
	MaxCheckAge time.Duration
	// RecheckAfter is the wait before a pending check is made again. Default: a
	// minute.
	RecheckAfter time.Duration
	// MaxPendingChecks is how many pending checks in a row send an order to
	// [Review]. Leeri may charge for each. Default: 5.
	MaxPendingChecks int
}

// withDefaults validates the policy, and returns a copy that shares nothing.
func (p Policy) withDefaults() (Policy, error) {
	switch {
	case len(p.Cleared) == 0:
		return p, errors.New("Policy.Cleared is required: ask Leeri which check statuses mean cleared")
	case p.MaxCheckAge < 0, p.RecheckAfter < 0, p.MaxPendingChecks < 0:
		return p, errors.New("Policy.MaxCheckAge, RecheckAfter and MaxPendingChecks cannot be negative")
	}
	p.Cleared = slices.Clone(p.Cleared)
	for _, status := range p.Cleared {
		if payonce.Trim(status) == "" || isPending(status) {
			return p, fmt.Errorf("Policy.Cleared cannot list %q: a blank or pending status clears nothing", status)
		}
	}
	p.MaxCheckAge = cmp.Or(p.MaxCheckAge, 48*time.Hour)
	p.RecheckAfter = cmp.Or(p.RecheckAfter, time.Minute)
	p.MaxPendingChecks = cmp.Or(p.MaxPendingChecks, 5)
	return p, nil
}

func isPending(status string) bool { return strings.EqualFold(payonce.Trim(status), "pending") }

// Clears reports whether a check's status is one that allows a payout.
func (p Policy) Clears(status string) bool {
	return slices.ContainsFunc(p.Cleared, func(listed string) bool { return payonce.Trim(listed) == status })
}

func (p Policy) clears(check payonce.Operation) bool { return p.Clears(answerOf(check).Status) }

func (p Policy) expiry(check payonce.Operation) time.Time { return check.FirstSend.Add(p.MaxCheckAge) }

// fresh reports whether a check is young enough to pay on. One that is dated far
// ahead came from a wrong clock, so its age is unknown.
func (p Policy) fresh(check payonce.Operation, now time.Time) bool {
	return now.Before(p.expiry(check)) && check.FirstSend.Sub(now) <= time.Hour
}

// answerOf returns Leeri's answer to a check, which is blank if there is none.
func answerOf(check payonce.Operation) (answer payonce.Check) {
	if check.Response != nil {
		_ = check.Response.Decode(&answer) // cannot fail for a result type
	}
	return answer
}
