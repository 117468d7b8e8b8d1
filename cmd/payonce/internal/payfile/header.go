package payfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/payout"
)

// The header is looked for in this much of a file.
const (
	headLines = 50
	headSize  = 64 << 10
)

var (
	required = []string{"id", "asset", "chain", "amount", "address"}

	// tagColumn matches such names as Memo, dest_tag, DestinationTag and memo1, but not stage.
	tagColumn = regexp.MustCompile(`(?i:(^|[^a-z])(dest(ination)?|dst|address|xrp|xlm)?(memo|tag)(s|id|tag|text)?([^a-z]|$))|[a-z](Memo|Tag)s?([^a-z]|$)`)
)

// header says where a row's cells are.
type header struct {
	line      int
	separator rune
	names     []string       // folded
	fields    map[string]int // the column of each extra field
	ignored   []string
}

// findHeader takes the first row that names every required column, under
// whichever separator that takes. It returns the text from that row on.
func findHeader(text *bufio.Reader, fields map[string]string) (*header, io.Reader, error) {
	head, err := text.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	if !filled(string(head)) {
		return nil, nil, errors.New("the file is empty")
	}
	if bytes.ContainsRune(head, '\r') && !bytes.ContainsRune(head, '\n') { // Excel's "CSV (Macintosh)"
		return findHeader(bufio.NewReaderSize(transform.NewReader(text, runes.Map(returnToNewline)), headSize), fields)
	}

	notFound := fmt.Errorf("none of the first %d lines is a header with the columns %s; the file must be CSV, with commas, semicolons or tabs",
		headLines, strings.Join(required, ", "))
	fewest := len(required) - 1
	for line, rest := 1, head; line <= headLines && len(rest) > 0; line++ {
		for _, separator := range ",;\t" {
			cells, _ := newReader(bytes.NewReader(rest), separator).Read() // a title need not be valid CSV
			if missing := missingColumns(cells); len(missing) > 0 {
				if len(missing) < fewest {
					fewest, notFound = len(missing), fmt.Errorf("line %d: the header has no column named %s", line, strings.Join(missing, " or "))
				}
				continue
			}
			if rest[0] == '\n' || rest[0] == '\r' { // the reader skipped ahead to it
				break
			}
			h := &header{line: line, separator: separator, fields: map[string]int{}}
			if err := h.name(cells, fields); err != nil {
				return nil, nil, fmt.Errorf("line %d: %w", line, err)
			}
			title := head[:len(head)-len(rest)]
			if err := h.checkTitle(string(title)); err != nil {
				return nil, nil, err
			}
			_, err := text.Discard(len(title))
			return h, text, err
		}
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
	}
	return nil, nil, notFound
}

func returnToNewline(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

func missingColumns(cells []string) []string {
	return slices.DeleteFunc(slices.Clone(required), func(name string) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(payonce.Trim(cell), name) })
	})
}

// name gives each column its part: required, an extra field, or ignored.
func (h *header) name(cells []string, fields map[string]string) error {
	for _, cell := range cells {
		h.names = append(h.names, fold(cell))
	}
	read := slices.Clone(required)
	for _, column := range slices.Sorted(maps.Keys(fields)) {
		field, i := payonce.Trim(fields[column]), slices.Index(h.names, fold(column))
		_, taken := h.fields[field]
		switch {
		case i < 0 || !filled(column):
			return fmt.Errorf("the header has no column named %.40q, which --field asks for", column)
		case field == "" || taken || slices.Contains(required[1:], fold(field)):
			return fmt.Errorf("--field cannot send the column %.40q as %.40q: it needs a field of its own", column, field)
		}
		h.fields[field] = i
		read = append(read, h.names[i])
	}
	for i, name := range h.names {
		switch written := payonce.Trim(cells[i]); {
		case slices.Contains(read, name):
			if slices.Index(h.names, name) != i {
				return fmt.Errorf("two columns are named %q", name)
			}
		case tagColumn.MatchString(written):
			return fmt.Errorf("the column %.40q looks like a memo or tag, and a payout that needs one is lost without it; "+
				"send it with --field %.60q, or rename the column if it is only a note", written, written+"=FIELD")
		case name != "":
			h.ignored = append(h.ignored, written)
		}
	}
	return nil
}

