package payfile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxCellSize = 255

var (
	totalsLabel = regexp.MustCompile(`(?i)^((sub|grand)[ -]?)?(totals?|sum):?$`)
	placeholder = regexp.MustCompile(`(?i)^(#+|#n/a|#[a-z/0]+[!?]|err:\d+|n/a|nan|null|none|undefined|\\N|-)$`)
	exponent    = regexp.MustCompile(`^\d+([.,]\d+[eE][+-]?|[eE][+-])\d+$`)
	nameForm    = regexp.MustCompile(`^[ -~]*[A-Za-z0-9)+]$`)
	addressForm = regexp.MustCompile(`^[A-Za-z0-9:._+/=-]+$`)
)

// changes are what a spreadsheet or an export makes of an ID or a tag. Under a
// changed ID an order that was paid would be new.
var changes = []struct {
	match func(string) bool
	what  string
}{
	{regexp.MustCompile(`^0*[1-9]\d{14}0+$`).MatchString, "rounded, since a spreadsheet keeps only 15 digits"},
	{regexp.MustCompile(`^\d+([.,'’\p{Zs}]\d+)+$`).MatchString, "formatted as a number"},
	{dateForm.MatchString, "turned into a date"},
	{regexp.MustCompile(`^['=]`).MatchString, "wrapped to keep it as text"},
	{recoded, "changed by another encoding than UTF-8"},
}

// checker turns the rows of one file, as written, into orders.
type checker struct {
	amounts   amounts
	exactIDs  bool
	spellings map[[2]string]spelling // by column and folded text
}

type spelling struct {
	text string
	line int
}

func newChecker(rows []Row, opts Options) *checker {
	return &checker{newAmounts(rows, opts.Decimal), opts.ExactIDs, map[[2]string]spelling{}}
}

func (c *checker) row(row Row) (Row, error) {
	err := c.cells(row)
	if err == nil {
		row.Amount, err = c.amounts.read(string(row.Amount))
	}
	if err == nil {
		row.Order, err = row.Clean()
	}
	return row, err
}

// cells returns the first fault in a row's text.
func (c *checker) cells(row Row) error {
	if totalsLabel.MatchString(row.ID) {
		return errors.New("this is a row of totals, not an order; delete it")
	}
	faults := []error{
		checkText("id", row.ID), checkText("asset", row.Asset), checkText("chain", row.Chain),
		checkText("amount", string(row.Amount)), checkText("address", row.Address),
		c.unchanged("id", row.ID), c.name("asset", row.Asset, row.Line), c.name("chain", row.Chain, row.Line),
	}
	if !addressForm.MatchString(row.Address) {
		faults = append(faults, fmt.Errorf("the address %+.80q may hold only letters, digits and :._+/=-", row.Address))
	}
	for _, field := range slices.Sorted(maps.Keys(row.Extra)) {
		text := row.Extra[field].(string)
		faults = append(faults, checkText(field, text), c.unchanged(field, text))
	}
	for _, fault := range faults {
		if fault != nil {
			return fault
		}
	}
	return nil
}

func checkText(column, text string) error {
	switch {
	case text == "":
		return fmt.Errorf("the %s is empty", column)
	case len(text) > maxCellSize:
		return fmt.Errorf("the %s is over the limit of %d bytes", column, maxCellSize)
	case strings.ContainsRune(text, utf8.RuneError):
		return fmt.Errorf("the %s %q is not UTF-8; save the file as CSV UTF-8", column, text)
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return fmt.Errorf("the %s %q holds an invisible character", column, text)
	case placeholder.MatchString(text):
		return fmt.Errorf("the %s is %q, which stands for an error or a missing value", column, text)
	case exponent.MatchString(text):
		return fmt.Errorf("the %s %q has an exponent, so a spreadsheet may have dropped digits; export it again with the column as text", column, text)
	}
	return nil
}

func (c *checker) unchanged(column, text string) error {
	for _, change := range changes {
		if !c.exactIDs && change.match(text) {
			return fmt.Errorf("the %s %q looks %s; export it again with the column as text, or pass --exact-ids if it is right as it stands",
				column, text, change.what)
		}
	}
	return nil
}

// name checks an asset or a chain. Each is sent as written, so a file must not
// spell one in two ways.
func (c *checker) name(column, text string, line int) error {
	if !nameForm.MatchString(text) {
		return fmt.Errorf("the %s %q is not a name in plain ASCII, such as USDT or ethereum", column, text)
	}
	key := [2]string{column, fold(text)}
	first, seen := c.spellings[key]
	if !seen {
		c.spellings[key] = spelling{text, line}
	} else if first.text != text {
		return fmt.Errorf("the %s %q is %q on line %d; spell it one way", column, text, first.text, first.line)
	}
	return nil
}
