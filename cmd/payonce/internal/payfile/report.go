package payfile

import (
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/payonce/payonce/console/explain"
	"github.com/payonce/payonce/payout"
)

// Outcome is how an order stands, in the report's words.
type Outcome struct {
	State        payout.State `json:"state"`
	WithdrawalID string       `json:"withdrawal_id,omitempty"`
	CheckStatus  string       `json:"check_status,omitempty"`
	Detail       string       `json:"detail,omitempty"`
}

// formula matches where a formula could start: at the start of a cell, or after
// a separator that a spreadsheet of another country would split the cell at.
var formula = regexp.MustCompile(`(^|[,;])([ "]*[=+\-@＝＋－＠])`)

// WriteReport writes a CSV row for each order, where outcomes[i] is that of
// f.Rows[i]. No cell can run as a formula.
func (f *File) WriteReport(w io.Writer, outcomes []Outcome) error {
	// Without a byte order mark, Excel reads UTF-8 in a code page and changes the IDs.
	if _, err := io.WriteString(w, "\ufeff"); err != nil {
		return err
	}
	records := csv.NewWriter(w)
	write := func(cells []string) {
		for i, cell := range cells {
			cells[i] = formula.ReplaceAllString(explain.Text(cell), "$1'$2")
		}
		_ = records.Write(cells) // Error reports it
	}
	write(slices.Concat(required, []string{"state", "withdrawal_id", "check_status", "detail", "line"}, f.Fields))
	for i, row := range f.Rows {
		o := outcomes[i]
		cells := []string{
			row.ID, row.Asset, row.Chain, string(row.Amount), row.Address,
			string(o.State), o.WithdrawalID, o.CheckStatus, o.Detail, strconv.Itoa(row.Line),
		}
		for _, field := range f.Fields {
			text, _ := row.Extra[field].(string)
			cells = append(cells, text)
		}
		write(cells)
	}
	records.Flush()
	return records.Error()
}

// ReportPath is a place where a report can be saved.
type ReportPath string

// CheckReportPath finds out, before anything is paid, whether a report can be
// saved at path without replacing one of the files to keep.
func CheckReportPath(path string, keep ...string) (ReportPath, error) {
	existing, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", err
	case !existing.Mode().IsRegular():
		return "", fmt.Errorf("%q is not a plain file", path)
	default:
		for _, name := range keep {
			if other, err := os.Stat(name); err == nil && os.SameFile(existing, other) {
				return "", fmt.Errorf("it would replace %q", name)
			}
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return "", err
		}
	}
	draft, err := ReportPath(path).draft()
	if err != nil {
		return "", err
	}
	return ReportPath(path), errors.Join(draft.Close(), os.Remove(draft.Name()))
}

// Save replaces the report in one step, so that nobody reads half of one.
func (p ReportPath) Save(f *File, outcomes []Outcome) error {
	draft, err := p.draft()
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := errors.Join(f.WriteReport(draft, outcomes), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), string(p))
}

// draft creates a file beside the report, open to no more people than the last one.
func (p ReportPath) draft() (*os.File, error) {
	mode := fs.FileMode(0o666)
	if last, err := os.Stat(string(p)); err == nil {
		mode = last.Mode().Perm()
	}
	return os.OpenFile(fmt.Sprintf("%s.%s.tmp", p, rand.Text()[:8]), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
}
