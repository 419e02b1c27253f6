package registry

// Moment puts things that happen on this node in order, without a clock.
type Moment uint64

// Now returns the present moment.
func (r *Registry) Now() Moment { return Moment(r.moments.Load()) }

// sighting says that a generation had begun by some moment.
type sighting struct {
	engine     *engine
	generation int64
	at         Moment
}

// UnchangedSince reports whether the generation that this node now draws from
// had begun by m. It errs toward false for a moment before the first call in
// that generation, so a caller that gets false should take a new one and ask again.
func (s *Sequence) UnchangedSince(m Moment) bool {
	e := s.engine.Load()
	var generation int64
	if e.counter != nil {
		generation = e.counter.Stats().Generation
	}
	seen := s.seen.Load()
	if seen == nil || seen.engine != e || seen.generation != generation {
		first := &sighting{e, generation, Moment(s.reg.moments.Add(1))}
		s.seen.CompareAndSwap(seen, first)
		return false
	}
	return seen.at <= m
}
