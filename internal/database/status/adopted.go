package status

import (
	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
)

// drawing returns an adopted sequence as it would be if it stood where the store's does.
func (s *sequence) drawing(m *member) (catalog.Native, delegate.Standing) {
	n := m.native
	n.Last, n.Called = s.shared.Last, s.shared.Called
	return n, delegate.Assess(m.db.Identity, n, m.columns, &sqlclient.Shared{})
}

// checkAdoptedKeys judges adopted sequences by the store's position, since their own is a fence.
func checkAdoptedKeys(s *sequence) {
	for _, m := range s.members {
		if !m.native.Adopted() || !s.exists() || !s.shared.Sequence().Counts() || s.shared.Cycle {
			continue
		}
		drawing := *m
		drawing.native, drawing.Standing = s.drawing(m)
		checkType(s, &drawing)
		if len(m.keys) == 0 {
			continue
		}
		key := m.keys[0]
		for _, k := range m.keys {
			if m.native.Beyond(k, key) {
				key = k
			}
		}
		if s.beyond(key) && !m.native.Beyond(key, m.native.End()) {
			s.find(m, KeyAhead, "run SELECT seqwire.setval("+m.native.Name.Literal()+", "+number(&key)+")",
				"a table has the key %d, which is above the sequence, and so will be issued again", key)
		}
	}
}

// checkAdopted compares what each adopter has drawn with the store's position,
// which was read later.
func checkAdopted(s *sequence) {
	for _, m := range s.members {
		switch {
		case !m.native.Adopted():
		case !s.exists():
			s.find(m, StoreBehind, "check that this is the right seqwire, restore the sequence from a dump, or run seqwire release --last-value",
				"it is adopted, but this seqwire has no sequence %s", s.shared.Name)
		case m.drawn != nil && !s.shared.Cycle && s.beyond(*m.drawn):
			s.find(m, StoreBehind, s.command("recover"), "the database has drawn %d, and %s in seqwire has only reached %d, so the store has lost writes",
				*m.drawn, s.shared.Name, s.shared.Last)
		}
	}
}
