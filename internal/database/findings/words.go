package findings

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// remedy is what to do about a finding: advice that may end in a command.
type remedy struct{ advice, command string }

func advise(advice string) remedy { return remedy{advice: advice} }

func run(advice, command string) remedy { return remedy{advice + "run ", command} }

// command returns a line for a shell that runs a subcommand of seqwire on some databases.
func (j *judge) command(name string, databases []*Database, args ...string) string {
	words := []string{"seqwire", name, j.SeqwireURL}
	for _, db := range databases {
		words = append(words, "--database", db.URL)
	}
	if j.App != "" && name != "recover" {
		words = append(words, "--app", j.App)
	}
	return Shell(append(words, args...)...)
}

var plainWord = regexp.MustCompile(`^[\w.@:/-]+$`)

// Shell returns words as a line for a shell.
func Shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}

// Duration returns a time in the largest unit of which it has two. It rounds down.
func Duration(seconds float64) string {
	for _, unit := range []struct {
		seconds float64
		name    string
	}{{365 * 86400, "years"}, {86400, "days"}, {3600, "h"}, {60, "min"}} {
		if seconds >= 2*unit.seconds {
			return fmt.Sprintf("%.0f %s", math.Floor(seconds/unit.seconds), unit.name)
		}
	}
	return fmt.Sprintf("%.0f s", math.Floor(max(0, seconds)))
}

func values(n uint64) string {
	if n == 1 {
		return "1 value"
	}
	return message.NewPrinter(language.English).Sprintf("%d values", n)
}

// percent rounds to a whole number, but only the very end is 100%.
func percent(share float64) string { return fmt.Sprintf("%.0f%%", min(99, 100*share)) }
