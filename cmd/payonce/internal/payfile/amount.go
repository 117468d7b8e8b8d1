package payfile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/payonce/payonce"
)

// Mark is a decimal mark.
type Mark string

// The decimal marks. The other one may part thousands.
const (
	Point Mark = "point"
	Comma Mark = "comma"
)

var notations = map[Mark]*regexp.Regexp{Point: notation(`\.`, `,`), Comma: notation(`,`, `\.`)}

// notation matches an amount, and captures its whole part and its fraction.
func notation(mark, thousands string) *regexp.Regexp {
	grouped := func(by string) string { return `|[1-9]\d{0,2}(?:` + by + `\d{3})+` }
	return regexp.MustCompile(`^(\d+` + grouped(thousands) + grouped(`\p{Zs}`) + grouped(`['’]`) + `)(?:` + mark + `(\d+))?$`)
}

// read returns text as a plain decimal, or "" if it is no amount under m.
func (m Mark) read(text string) payonce.Amount {
	parts := notations[m].FindStringSubmatch(text)
	if parts == nil {
		return ""
	}
	whole := strings.Join(strings.FieldsFunc(parts[1], func(r rune) bool { return r < '0' || r > '9' }), "")
	return payonce.Amount(strings.TrimSuffix(whole+"."+parts[2], "."))
}

func isAmount(text string) bool { return Point.read(text) != "" || Comma.read(text) != "" }

// amounts reads the amounts of one file, which has one decimal mark.
type amounts struct {
	mark    Mark
	shownOn int // the line that shows the mark, or 0 if the user gave it
}

// newAmounts takes the given mark, or else that of the first amount that can be
// read under only one.
func newAmounts(rows []Row, given Mark) amounts {
	if given != "" {
		return amounts{mark: given}
	}
	for _, row := range rows {
		switch point, comma := Point.read(string(row.Amount)), Comma.read(string(row.Amount)); {
		case point != "" && comma == "":
			return amounts{Point, row.Line}
		case comma != "" && point == "":
			return amounts{Comma, row.Line}
		}
	}
	return amounts{}
}

func (a amounts) read(text string) (payonce.Amount, error) {
	point, comma := Point.read(text), Comma.read(text)
	amount := point
	if a.mark == Comma {
		amount = comma
	}
	given := a.mark != "" && a.shownOn == 0
	switch {
	case point == "" && comma == "", !strings.ContainsAny(text, "123456789"):
		return "", fmt.Errorf("the amount %q is not a positive number in plain digits, such as 125.50", text)
	case amount == "" && given:
		return "", fmt.Errorf("the amount %q does not fit --decimal %s", text, a.mark)
	case amount == "":
		return "", fmt.Errorf("the amount %q does not fit the decimal %s of line %d; write every amount one way", text, a.mark, a.shownOn)
	case point == "" || comma == "" || point == comma || given:
		return amount, nil
	case a.mark != "" && strings.Contains(string(amount), "."):
		// The other rows may settle 1.234 as the smaller reading, never as the one
		// that pays a thousand times more.
		return amount, nil
	}
	return "", fmt.Errorf("the amount %q can be read two ways: as %s with --decimal point, or as %s with --decimal comma", text, point, comma)
}
