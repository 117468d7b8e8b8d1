package payonce

import (
	"encoding/json"
	"math/big"
	"strings"

	"github.com/payonce/payonce/internal/body"
)

// Amount is an exact decimal, such as "125.50". It never passes through a
// float. In params it must be above zero and written with digits and at most
// one point between them, and it is sent as a JSON string.
type Amount string

// AmountFromMinor writes a count of an asset's smallest units as an amount, with all
// its decimals: 125500000 with 6 gives "125.500000". With nil units, or decimals
// outside 0 to 255, it gives the empty amount, which every call refuses.
func AmountFromMinor(units *big.Int, decimals int) Amount {
	if units == nil || decimals < 0 || decimals > 255 {
		return ""
	}
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimals)), nil)
	return Amount(new(big.Rat).SetFrac(units, scale).FloatString(decimals))
}

// Canonical returns the shortest spelling of the amount, so that two amounts of one
// value are equal: "0125.500" gives "125.5".
func (a Amount) Canonical() Amount { return Amount(body.ShortestDecimal(body.Trim(string(a)))) }

// UnmarshalJSON reads a JSON string or number, keeping every digit. Any other
// value leaves the amount unchanged, so that it cannot fail a call that
// succeeded.
func (a *Amount) UnmarshalJSON(data []byte) error {
	text := string(data)
	switch {
	case len(text) >= 2 && text[0] == '"' && body.IsDecimal(text[1:len(text)-1]):
		*a = Amount(text[1 : len(text)-1])
	case strings.HasPrefix(text, `"`):
		return json.Unmarshal(data, (*string)(a))
	case body.IsNumber(data):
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
