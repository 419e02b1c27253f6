package status

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/seqwire/seqwire/internal/database/findings"
)

// Print writes the table, and then each finding with its remedy.
func (r Report) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(r.Sequences) == 0 {
		fmt.Fprintln(w, "no sequences to show")
	} else {
		fmt.Fprintln(w, "SEQUENCE\tDATABASE\tSTATE\tRANGE\tLAST VALUE\tLEFT\tLASTS")
	}
	for _, row := range r.Sequences {
		state, bounds := row.State, "-"
		if row.Seen != nil {
			state += fmt.Sprintf(" (seen %s ago)", findings.Duration(time.Since(*row.Seen).Seconds()))
		} else if !row.Checked {
			state += " (not checked)"
		}
		if row.Min != nil {
			bounds = fmt.Sprintf("%d to %d", *row.Min, *row.Max)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			printable(row.Sequence), printable(row.Database), state, bounds, number(row.Last), number(row.Left), duration(row.SecondsLeft))
	}
	for i, in := range r.Installations {
		if i == 0 {
			fmt.Fprintln(w, "\nINSTALLED IN\tCALLBACK")
		}
		fmt.Fprintf(w, "%s\t%s\n", printable(in.Database), in.Callback)
	}
	for i, worker := range r.Workers {
		if i == 0 {
			fmt.Fprintln(w, "\nDATABASE\tWORKER\tLASTS")
		}
		fmt.Fprintf(w, "%s\t%d\t%s\n", printable(worker.Database), worker.ID, duration(&worker.Seconds))
	}
	for _, note := range r.Notes {
		fmt.Fprintf(w, "\nnote: %s\n", printable(note))
	}
	for _, f := range r.Findings {
		subject := strings.Trim(f.Database+": "+f.Sequence, ": ")
		if subject != "" {
			subject += ": "
		}
		fmt.Fprintf(w, "\n[%s] %s\n  %s\n", f.Kind, printable(subject+f.Problem), printable(f.Remedy))
		if f.More > 0 {
			fmt.Fprintf(w, "\n[%s] and %d more\n", f.Kind, f.More)
		}
	}
	return w.Flush()
}

// printable keeps a name's tabs, newlines and escapes out of the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func number[N int64 | uint64](n *N) string {
	if n == nil {
		return "-"
	}
	return fmt.Sprint(*n)
}

func duration(seconds *float64) string {
	if seconds == nil {
		return "-"
	}
	return findings.Duration(*seconds)
}
