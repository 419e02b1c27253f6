package segment

// place is the position that this Counter's own callers last saw: the last value
// that it issued, or the one that its last change asked for. Other nodes' ranges lie
// between that and the high-water mark.
type place struct {
	Position
	known bool
	drawn bool // it is a value issued
}

// forward returns where a change to s must land, when the counter rests at
// limit. A position between this Counter's place and the limit is meant as a move
// forward, yet other nodes may have issued the values after it. It needs the mutex.
func (c *Counter) forward(s State, limit Position) Position {
	def, own := c.rec.def, c.work.place
	turned := (def.Increment > 0) != (s.Definition.Increment > 0)
	if !c.cfg.KeepForward || !own.known || turned || s.Definition.Cycle {
		return s.Position
	}
	target := mark{Position: s.Position}
	ahead := def.before(mark{Position: own.Position}, target) || own.drawn && own.Position == s.Position
	if ahead && def.before(target, mark{Position: limit}) {
		return limit
	}
	return s.Position
}
