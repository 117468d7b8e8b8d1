package payout

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/payonce/payonce"
)

const maxIDLength = 200

// Order is one payout. All fields but Extra are required.
type Order struct {
	// ID is the merchant's own name for the order, of at most 200 bytes. One ID is
	// paid once, and its other fields can never change. Case matters. An ID that is
	// all digits is the same without its leading zeros, which spreadsheets drop.
	ID      string
	Asset   string // such as "USDT"
	Chain   string // such as "ethereum"
	Amount  payonce.Amount
	Address string // the recipient
	// Extra adds fields to the withdrawal, such as a memo. It cannot replace those
	// above, since what is paid must be what was screened.
	Extra map[string]any
}

// Clean returns the order as it is recorded and sent, without the white space
// and invisible characters around its fields. The error for an order that cannot
// be paid matches [payonce.ErrInvalidRequest].
func (o Order) Clean() (Order, error) {
	c, err := o.freeze()
	return c.Order, err
}

// Same reports whether both orders are valid and have the same ID and details.
// Amounts are compared by value.
func (o Order) Same(other Order) bool {
	a, errA := o.freeze()
	b, errB := other.freeze()
	return errA == nil && errB == nil && a.group == b.group
}

// frozen is a valid, clean order.
type frozen struct {
	Order
	request payonce.Request // the withdrawal
	group   payonce.Group
}

func (o Order) freeze() (frozen, error) {
	id, err := CleanID(o.ID)
	if err != nil {
		return frozen{}, err
	}
	for name := range o.Extra {
		for _, own := range []string{"asset", "chain", "amount", "address"} {
			// Many JSON readers ignore the case of a name.
			if strings.EqualFold(payonce.Trim(name), own) {
				return frozen{}, invalid("Extra[%q] would replace the order's own %s", name, own)
			}
		}
	}
	request, err := payonce.WithdrawalParams{
		Asset: o.Asset, Chain: o.Chain, Amount: o.Amount, Address: o.Address, Extra: o.Extra,
	}.Request()
	if err != nil {
		return frozen{}, err
	}
	d := request.Details()
	terms, err := termsOf(request.Body, d.Amount)
	if err != nil {
		return frozen{}, invalid("Extra: %v", err)
	}
	return frozen{
		Order:   Order{ID: id, Asset: d.Asset, Chain: d.Chain, Amount: d.Amount, Address: d.Address, Extra: o.Extra},
		request: request,
		group:   payonce.Group{Name: groupName(id), Terms: terms},
	}, nil
}

// termsOf digests a withdrawal's body, with its fields sorted and its amount by
// value. The digest is stored, so it must never change.
func termsOf(body []byte, amount payonce.Amount) (string, error) {
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil {
		return "", err
	}
	fields["amount"] = amount.Canonical()
	sorted, err := json.Marshal(fields)
	return fmt.Sprintf("%x", sha256.Sum256(sorted)), err
}

// CleanID returns an order's ID as [Order.Clean] does. It refuses characters that
// would let two IDs look alike, since both would be paid.
func CleanID(id string) (string, error) {
	switch id = payonce.Trim(id); {
	case id == "":
		return "", invalid("the order's ID is required")
	case len(id) > maxIDLength:
		return "", invalid("the order's ID is over the limit of %d bytes", maxIDLength)
	case !utf8.ValidString(id):
		return "", invalid("the order's ID %q is not valid UTF-8", id)
	}
	for _, r := range id {
		switch {
		case r != ' ' && payonce.Trim(string(r)) == "":
			return "", invalid("the order's ID %q has the invisible character %U inside it", id, r)
		case combines(r):
			return "", invalid("the order's ID %q has the combining character %U; write each letter, with its accents, as one character", id, r)
		}
	}
	if strings.Trim(id, "0123456789") == "" {
		last := len(id) - 1
		id = strings.TrimLeft(id[:last], "0") + id[last:]
	}
	return id, nil
}

// combines is true of the marks and Hangul letters, since a joined form may look the same.
func combines(r rune) bool {
	return unicode.IsMark(r) || '\u1100' <= r && r <= '\u11ff'
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", payonce.ErrInvalidRequest, fmt.Sprintf(format, args...))
}
