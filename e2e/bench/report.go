package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// report is what a suite found, as Markdown.
type report struct {
	blocks  []string
	targets [][]string
}

func (r *report) say(format string, args ...any) {
	r.blocks = append(r.blocks, fmt.Sprintf(format, args...)+"\n")
}

// table adds a table of figures. Rows that have none are left out.
func (r *report) table(header []string, rows [][]string) {
	rows = slices.DeleteFunc(rows, func(row []string) bool {
		return !slices.ContainsFunc(row[1:], func(cell string) bool { return cell != dash })
	})
	if len(rows) > 0 {
		r.blocks = append(r.blocks, markdownTable(header, rows))
	}
}

// grid adds a table with a row for each server and a column for each workload.
func (r *report) grid(title string, works []workload, servers []driver, cell func(workload, driver) string) {
	header, rows := []string{title}, [][]string{}
	for _, w := range works {
		header = append(header, w.name)
	}
	for _, d := range servers {
		row := []string{d.label()}
		for _, w := range works {
			row = append(row, cell(w, d))
		}
		rows = append(rows, row)
	}
	r.table(header, rows)
}

// rates adds a grid of rates, each with its multiple of the peer's.
func (r *report) rates(title string, all results, works []workload, servers []driver, peer driver) {
	r.grid(title, works, servers, func(w workload, d driver) string {
		text := number(all.of(w, d).rate)
		if ratio := all.ratio(w, d, peer); !math.IsNaN(ratio) && d.label() != peer.label() {
			text += " (" + times.format(ratio) + ")"
		}
		return text
	})
}

func (r *report) cpu(title string, all results, works []workload, servers []driver) {
	r.grid(title, works, servers, func(w workload, d driver) string { return number(all.of(w, d).cpu) })
}

func (r *report) noise(all results) {
	if spread := all.spread(); spread > 0 {
		r.say("The fastest and slowest rounds of a typical trial were %s apart.", percent.format(spread))
	}
}

// target is a bound on a figure.
type target struct {
	bound float64
	upper bool
	unit  unit
}

func atLeast(bound float64, u unit) target { return target{bound, false, u} }
func atMost(bound float64, u unit) target  { return target{bound, true, u} }

// check adds a row to the table of targets, if anything was measured. The
// target is met only if all the figures meet it.
func (r *report) check(what string, t target, figures ...float64) {
	figures = slices.DeleteFunc(figures, math.IsNaN)
	if len(figures) == 0 {
		return
	}
	goal, met := "at least ", slices.Min(figures) >= t.bound
	if t.upper {
		goal, met = "at most ", slices.Max(figures) <= t.bound
	}
	verdict := "**missed**"
	if met {
		verdict = "met"
	}
	var measured []string
	for _, figure := range figures {
		measured = append(measured, t.unit.format(figure))
	}
	r.targets = append(r.targets, []string{what, goal + t.unit.format(t.bound), strings.Join(measured, ", "), verdict})
}

// scoreboard returns the table of targets, which is printed and stays off the page.
func (r *report) scoreboard() string {
	return markdownTable([]string{"Target", "Goal", "Measured", "Result"}, r.targets)
}

func markdownTable(header []string, rows [][]string) string {
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	text := line(header) + "|---|" + strings.Repeat("--:|", len(header)-1) + "\n"
	for _, row := range rows {
		text += line(row)
	}
	return text
}

const dash = "–"

type unit struct {
	scale  float64
	suffix string
}

var (
	times    = unit{1, "×"}
	percent  = unit{100, "%"}
	megabyte = unit{1, " MB"}
)

func (u unit) format(v float64) string {
	if math.IsNaN(v) {
		return dash
	}
	return number(v*u.scale) + u.suffix
}

// number rounds to three significant digits, and groups thousands.
func number(v float64) string {
	if math.IsNaN(v) {
		return dash
	}
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64) // it reads what it wrote
	text := strconv.FormatFloat(v, 'f', -1, 64)
	for i := len(text) - 3; v >= 1000 && i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// conditions says how and on what a suite ran.
func conditions(ctx context.Context, o options) string {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // not every architecture names its model there
	if m := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); m != nil {
		processor = string(m[1])
	}
	versions := strings.Replace(runtime.Version(), "go", "Go ", 1)
	for _, peer := range [][2]string{{"PostgreSQL", "pgbench"}, {"Redis", "redis-server"}, {"PgBouncer", "pgbouncer"}} {
		if program, err := testenv.Find(peer[1]); err == nil {
			out, _ := exec.CommandContext(ctx, program, "--version").Output() // no output, no version
			versions += ", " + peer[0] + " " + string(regexp.MustCompile(`\d+(\.\d+)+`).Find(out))
		}
	}
	return fmt.Sprintf("<sub>`ROUNDS=%d SECONDS=%d THREADS=%d` on %d cores of %s; %s.</sub>\n",
		o.rounds, o.seconds, o.threads, runtime.NumCPU(), processor, versions)
}

// rewriteBlock puts a suite's text between its markers.
func rewriteBlock(path, name, text string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	begin, end := "<!-- bench:"+name+" -->\n", "<!-- /bench:"+name+" -->\n"
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks the lines %q and %q", path, begin, end)
	}
	return os.WriteFile(path, []byte(before+begin+"\n"+text+"\n"+end+after), 0o644)
}
