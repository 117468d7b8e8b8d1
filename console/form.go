package console

import (
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

const (
	maxFormSize  = 64 << 10
	maxFieldSize = 250 // characters
)

// A form is what a person entered for a step.
type form struct {
	Reason, ResourceID, Asked, Zone string
	// AskedAt is Asked in Zone.
	AskedAt time.Time
	// Errors says what is wrong, by the name of the field.
	Errors map[string]string

	note               payonce.Note
	seen               string
	confirmed, editing bool
}

func readForm(values url.Values, st step, operator string, now time.Time) *form {
	f := &form{
		Reason: payonce.Trim(values.Get("reason")), Errors: map[string]string{},
		seen: values.Get("seen"), confirmed: values.Has("confirm"), editing: values.Has("edit"),
	}
	f.note = payonce.Note{By: operator, Reason: f.Reason}
	switch {
	case f.Reason == "" && !st.Stops():
		f.Errors["reason"] = "Give a reason, for whoever reads the history later."
	case utf8.RuneCountInString(f.Reason) > maxFieldSize:
		f.Errors["reason"] = fmt.Sprintf("Keep the reason to %d characters.", maxFieldSize)
	}
	if st.AsksID {
		f.readID(values.Get("resource"), st.needsID)
	}
	if st.AsksTime {
		f.readTime(values.Get("asked"), values.Get("zone"), now)
	}
	return f
}

func (f *form) readID(text string, required bool) {
	f.ResourceID = payonce.Trim(text)
	switch shown := explain.Text(f.ResourceID); {
	case f.ResourceID == "" && required:
		f.Errors["resource"] = "Give the ID that the provider has for it."
	case utf8.RuneCountInString(f.ResourceID) > maxFieldSize:
		f.Errors["resource"] = fmt.Sprintf("An ID has at most %d characters.", maxFieldSize)
	case shown != f.ResourceID || strings.Contains(shown, " "):
		f.Errors["resource"] = "Give only the ID. This has a space or a hidden character in it: " + shown
	}
}

// readTime has no default zone: a time read in the wrong one could make an old
// answer from the provider pass for a fresh one.
func (f *form) readTime(asked, zone string, now time.Time) {
	f.Asked, f.Zone = asked, zone
	offset, err := time.Parse("-07:00", zone)
	if err != nil {
		f.Errors["zone"] = "Choose the time zone that you gave the time in."
	}
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if f.AskedAt, err = time.Parse(layout+"-07:00", asked+offset.Format("-07:00")); err == nil {
			break
		}
	}
	switch {
	case err != nil:
		f.Errors["asked"] = "Give the date and the time at which you asked."
	case f.Errors["zone"] == "" && f.AskedAt.After(now):
		f.Errors["asked"] = fmt.Sprintf("That is in the future (%s). Check the time and its zone.", explain.Relative(f.AskedAt, now))
	}
}

// A zone is an offset from UTC, with the time there, by which to recognise it.
type zone struct{ Offset, Clock string }

// offsets are those in use, in hours.
var offsets = []float64{
	-11, -10, -9.5, -9, -8, -7, -6, -5, -4, -3.5, -3, -2.5, -2, -1, 0, 1, 2, 3, 3.5, 4, 4.5,
	5, 5.5, 5.75, 6, 6.5, 7, 8, 8.75, 9, 9.5, 10, 10.5, 11, 12, 12.75, 13, 13.75, 14,
}

func zones(now time.Time) []zone {
	all := make([]zone, len(offsets))
	for i, hours := range offsets {
		there := now.In(time.FixedZone("", int(hours*3600)))
		all[i] = zone{there.Format("-07:00"), there.Format("Mon 15:04")}
	}
	return all
}
