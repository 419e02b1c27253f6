package metrics

import (
	"cmp"
	"maps"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// maxIdleListed is how many sequences stay on the shortlist, the oldest, although
// they are idle and in no trouble.
const maxIdleListed = 1000

// shortlist is the sequences that a reader looks at: those that are in use or in
// trouble, and some idle ones. Any other stays as it is until the registry says that
// it was touched, or was never read at all.
type shortlist struct {
	listed map[*registry.Sequence]bool
	totals map[kind.Kind]registry.Totals
}

// shortlisted returns the listed sequences, oldest first.
func (m *Monitor) shortlisted() []*registry.Sequence {
	m.listMu.Lock()
	defer m.listMu.Unlock()
	m.updateList()
	return oldestFirst(m.list.listed)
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
	var touched []*registry.Sequence
	touched, m.list.totals = m.node.Registry.Touched()
	for _, seq := range touched {
		if seq.Dropped() {
			delete(m.list.listed, seq)
			m.history.forget(seq)
		} else if seq.Loaded() {
			m.list.listed[seq] = true
		}
	}
	if len(touched) > maxIdleListed {
		m.pruneList()
	}
}

// pruneList takes the surplus of idle sequences off the list. It needs listMu.
func (m *Monitor) pruneList() {
	idle := 0
	for _, s := range describe(oldestFirst(m.list.listed), true) {
		if s.Urgency() > 0 || m.history.hasRate(s) {
			continue
		}
		if idle++; idle > maxIdleListed {
			delete(m.list.listed, s.source)
		}
	}
}
