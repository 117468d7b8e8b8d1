package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

	"github.com/payonce/payonce/console/explain"
)

// checkedWriter keeps its first error, so that a full disk fails the command
// without a check at every print.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(p []byte) (n int, _ error) {
	if c.err == nil {
		n, c.err = c.w.Write(p)
	}
	return n, c.err
}

// printf prints a result. In the arguments, whatever a terminal would obey or hide
// is spelled out, so that stored text cannot forge or erase a line.
func (a *app) printf(format string, args ...any) { fprintf(a.out, format, args...) }

// notef is printf for what is not a result, and goes to standard error.
func (a *app) notef(format string, args ...any) { fprintf(a.errOut, format, args...) }

func fprintf(w io.Writer, format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = printableArg{arg}
	}
	_, _ = fmt.Fprintf(w, format, safe...)
}

type printableArg struct{ value any }

func (p printableArg) Format(f fmt.State, verb rune) {
	_, _ = io.WriteString(f, explain.Text(fmt.Sprintf(fmt.FormatString(f, verb), p.value)))
}

// printJSON prints v as one line of JSON.
func (a *app) printJSON(v any) error {
	text, err := printableJSON(v)
	if err == nil {
		_, err = fmt.Fprintln(a.out, text)
	}
	return err
}

// printableJSON also escapes the control characters that JSON allows as they are.
func printableJSON(v any) (string, error) {
	data, err := json.Marshal(v)
	var text strings.Builder
	for _, r := range string(data) {
		if strconv.IsPrint(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	return text.String(), err
}

// table lines up rows of printable cells. It holds them until flush.
type table struct{ w *tabwriter.Writer }

// newTable starts a table on w, with a heading if one is given.
func newTable(w io.Writer, heading ...any) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if len(heading) > 0 {
		t.row(heading...)
	}
	return t
}

func (t table) row(cells ...any) {
	fprintf(t.w, strings.Repeat("%v\t", len(cells)-1)+"%v\n", cells...)
}

func (t table) flush() { _ = t.w.Flush() } // checkedWriter keeps the error
