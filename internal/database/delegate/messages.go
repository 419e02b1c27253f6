package delegate

import (
	"fmt"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
)

func (p *pass) warn(m *Member, format string, args ...any) {
	p.reportOnce(m, format, Event{Text: fmt.Sprintf(format, args...)})
}

// reportOnce says each thing once for a job.
func (p *pass) reportOnce(m *Member, topic string, e Event) {
	if p.warned == nil {
		p.warned = map[string]bool{}
	}
	if key := fmt.Sprint(m.DB.Identity, topic); !p.warned[key] {
		p.warned[key] = true
		e.Database, e.Sequence = m.DB.Address, m.Native.Name
		p.Report(e)
	}
}

func (p *pass) describe(m *Member, c choice) string {
	verb := func(did, would string) string {
		if p.DryRun {
			return "would " + would
		}
		return did
	}
	switch old := m.Native.Bounds(); {
	case m.Hold == Native:
		return fmt.Sprintf("%s %s", verb("delegated", "delegate"), c.target.Range)
	case m.Hold == Rewound:
		return fmt.Sprintf("%s to %s, as it was set back to %d and would issue keys again", verb("moved", "move"), c.target.Range, m.Native.Last)
	case m.Restarted:
		return fmt.Sprintf("%s to %s, as its server has restarted, or is a copy, since it got %s", verb("moved", "move"), c.target.Range, m.Grant.Range)
	case m.Hold == Copied:
		return fmt.Sprintf("%s to %s, off a range that is not its own (%s)", verb("moved", "move"), c.target.Range, old)
	case m.Hold == Lifted:
		return fmt.Sprintf("%s back bounds that were lifted, as %s", verb("put", "put"), c.target.Range)
	case c.target.Range == old:
		return fmt.Sprintf("%s to %d, past keys that are in use", verb("skipped", "skip"), c.target.next)
	case c.target.Contains(old):
		return fmt.Sprintf("%s its range, making it %s", verb("extended", "extend"), c.target.Range)
	}
	return fmt.Sprintf("%s on to %s", verb("moved", "move"), c.target.Range)
}

func (p *pass) noRoom(m *Member) error {
	return fmt.Errorf("there is no room for another range, as %s in seqwire has reached %d; %s", p.Name, p.shared.Last, m.Remedy(m.Native, p.shared))
}

// Remedy says what would make room for more ranges.
func (s Standing) Remedy(n catalog.Native, shared *sqlclient.Shared) string {
	bound := s.axis.farBound()
	switch limit := s.axis.value(s.Limit); {
	case s.Narrow != nil:
		return fmt.Sprintf("run ALTER TABLE %s ALTER %s TYPE bigint", s.Narrow.Table, s.Narrow.Name)
	case shared.Increment != 0 && !s.outgrows(shared) && s.axis.value(shared.Sequence().End()) < limit:
		return fmt.Sprintf("in seqwire, run ALTER SEQUENCE %s NO %s", shared.Name, bound)
	case limit == s.axis.span(catalog.TypeRange(n.Type)).Max:
		return fmt.Sprintf("make the columns that it feeds bigint, and run ALTER SEQUENCE %s AS bigint", n.Name)
	}
	return fmt.Sprintf("if its %s of %d is not meant to stay, run ALTER SEQUENCE %s NO %[1]s", bound, s.Limit, n.Name)
}
