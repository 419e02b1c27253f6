package registry

// Moment puts things that happen on this node in order, without a clock.
type Moment uint64

// Now returns the present moment.
func (r *Registry) Now() Moment { return Moment(r.moments.Load()) }

// sighting records when UnchangedSince first saw a generation.
type sighting struct {
	engine     *engine
	generation int64
	at         Moment
}

// UnchangedSince reports whether the sequence has stayed in one generation since
// the moment m. The node dates a generation from the first time that it is asked
// about it, so that first answer is always false: call Now, and ask again.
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
