package metrics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// spareRanks is how many idle sequences are listed in each order beyond those
// that a reader is shown. Once more than that have changed or gone, the next in
// line are unknown, and every sequence is ranked again.
const spareRanks = 100

// shortlist is the sequences that a reader has to look at: all the busy ones,
// and of the idle ones those that come first in any order. An idle sequence
// stays as it is until the registry says that it was touched, so the rest need
// only be counted.
type shortlist struct {
	listed  map[*registry.Sequence]bool // true for one that was idle when it was ranked
	lost    int                         // how many of those have been touched
	pruneAt int                         // the size of listed at which to rank again

	unlisted map[*registry.Sequence]tally // those that add to rest
	rest     tally

	totals map[kind.Kind]registry.Totals
}

// tally counts the sequences that are near their end, and those that hold values.
type tally struct{ nearEnd, stocked int32 }

// shortlisted returns the listed sequences, oldest first, and the counts of the others.
func (m *Monitor) shortlisted() ([]*registry.Sequence, tally) {
	m.listMu.Lock()
	defer m.listMu.Unlock()
	m.updateList()
	return oldestFirst(m.list.listed), m.list.rest
}

// totals sums over the sequences of each kind, dropped ones included.
func (m *Monitor) totals() map[kind.Kind]registry.Totals {
	m.listMu.Lock()
	defer m.listMu.Unlock()
	m.updateList()
	return m.list.totals
}

func oldestFirst[V any](set map[*registry.Sequence]V) []*registry.Sequence {
	return slices.SortedFunc(maps.Keys(set), func(a, b *registry.Sequence) int { return cmp.Compare(a.OID(), b.OID()) })
}

// updateList lists the sequences that were touched. It needs listMu.
func (m *Monitor) updateList() {
	l, reg := &m.list, m.node.Registry
	var touched []*registry.Sequence
	touched, l.totals = reg.Touched()
	for _, seq := range touched {
		l.add(seq)
		if seq.Dropped() {
			delete(l.listed, seq)
			m.history.forget(seq)
		}
	}
	if l.lost > spareRanks {
		for _, seq := range reg.Sequences() {
			l.add(seq)
		}
		l.lost = 0
	}
	if len(l.listed) > l.pruneAt {
		m.pruneList()
	}
}

func (l *shortlist) add(seq *registry.Sequence) {
	if l.listed[seq] {
		l.lost++
	}
	l.listed[seq] = false
	if t, ok := l.unlisted[seq]; ok {
		l.rest = tally{l.rest.nearEnd - t.nearEnd, l.rest.stocked - t.stocked}
		delete(l.unlisted, seq)
	}
}

// pruneList takes off the list the idle sequences that no reader would be shown.
// It needs listMu.
func (m *Monitor) pruneList() {
	l, listed, tallies := &m.list, map[*registry.Sequence]bool{}, map[*registry.Sequence]tally{}
	// Scrambled sequences are ranked apart, and twice, since only an admin sees their volume.
	others, scrambled, hidden := newRanking(), newRanking(), newRanking()
	describe(oldestFirst(l.listed), true, func(s Sequence) {
		// A daily sequence that has been used today changes at midnight, although nothing touches it.
		if s.Err != nil || s.Kind == kind.Daily && s.Used > 0 || m.history.hasRate(&s) {
			listed[s.source] = false
			return
		}
		if t := (tally{int32(one(s.NearEnd)), int32(one(s.Current.Left > 0))}); t != (tally{}) {
			tallies[s.source] = t
		}
		if s.Kind != kind.Scrambled {
			others.add(s)
			return
		}
		scrambled.add(s)
		s.hide()
		hidden.add(s)
	})
	for _, top := range slices.Concat(others, scrambled, hidden) {
		for _, s := range top.Kept() {
			listed[s.source] = true
		}
	}
	for seq, t := range tallies {
		if !listed[seq] {
			l.unlisted[seq], l.rest = t, tally{l.rest.nearEnd + t.nearEnd, l.rest.stocked + t.stocked}
		}
	}
	l.listed, l.pruneAt = listed, 2*len(listed)
}

// ranking keeps the first sequences in each order that a reader may ask for.
type ranking []*Top

func newRanking() ranking {
	return ranking{
		NewTop(maxLabelled/2+spareRanks, mostUsedUpFirst), NewTop(max(maxLabelled, PageRows)+spareRanks, ByIssued),
		NewTop(PageRows+spareRanks, ByTrouble), NewTop(PageRows+spareRanks, ByUsed),
	}
}

func (r ranking) add(s Sequence) {
	for _, top := range r {
		top.Add(s)
	}
}