// checkTitle refuses an order above the header, where sorting a sheet can put it.
func (h *header) checkTitle(title string) error {
	for i, line := range strings.Split(title, "\n") {
		cells, _ := newReader(strings.NewReader(line), h.separator).Read()
		if o, err := h.order(cells); err == nil && o.ID != "" && o.Address != "" && isAmount(string(o.Amount)) {
			return fmt.Errorf("line %d: an order stands above the header on line %d; move the header to the top", i+1, h.line)
		}
	}
	return nil
}

// order picks a row's cells, if the row has the header's shape.
func (h *header) order(cells []string) (payout.Order, error) {
	if len(missingColumns(cells)) == 0 {
		return payout.Order{}, fmt.Errorf("the header of line %d stands here again; keep one header, with the same columns in every row", h.line)
	}
	if len(cells) != len(h.names) {
		return payout.Order{}, fmt.Errorf("the header has %d cells and this row has %d; a cell that holds %q must be in quotes",
			len(h.names), len(cells), h.separator)
	}
	for i, cell := range cells {
		_, below, _ := strings.Cut(cell, "\n")
		switch {
		case i > 0 && h.names[i] == "" && filled(cell): // an export's first column may number the rows
			return payout.Order{}, fmt.Errorf("column %d holds %.40q but has no name in the header", i+1, cell)
		case strings.Count(below, string(h.separator)) >= len(h.names)-1:
			return payout.Order{}, fmt.Errorf("a quote in column %d takes in the lines below it, which may be orders", i+1)
		}
	}

	// A cell is copied so that the ignored ones beside it can be freed.
	text := func(i int) string { return strings.Clone(payonce.Trim(cells[i])) }
	named := func(name string) string { return text(slices.Index(h.names, name)) }
	o := payout.Order{
		ID: named("id"), Asset: named("asset"), Chain: named("chain"),
		Amount: payonce.Amount(named("amount")), Address: named("address"),
	}
	for field, i := range h.fields {
		if filled(cells[i]) {
			if o.Extra == nil {
				o.Extra = map[string]any{}
			}
			o.Extra[field] = text(i)
		}
	}
	return o, nil
}

// splitAmounts match two cells that are one amount under a decimal mark.
var splitAmounts = map[Mark]*regexp.Regexp{
	Point: regexp.MustCompile(`^[1-9]\d{0,2},\d{3}(\.\d+)?$`),
	Comma: regexp.MustCompile(`^\d[\d.]*,\d+$`),
}

// checkSplit refuses an amount that may have lost its end to the next column. If the
// row also leaves out a last cell that it does not need, its count of cells is right.
func (h *header) checkSplit(cells []string, given Mark) error {
	if h.separator != ',' || slices.Contains(required, h.names[len(h.names)-1]) {
		return nil
	}
	i := slices.Index(h.names, "amount")
	amount := payonce.Trim(cells[i])
	joined := amount + "," + payonce.Trim(cells[i+1])
	for mark, form := range splitAmounts {
		if (given == "" || given == mark) && form.MatchString(joined) && isAmount(joined) {
			return fmt.Errorf("the amount may be %s, split at its comma; if so put it in quotes, and if it is %s write it with decimals "+
				"or make it the last column", joined, amount)
		}
	}
	return nil
}

func (h *header) fieldNames() []string { return slices.Sorted(maps.Keys(h.fields)) }

func fold(name string) string { return strings.ToLower(payonce.Trim(name)) }

func filled(cell string) bool { return payonce.Trim(cell) != "" }
