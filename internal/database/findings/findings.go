// Package findings says what is wrong, and what to run about it.
//
// Judge is a pure function from what was read to findings. The status command, the
// manager, the status page and the metrics all get their list from it, so they
// differ only in what they could read.
package findings

import (
	"cmp"
	"slices"
)

// Kind names a finding for programs: --ignore, the metrics and the alert rules.
type Kind string

// The kinds.
const (
	SickNode      Kind = "sick-node"
	Unreadable    Kind = "unreadable"
	WrongStore    Kind = "wrong-store"
	StoreBehind   Kind = "store-behind"
	RangesOverlap Kind = "ranges-overlap"
	Rewound       Kind = "rewound"
	KeysOverlap   Kind = "keys-overlap"
	Callback      Kind = "callback"
	WorkerLow     Kind = "worker-low"
	RangeLow      Kind = "range-low"
	NotShared     Kind = "not-shared"
	BoundsLifted  Kind = "bounds-lifted"
	KeyAhead      Kind = "key-ahead"
	Unmanaged     Kind = "unmanaged"
	TypeNearEnd   Kind = "type-near-end"
	Cycles        Kind = "cycles"
	Copy          Kind = "copy"
	OldInstall    Kind = "old-install"
	NativeCall    Kind = "native-call"
	Detached      Kind = "detached"
)

var critical = []Kind{SickNode, Unreadable, WrongStore, StoreBehind, RangesOverlap, Rewound, KeysOverlap, Callback, WorkerLow, RangeLow, BoundsLifted}

// Kinds lists them all, worst first.
var Kinds = slices.Concat(critical, []Kind{NotShared, KeyAhead, Unmanaged, TypeNearEnd, Cycles, Copy, OldInstall, NativeCall, Detached})

// Critical reports whether the kind means that inserts fail or keys repeat, or soon will.
func (k Kind) Critical() bool { return slices.Contains(critical, k) }

// Finding is something that needs attention. Its JSON form is in the output of status --json.
type Finding struct {
	Kind     Kind   `json:"kind"`
	Database string `json:"database,omitempty"`
	Sequence string `json:"sequence,omitempty"`
	Problem  string `json:"problem"`
	Remedy   string `json:"remedy"`
	Command  string `json:"command,omitempty"` // the end of the remedy, if that can be pasted into a shell or psql
	Failing  bool   `json:"failing,omitempty"` // inserts or draws fail already
	More     int    `json:"more,omitempty"`    // how many more of the kind were left out of the list
}

func (f Finding) rank() int {
	if f.Failing {
		return slices.Index(Kinds, f.Kind) - len(Kinds)
	}
	return slices.Index(Kinds, f.Kind)
}

// Worker is a snowflake worker that a database holds.
type Worker struct {
	Database string  `json:"database"`
	ID       int     `json:"worker"`
	Seconds  float64 `json:"seconds_left"`
}

// Summary is what a node answers to seqwire.findings().
type Summary struct {
	Findings []Finding `json:"findings"`
	Workers  []Worker  `json:"workers"`
}

// Merge joins lists, worst first. Where two lists have a finding of one kind about
// one sequence or database, only the earlier list's is kept.
func Merge(lists ...[]Finding) []Finding {
	type subject struct {
		kind                        Kind
		database, sequence, problem string
	}
	merged, listOf := []Finding{}, map[subject]int{}
	for i, list := range lists {
		for _, f := range list {
			s := subject{f.Kind, f.Database, f.Sequence, ""}
			if f.Database == "" && f.Sequence == "" {
				s.problem = f.Problem
			}
			if first, seen := listOf[s]; !seen || first == i {
				listOf[s], merged = i, append(merged, f)
			}
		}
	}
	slices.SortStableFunc(merged, func(a, b Finding) int {
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Database, b.Database))
	})
	return slices.Compact(merged)
}

// Trim keeps the first n findings of each kind, and counts the rest in the last one kept.
func Trim(all []Finding, n int) []Finding {
	kept, counts, last := []Finding{}, map[Kind]int{}, map[Kind]int{}
	for _, f := range all {
		if counts[f.Kind]++; counts[f.Kind] <= n {
			last[f.Kind], kept = len(kept), append(kept, f)
		} else {
			kept[last[f.Kind]].More += 1 + f.More
		}
	}
	return kept
}

// Count returns how many findings of each kind a list stands for.
func Count(all []Finding) map[Kind]int {
	counts := map[Kind]int{}
	for _, f := range all {
		counts[f.Kind] += 1 + f.More
	}
	return counts
}
