// Package payfile reads a CSV file of payout orders and writes the report on
// them. It takes a file as spreadsheets save it, and refuses by line whatever
// could pay the wrong amount or pay an order twice.
package payfile

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/payonce/payonce/payout"
)

// MaxRows is the most rows that a file may have, not counting empty ones.
const MaxRows = 200_000

const maxRowSize = 1 << 20

// Options settle what a file cannot say for itself. Messages name them by the
// pay command's flags.
type Options struct {
	// Decimal is the amounts' decimal mark. If it is empty the file must show it.
	Decimal Mark
	// Fields maps a column to the field of the withdrawal that gets its text.
	Fields map[string]string
	// ExactIDs takes IDs and tags that only look changed by a spreadsheet.
	ExactIDs bool
}

// File is a file in which every row is a valid order.
type File struct {
	// Rows has each order once, in the file's order.
	Rows []Row
	// Repeats lists the lines that give an earlier order again, unchanged.
	Repeats []int
	// Ignored names the columns that were not read.
	Ignored []string
	// Fields names the withdrawal's extra fields that columns fill.
	Fields []string

	index map[string]int
}

// Row is an order and the line on which it starts.
type Row struct {
	payout.Order
	Line int
}

// Index returns the place in Rows of one of the file's orders.
func (f *File) Index(id string) int { return f.index[id] }

// Read reads and checks a whole file. Its error lists the bad lines.
func Read(r io.Reader, opts Options) (*File, error) {
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), headSize)
	h, body, err := findHeader(text, opts.Fields)
	if err != nil {
		return nil, err
	}
	var bad problems
	rows, err := readRows(body, h, opts.Decimal, &bad)
	if err != nil {
		return nil, err
	}

	f := &File{Rows: rows[:0], Ignored: h.ignored, Fields: h.fieldNames(), index: make(map[string]int, len(rows))}
	check := newChecker(rows, opts)
	for _, row := range rows {
		row, err := check.row(row)
		if err == nil {
			err = f.add(row)
		}
		bad.add(row.Line, err)
	}
	switch {
	case len(bad) > 0:
		return nil, bad
	case len(f.Rows) == 0:
		return nil, fmt.Errorf("there are no orders below the header on line %d", h.line)
	}
	return f, nil
}

// readRows splits the text from the header on into rows, as they are written.
func readRows(body io.Reader, h *header, decimal Mark, bad *problems) ([]Row, error) {
	limited := &io.LimitedReader{R: body, N: maxRowSize}
	records := newReader(limited, h.separator)
	if _, err := records.Read(); err != nil {
		return nil, err
	}
	var rows []Row
	for line := h.line; ; {
		limited.N = maxRowSize
		cells, err := records.Read()
		var syntax *csv.ParseError
		switch {
		case limited.N == 0:
			return nil, fmt.Errorf("the row after line %d is over the limit of 1 MiB; look for a quote that is not closed", line)
		case errors.Is(err, io.EOF):
			return rows, nil
		case errors.As(err, &syntax):
			// Where the later rows start is no longer known.
			bad.add(h.line-1+syntax.StartLine, fmt.Errorf(`%w; put the whole cell in quotes, and write a quote inside it as ""`, syntax.Err))
			return rows, nil
		case err != nil:
			return nil, err
		}
		line, _ = records.FieldPos(0)
		line += h.line - 1
		if !slices.ContainsFunc(cells, filled) {
			continue
		}
		if len(rows)+len(*bad) == MaxRows {
			return nil, fmt.Errorf("line %d is past the limit of %d rows; split the file", line, MaxRows)
		}
		order, err := h.order(cells)
		if err == nil {
			err = h.checkSplit(cells, decimal)
		}
		if err != nil {
			bad.add(line, err)
		} else {
			rows = append(rows, Row{order, line})
		}
	}
}

func newReader(r io.Reader, separator rune) *csv.Reader {
	records := csv.NewReader(r)
	records.Comma, records.FieldsPerRecord, records.ReuseRecord = separator, -1, true
	records.TrimLeadingSpace = separator != '\t' // it would take an empty cell's tab for a space
	return records
}

func (f *File) add(row Row) error {
	i, seen := f.index[row.ID]
	switch {
	case !seen:
		f.index[row.ID] = len(f.Rows)
		f.Rows = append(f.Rows, row)
	case f.Rows[i].Same(row.Order):
		f.Repeats = append(f.Repeats, row.Line)
	default:
		return fmt.Errorf("order %q is also on line %d, with other details", row.ID, f.Rows[i].Line)
	}
	return nil
}

type problem struct {
	line  int
	cause error
}

// problems is the error of a file with bad lines.
type problems []problem

func (p *problems) add(line int, cause error) {
	if cause != nil {
		*p = append(*p, problem{line, cause})
	}
}

func (p problems) Error() string {
	const shown = 20
	sorted := slices.SortedFunc(slices.Values(p), func(a, b problem) int { return a.line - b.line })
	var lines []string
	for _, each := range sorted[:min(shown, len(p))] {
		lines = append(lines, fmt.Sprintf("line %d: %v", each.line, each.cause))
	}
	if len(p) > shown {
		lines = append(lines, fmt.Sprintf("and %d more bad lines", len(p)-shown))
	}
	return strings.Join(lines, "\n")
}
