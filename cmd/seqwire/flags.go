package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/seqwire/seqwire/snowflake"
)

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
