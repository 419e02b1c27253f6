package ddl

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// noticeLanding says so if a setval or a RESTART had to go further than it asked.
func (s *Scope) noticeLanding(seq *registry.Sequence, asked int64, called bool) {
	if landed, further := seq.Overshot(asked, called); further {
		name, _ := s.view.Name(seq)
		s.host.Notice(sqlerr.Notice(codes.SuccessfulCompletion, `sequence "%s" was moved forward to %d instead of %d`, name.Name, landed, asked).
			WithDetail("The values up to there were reserved already, and other nodes may have issued them.").
			WithHint("Do not use the values that were skipped. To move the sequence back on purpose, run the statement again."))
	}
}

// warnFarAhead catches a slip of the finger that would date a daily sequence's
// values wrongly for a long time.
func (s *Scope) warnFarAhead(seq *registry.Sequence, v int64) {
	if date, far := seq.FarAhead(v); far {
		name, _ := s.view.Name(seq)
		s.host.Notice(sqlerr.Warning(codes.InvalidParameterValue, `daily sequence "%s" was set to %s, which is more than a month ahead`, name.Name, date).
			WithDetail("Until that day has passed, every value has that date, and they all share one day's numbers.").
			WithHint("If this is a mistake, setval it above the highest value of today."))
	}
}
