// Package body writes request bodies, reads answers loosely, compares bodies and
// removes secrets from them.
package body

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ErrNotUTF8 completes a sentence that starts with a field's name, as do all the
// errors of this package's checks.
var ErrNotUTF8 = errors.New("is not valid UTF-8")

var errRequired = errors.New("is required")

// Trim drops what pasting a value, or reading it from a file, leaves around it. An
// order's ID is stored as trimmed, so this must never drop less or more.
func Trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r == ' ' || invisible(r) })
}

// invisible reports whether r shows as nothing, or as a space that it is not.
func invisible(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	const brailleBlank = '\u2800'
	return r == brailleBlank ||
		unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func checkVisible(s string) error {
	for _, r := range s {
		if invisible(r) {
			return fmt.Errorf("has the invisible character %U inside it", r)
		}
	}
	return nil
}

// CheckPrintable accepts printable ASCII with no space.
func CheckPrintable(s string) error {
	for i := range len(s) {
		if s[i] <= ' ' || s[i] > '~' {
			return errors.New("must be printable ASCII with no space")
		}
	}
	return nil
}

// CheckHeaderText accepts text that reaches a server unchanged in a header.
func CheckHeaderText(s string) error {
	switch {
	case CheckPrintable(s) == nil:
		return nil
	case !utf8.ValidString(s):
		return ErrNotUTF8
	case strings.ContainsFunc(s, unicode.IsControl):
		return errors.New("has a control character")
	case s != strings.TrimSpace(s):
		return errors.New("starts or ends with a space")
	}
	return nil
}

// Clip bounds a provider's text, which ends up in logs and records.
func Clip(s string) string {
	const limit = 2 << 10
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}
