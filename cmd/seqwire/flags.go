package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"

	"github.com/seqwire/seqwire/snowflake"
)

// refuseEmpty fails if an argument, or a variable that the command reads, is blank.
// That is what an unset shell variable gives, and to take it for "left out" would
// turn off passwords, TLS or the shared store.
func refuseEmpty(args []string, flags []*kong.Flag) error {
	const advice = "is empty: give it a value, or leave it out"
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case joined && strings.HasPrefix(name, "-") && strings.TrimSpace(value) == "":
			return fmt.Errorf("%s %s", name, advice)
		case strings.TrimSpace(arg) != "":
		case i > 0 && slices.ContainsFunc(flags, func(f *kong.Flag) bool { return args[i-1] == "--"+f.Name && !f.IsBool() }):
			return fmt.Errorf("%s %s", args[i-1], advice)
		default:
			return fmt.Errorf("argument %d %s", i+1, advice)
		}
	}
	for _, flag := range flags {
		for _, name := range flag.Envs {
			if value, set := os.LookupEnv(name); set && strings.TrimSpace(value) == "" {
				return fmt.Errorf("%s, the variable of --%s, %s", name, flag.Name, advice)
			}
		}
	}
	return nil
}

// parseLayout reads --layout and --epoch.
func parseLayout(layout, epoch string) (snowflake.Layout, error) {
	l, err := snowflake.ParseLayout(layout)
	if err != nil {
		return l, fmt.Errorf("--layout: %w", err)
	}
	if epoch != "" {
		l.EpochMillis, err = snowflake.ParseEpoch(epoch)
		if err != nil {
			return l, fmt.Errorf("--epoch: %w", err)
		}
	}
	return l, nil
}

// parseWorkers reads worker IDs and inclusive ranges of them, such as
// "0-31,378". It returns them in order, each once. No layout has a worker
// ID of more than 16 bits.
func parseWorkers(s string) ([]int, error) {
	set := map[int]bool{}
	for _, item := range strings.FieldsFunc(s, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 16)
		last, err2 := strconv.ParseUint(to, 10, 16)
		if err1 != nil || err2 != nil || first > last {
			return nil, fmt.Errorf("%q is not a worker ID or a range of them: write a list such as 0-31,378", item)
		}
		for w := first; w <= last; w++ {
			set[int(w)] = true
		}
	}
	return slices.Sorted(maps.Keys(set)), nil
}
