package findings

import (
	"fmt"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// overlap is a key that two databases have.
type overlap struct {
	member, other *Member
	key           int64
}

// overlaps returns one for each database that shares a key with a database before it.
// It looks either at the keys that they had when they joined, or at all the others.
func (s *Sequence) overlaps(old bool) (found []overlap) {
	having := map[int64][]*Member{}
	for _, m := range s.Members {
		if m.Err != nil || m.LeftOut() != "" {
			continue
		}
		for _, key := range m.Sampled {
			other := slices.IndexFunc(having[key], func(o *Member) bool {
				return o.Database != m.Database && old == (m.joinedWith(key, o) || o.joinedWith(key, m))
			})
			if other >= 0 && (len(found) == 0 || found[len(found)-1].member != m) {
				found = append(found, overlap{m, having[key][other], key})
			}
			having[key] = append(having[key], m)
		}
	}
	return found
}

// joinedWith reports whether the database may have had a key since before its first range.
// A key in the other's present range is that old only if the database is a copy of the
// other, and so joined from inside that range. Otherwise the range would have been moved past it.
func (m *Member) joinedWith(key int64, other *Member) bool {
	prior, theirs := m.Use.Prior, other.Grant
	if prior.At == 0 || m.Native.Beyond(key, prior.Value) {
		return false
	}
	inRange := func(v int64) bool { return theirs.Covers(holders.Range{Min: v, Max: v}) }
	return !inRange(key) || inRange(prior.Value) && inRange(prior.Value+m.Native.Increment)
}

// OldOverlaps names the sequences whose keys overlapped before the databases got their
// ranges, as seed rows do. That is no finding, since nothing but renumbering would clear it.
func OldOverlaps(facts Facts) (notes []string) {
	for _, s := range facts.Sequences {
		if found := s.overlaps(true); len(found) > 0 {
			o := found[0]
			notes = append(notes, fmt.Sprintf("%s has keys from before delegation that overlap: %s and %s both have %d",
				o.member.Native.Name, o.other.Database.Address, o.member.Database.Address, o.key))
		}
	}
	return notes
}
