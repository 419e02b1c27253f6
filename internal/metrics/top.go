package metrics

import "slices"

// Top keeps the first few of any number of sequences. Those that compare equal
// stay in the order in which they were added.
type Top struct {
	n       int
	compare func(a, b *Sequence) int
	kept    []*Sequence
	offered Sequence // so that one that is turned away costs no allocation
}

// NewTop returns a Top that keeps n sequences, which must be at least one.
func NewTop(n int, compare func(a, b *Sequence) int) *Top { return &Top{n: n, compare: compare} }

// Add offers a sequence.
func (t *Top) Add(s Sequence) {
	t.offered = s
	at, _ := slices.BinarySearchFunc(t.kept, &t.offered, func(kept, offered *Sequence) int {
		if t.compare(kept, offered) <= 0 {
			return -1
		}
		return 1
	})
	if at == t.n {
		return
	}
	var slot *Sequence
	if len(t.kept) == t.n {
		slot, t.kept = t.kept[t.n-1], t.kept[:t.n-1]
	} else {
		slot = new(Sequence)
	}
	*slot = s
	t.kept = slices.Insert(t.kept, at, slot)
}

// Kept returns the sequences in order.
func (t *Top) Kept() []*Sequence { return t.kept }

// Urgency ranks a sequence by its need of attention, from 0 for none.
func (s *Sequence) Urgency() int {
	switch {
	case s.Failing:
		return 3
	case s.NearEnd:
		return 2
	case s.Err != nil:
		return 1
	}
	return 0
}
