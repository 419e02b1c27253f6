// Package status says how databases stand to seqwire's sequences, and what needs
// attention. It changes nothing.
//
// Reading and judging are apart: read.go gathers the facts of one shared
// sequence, and each of the checks in checks.go turns them into findings.
package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
)

// parallelReads is how many sequences are read at once.
const parallelReads = 4

// Report is the result, and its JSON form is the output of --json.
type Report struct {
	Sequences []Row     `json:"sequences"`
	Findings  []Finding `json:"findings"`

	Installations []Installation `json:"installations,omitempty"`
}

// Row is one sequence in one database. What is not known is nil.
type Row struct {
	Database string `json:"database"`
	Sequence string `json:"sequence"`
	Shared   string `json:"shared,omitempty"` // its name in seqwire
	State    string `json:"state"`            // native, delegated, lifted, copied or adopted
	Checked  bool   `json:"checked"`          // false if this is only the store's memory

	Min         *int64   `json:"range_min,omitempty"`
	Max         *int64   `json:"range_max,omitempty"`
	Last        *int64   `json:"last_value,omitempty"`
	Left        *uint64  `json:"values_left,omitempty"`
	SecondsLeft *float64 `json:"seconds_left,omitempty"`
}

// Kind names a finding for programs, and for --ignore.
type Kind string

// The kinds.
const (
	SickNode        Kind = "sick-node"
	Unreadable      Kind = "unreadable"
	StoreBehind     Kind = "store-behind"
	WrongStore      Kind = "wrong-store"
	CallbackBroken  Kind = "callback"
	Copy            Kind = "copy"
	OldInstall      Kind = "old-install"
	NotShared       Kind = "not-shared"
	BoundsLifted    Kind = "bounds-lifted"
	RangesOverlap   Kind = "ranges-overlap"
	KeysOverlap     Kind = "keys-overlap"
	KeyAhead        Kind = "key-ahead"
	RangeNearItsEnd Kind = "range-low"
	TypeNearItsEnd  Kind = "type-near-end"
	Cycles          Kind = "cycles"
	Drifted         Kind = "drifted"
	NativeCall      Kind = "native-call"
	Detached        Kind = "detached"
)

// Kinds lists them all.
var Kinds = []Kind{SickNode, Unreadable, WrongStore, StoreBehind, CallbackBroken, Copy, OldInstall,
	NotShared, BoundsLifted, RangesOverlap, KeysOverlap, KeyAhead, RangeNearItsEnd, TypeNearItsEnd, Cycles, Drifted, NativeCall, Detached}

// Finding is something that needs attention.
type Finding struct {
	Kind     Kind   `json:"kind"`
	Database string `json:"database,omitempty"`
	Sequence string `json:"sequence,omitempty"`
	Problem  string `json:"problem"`
	Remedy   string `json:"remedy"`
}

// Options say what to look at.
type Options struct {
	Seqwire    *delegate.Seqwire
	SeqwireURL string // for remedies; it must hold no password
	Databases  []*catalog.Database
	App        string
	Filter     delegate.Filter
	Ignore     []Kind
}

// Check reads seqwire and the databases. What it cannot read is a finding.
func Check(ctx context.Context, opts Options) Report {
	r := Report{Sequences: []Row{}, Findings: []Finding{}}
	catalogs, errs := delegate.LookAll(ctx, opts.Databases)
	for i, err := range errs {
		if err != nil {
			r.Findings = append(r.Findings, Finding{Unreadable, opts.Databases[i].Address, "", err.Error(), "check its URL, and that it is running"})
		}
	}
	r.Findings = append(r.Findings, checkNodes(ctx, opts)...)
	directory, err := delegate.ReadDirectory(ctx, opts.Seqwire)
	if err != nil {
		r.Findings = append(r.Findings, seqwireFailed(err))
		return r.sorted(opts.Ignore)
	}

	drawn := map[*catalog.Catalog]map[uint32]int64{}
	for _, db := range catalogs {
		if detached := r.checkDrift(ctx, opts, db); !detached {
			drawn[db] = r.checkInstallation(ctx, opts, db)
		}
	}

	var mu sync.Mutex
	var g errgroup.Group
	g.SetLimit(parallelReads)
	for _, s := range r.group(directory, catalogs, opts) {
		for _, m := range s.members {
			if value, known := drawn[m.db][m.native.OID]; known {
				m.drawn = &value
			}
		}
		g.Go(func() error {
			s.read(ctx)
			for _, check := range checks {
				check(s)
			}
			mu.Lock()
			defer mu.Unlock()
			r.Sequences, r.Findings = append(r.Sequences, s.rows()...), append(r.Findings, s.findings...)
			return nil
		})
	}
	_ = g.Wait() // failures are findings
	return r.sorted(opts.Ignore)
}

func (r Report) sorted(ignore []Kind) Report {
	r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool { return slices.Contains(ignore, f.Kind) })
	slices.SortFunc(r.Sequences, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Database, b.Database))
	})
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(Kinds, a.Kind)-slices.Index(Kinds, b.Kind),
			cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Database, b.Database), cmp.Compare(a.Problem, b.Problem))
	})
	r.Findings = slices.Compact(r.Findings)
	return r
}

func seqwireFailed(err error) Finding {
	return Finding{Kind: SickNode, Problem: err.Error(), Remedy: "see the node's log; delegated databases go on until their ranges end"}
}

func checkNodes(ctx context.Context, opts Options) (findings []Finding) {
	err := opts.Seqwire.With(ctx, func(c *sqlclient.Client) error {
		faults, err := c.Faults(ctx)
		for _, f := range faults {
			findings = append(findings, Finding{Kind: SickNode, Problem: fmt.Sprintf("%s %s", f.Subject, f.Text), Remedy: f.Remedy})
		}
		return err
	})
	if err != nil {
		findings = append(findings, seqwireFailed(err))
	}
	return findings
}
