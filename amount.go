package payonce

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
)

// Amount is an exact decimal, such as "125.50". It never passes through a
// float. In params it must be above zero and written with digits and at most
// one point between them, and it is sent as a JSON string.
type Amount string

// UnmarshalJSON reads a JSON string or number, keeping every digit. Any other
// value leaves the amount unchanged, so that it cannot fail a call that
// succeeded.
func (a *Amount) UnmarshalJSON(data []byte) error {
	text := string(data)
	switch {
	case len(text) >= 2 && text[0] == '"' && isDecimal(text[1:len(text)-1]):
		*a = Amount(text[1 : len(text)-1])
	case strings.HasPrefix(text, `"`):
		return json.Unmarshal(data, (*string)(a))
	case isNumber(data):
		*a = Amount(withoutExponent(text))
	}
	return nil
}

// withoutExponent writes a JSON number such as 1e-7 as a plain decimal. A number
// too large to be money is left as it came.
func withoutExponent(number string) string {
	e := strings.IndexAny(number, "eE")
	if e < 0 || len(number) > 100 || len(strings.TrimLeft(number[e+1:], "+-0")) > 2 {
		return number
	}
	r, ok := new(big.Rat).SetString(number)
	if !ok {
		return number
	}
	digits, _ := r.FloatPrec()
	return r.FloatString(digits)
}

func (a Amount) check() error {
	switch {
	case a == "":
		return errRequired
	case !isDecimal(string(a)) || !strings.ContainsAny(string(a), "123456789"):
		return fmt.Errorf(`must be a plain positive decimal such as "125.50", not %.40q`, a)
	}
	return nil
}

func isDecimal(s string) bool {
	whole, fraction, hasPoint := strings.Cut(s, ".")
	return isDigits(whole) && (!hasPoint || isDigits(fraction))
}

func isDigits(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}
