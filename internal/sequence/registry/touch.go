package registry

import (
	"maps"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/segment"
)

// Totals are a process's counts over many sequences. They never fall.
type Totals struct{ Issued, Waits uint64 }

// Touched returns the committed sequences whose Info or Stats may have changed
// since its last call, dropped ones included, and the totals of each kind. The
// first call returns them all. It serves one caller, which can then leave the
// idle sequences unread.
func (r *Registry) Touched() (touched []*Sequence, totals map[kind.Kind]Totals) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if !r.tracking.Swap(true) {
		touched = slices.Collect(maps.Values(r.table.sequences))
	}
	for s := r.touched.Swap(nil); s != nil; s = s.nextTouched {
		touched = append(touched, s)
	}
	for _, s := range touched {
		s.nextTouched = nil
		s.armed.Store(true)
		s.count()
	}
	return touched, maps.Clone(r.totals)
}

// touch puts the sequence in the next result of Touched. Call it after the
// change, so that whoever reads that result sees the change. It never blocks or
// allocates, and all but the first call after each Touched only read a flag.
func (s *Sequence) touch() {
	if s.armed.Load() {
		s.disarm()
	}
}

func (s *Sequence) disarm() {
	if s.armed.CompareAndSwap(true, false) {
		s.stack()
	}
}

func (s *Sequence) stack() {
	for {
		s.nextTouched = s.reg.touched.Load()
		if s.reg.touched.CompareAndSwap(s.nextTouched, s) {
			return
		}
	}
}

// touchIfMoved runs a read of the counter's record, and touches the sequence if
// that has brought news.
func (s *Sequence) touchIfMoved(c *segment.Counter, read func() error) error {
	before := c.Stats()
	err := read()
	if after := c.Stats(); after.Err != nil || after.Mark != before.Mark || after.Generation != before.Generation {
		s.touch()
	}
	return err
}

// touchChanged touches what a change of the table has added or altered. It needs mu.
func (r *Registry) touchChanged(fresh map[uint32]*Sequence, altered []*Sequence) {
	if !r.tracking.Load() {
		return
	}
	for _, s := range fresh {
		s.stack()
	}
	for _, s := range altered {
		s.touch()
	}
}

// count adds to the totals what the sequence has done since its last count. It needs mu.
func (s *Sequence) count() {
	if s.Dropped() {
		return
	}
	stats := s.Stats()
	if now := (Totals{stats.Issued, stats.Waits}); now != s.counted {
		k := s.Spec().Kind
		sum := s.reg.totals[k]
		s.reg.totals[k] = Totals{sum.Issued + now.Issued - s.counted.Issued, sum.Waits + now.Waits - s.counted.Waits}
		s.counted = now
	}
}
