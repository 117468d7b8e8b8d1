package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// report collects the tables, and the targets that they are judged by.
type report struct {
	targets    table
	comparison table // payonce and what a merchant would otherwise pick
	tables     []*table
	unfinished []string
}

// table is a Markdown table under a heading.
type table struct {
	title, note string
	columns     []string
	rows        [][]string
}

func (r *report) table(title, note string, columns ...string) *table {
	t := &table{title: title, note: note, columns: columns}
	r.tables = append(r.tables, t)
	return t
}

// figure is a measurement and the limit that it is judged by.
type figure struct{ limit, measured float64 }

// atMost and atLeast add a row to the summary. The target has a %s for the limits.
func (r *report) atMost(work, target string, figures ...figure) {
	r.judge(work, "at most "+target, figures, func(f figure) bool { return f.measured <= f.limit })
}

func (r *report) atLeast(work, target string, figures ...figure) {
	r.judge(work, "at least "+target, figures, func(f figure) bool { return f.measured >= f.limit })
}

func (r *report) judge(work, target string, figures []figure, meets func(figure) bool) {
	var limits, measured []string
	verdict := "yes"
	for _, f := range figures {
		text := f.String()
		if !meets(f) {
			text, verdict = "**"+text+"**", "**no**"
		}
		limits, measured = append(limits, fmt.Sprint(f.limit)), append(measured, text)
	}
	if len(slices.Compact(slices.Clone(limits))) == 1 {
		limits = limits[:1]
	}
	r.targets.row(work, fmt.Sprintf(target, slashed(limits)), slashed(measured), verdict)
}

// String gives more digits where rounding would hide the side of the limit.
func (f figure) String() string {
	switch {
	case f.measured == math.Trunc(f.measured):
		return count(int(f.measured))
	case f.measured != f.limit && number(f.measured) == number(f.limit):
		return fmt.Sprintf("%.4f", f.measured)
	}
	return number(f.measured)
}

// hundredths rounds a figure whose limit is an earlier measurement, known to two decimals.
func hundredths(x float64) float64 { return math.Round(100*x) / 100 }

func slashed(parts []string) string { return strings.Join(parts, " / ") }

// takeTables returns the tables that were added since the last call.
func (r *report) takeTables() (text string) {
	for _, t := range r.tables {
		text += t.String()
	}
	r.tables = nil
	return text
}

func (r *report) summary() string {
	r.targets.title, r.targets.columns = "Summary", []string{"Work", "Target", "Measured", "Met"}
	r.targets.note = fmt.Sprintf("%s, %d cores, %s/%s, %s.%s", cpuModel(), runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH,
		runtime.Version(), sized("", " A quick run: the figures are rough and the sizes small."))
	r.comparison.title, r.comparison.columns = "Comparison", []string{"", "payonce", "stripe-go", "DBOS", "River"}
	text := r.comparison.String() + r.targets.String()
	if len(r.unfinished) > 0 {
		text += "\n**Failed, or skipped for want of a database server: " + strings.Join(r.unfinished, ", ") + ".**\n"
	}
	return text
}

func (t *table) row(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) String() string {
	if len(t.rows) == 0 {
		return ""
	}
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	text := "\n### " + t.title + "\n\n"
	if t.note != "" {
		text += t.note + "\n\n"
	}
	text += line(t.columns) + strings.Repeat("|---", len(t.columns)) + "|\n"
	for _, cells := range t.rows {
		text += line(cells)
	}
	return text
}

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Linux only
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return "Unknown CPU"
}

// count writes 1234567 as 1,234,567.
func count(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// number gives about three significant digits.
func number(x float64) string {
	switch {
	case x < 10:
		return fmt.Sprintf("%.2f", x)
	case x < 100:
		return fmt.Sprintf("%.1f", x)
	}
	return count(int(x + 0.5))
}

func nanos[T float64 | time.Duration](x T) string {
	return scaled(float64(x), 1000, "ns", "µs", "ms", "s")
}

const mebibyte = 1 << 20

func memory(x float64) string { return scaled(x, 1024, "B", "KiB", "MiB", "GiB") }

func scaled(x, step float64, units ...string) string {
	for x >= step && len(units) > 1 {
		x, units = x/step, units[1:]
	}
	return number(x) + " " + units[0]
}

// callersText writes "1 caller" or "1 / 64 callers".
func callersText(counts ...int) string {
	var parts []string
	for _, n := range counts {
		parts = append(parts, count(n))
	}
	if slices.Equal(counts, []int{1}) {
		return "1 caller"
	}
	return slashed(parts) + " callers"
}
