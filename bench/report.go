package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// report collects the tables, and the targets that they are judged by.
type report struct {
	targets    table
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

func (r *report) target(work, target, measured string, met bool) {
	verdict := "**no**"
	if met {
		verdict = "yes"
	}
	r.targets.row(work, target, measured, verdict)
}

// atMost and atLeast judge a figure against a limit. The target has a %v for it.
func (r *report) atMost(work, target string, limit, measured float64) {
	r.target(work, "at most "+fmt.Sprintf(target, limit), beside(limit, measured), measured <= limit)
}

func (r *report) atLeast(work, target string, limit, measured float64) {
	r.target(work, "at least "+fmt.Sprintf(target, limit), beside(limit, measured), measured >= limit)
}

// beside gives more digits where rounding would hide the side of the limit.
func beside(limit, measured float64) string {
	if measured != limit && number(measured) == number(limit) {
		return fmt.Sprintf("%.4f", measured)
	}
	return number(measured)
}

func (r *report) String() string {
	text := fmt.Sprintf("%s, %d cores, %s/%s, %s.%s\n", cpuModel(), runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH,
		runtime.Version(), sized("", " A quick run: the figures are rough and the sizes small."))
	if len(r.unfinished) > 0 {
		text += "\n**Failed, or skipped for want of a database server: " + strings.Join(r.unfinished, ", ") + ".**\n"
	}
	r.targets.title, r.targets.columns = "Targets", []string{"Work", "Target", "Measured", "Met"}
	text += r.targets.String()
	for _, t := range r.tables {
		text += t.String()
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

func memory(x float64) string { return scaled(x, 1024, "B", "KiB", "MiB", "GiB") }

func scaled(x, step float64, units ...string) string {
	for x >= step && len(units) > 1 {
		x, units = x/step, units[1:]
	}
	return number(x) + " " + units[0]
}

func callersText(n int) string {
	if n == 1 {
		return "1 caller"
	}
	return count(n) + " callers"
}
