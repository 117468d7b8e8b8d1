package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/payonce/payonce"
)

// Text makes stored text safe to show. A character that would be unseen, or would
// reorder or redraw what is around it, is spelled out: "[U+202E]".
func Text(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unseen(r) {
			fmt.Fprintf(&b, "[%U]", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func unseen(r rune) bool {
	return !unicode.IsPrint(r) || r >= utf8.RuneSelf && payonce.Trim(string(r)) == ""
}

// Age gives a duration in its largest fitting unit, rounded down: "3 hours".
func Age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return "under a minute"
	case d < 2*time.Hour:
		return Count(int(d/time.Minute), "minute")
	case d < 2*day:
		return Count(int(d/time.Hour), "hour")
	}
	return Count(int(d/day), "day")
}

// Relative places a time against the present: "3 hours ago", "in 5 minutes".
func Relative(t, now time.Time) string {
	if t.After(now) {
		return "in " + Age(t.Sub(now))
	}
	return Age(now.Sub(t)) + " ago"
}

// Time gives a time to the second, always in UTC and saying so.
func Time(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }

// deadline rounds up, so that acting at the minute that it names is not too soon.
func deadline(t, now time.Time) string {
	t = t.Add(time.Minute - 1).Truncate(time.Minute)
	return t.UTC().Format("15:04 UTC on 2 Jan 2006") + " (" + Relative(t, now) + ")"
}

// Count gives a number with its noun: "1 day", "2 days".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

var kindNames = map[payonce.Kind]string{
	payonce.KindWithdrawal:     "Payout",
	payonce.KindDeposit:        "Deposit address",
	payonce.KindCharge:         "Charge",
	payonce.KindDeliveryReplay: "Webhook replay",
	payonce.KindCheck:          "Address check",
	payonce.KindCheckBatch:     "Batch of checks",
	payonce.KindWebhookCreate:  "New webhook",
	payonce.KindWebhookRotate:  "New webhook secret",
	payonce.KindWebhookDelete:  "Webhook deletion",
	payonce.KindLinkCode:       "Telegram link code",
	payonce.KindLinkDelete:     "Telegram link deletion",
	payonce.KindOther:          "Other request",
}

// Kind names a kind of operation: "Payout", "Address check".
func Kind(kind payonce.Kind) string { return cmp.Or(kindNames[kind], "Operation") }

// Provider names the provider that an operation is for.
func Provider(op payonce.Operation) string {
	switch op.Request.Provider {
	case payonce.Aeses:
		return "Aeses"
	case payonce.Leeri:
		return "Leeri"
	}
	return "the provider"
}

// sentences joins those that are not empty.
func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}

// sentence gives a phrase its capital and its full stop.
func sentence(phrase string) string {
	first, size := utf8.DecodeRuneInString(phrase)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(phrase[size:], ".") + "."
}
