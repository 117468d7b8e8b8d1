package body

import (
	"cmp"
	"fmt"
	"strings"
)

// IsDecimal reports whether s is digits, with at most one point between them.
func IsDecimal(s string) bool {
	whole, fraction, hasPoint := strings.Cut(s, ".")
	return isDigits(whole) && (!hasPoint || isDigits(fraction))
}

func isDigits(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}

// ShortestDecimal drops the zeros that do not change a decimal's value. It leaves
// any other text as it is.
func ShortestDecimal(s string) string {
	if !IsDecimal(s) {
		return s
	}
	whole, fraction, _ := strings.Cut(s, ".")
	whole, fraction = cmp.Or(strings.TrimLeft(whole, "0"), "0"), strings.TrimRight(fraction, "0")
	return strings.TrimSuffix(whole+"."+fraction, ".")
}

func checkAmount(s string) error {
	switch {
	case s == "":
		return errRequired
	case !IsDecimal(s) || !strings.ContainsAny(s, "123456789"):
		return fmt.Errorf(`must be a plain positive decimal such as "125.50", not %.40q`, s)
	}
	return nil
}
