package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// NearEnd is the share of a type's values past which it needs attention.
const NearEnd = 0.9

// sequenceJudge judges one shared sequence, and the members that could be read.
type sequenceJudge struct {
	*judge
	*Sequence
	read []*Member
}

func (j *judge) checkSequence(seq *Sequence) {
	s := sequenceJudge{judge: j, Sequence: seq}
	if seq.Err != nil {
		j.add(Unreadable, "", seq.Shared.Name.String(), advise("see the node's log"), "%s", Cause(seq.Err))
		return
	}
	for _, m := range seq.Members {
		if m.Err != nil {
			s.find(m, Unreadable, advise("connect as its owner, or leave it out with --exclude"), "%s", Cause(m.Err))
		} else {
			s.read = append(s.read, m)
		}
	}
	s.checkStore()
	for _, m := range s.read {
		before := len(j.found)
		switch {
		case m.Native.Adopted():
			s.checkAdopted(m)
		case m.Native.Cycle && m.Use.Way != "":
			s.find(m, Cycles, run("", fmt.Sprintf("ALTER SEQUENCE %s NO CYCLE", m.Native.Name)), "it is delegated and cycles, so it will repeat its range")
		case m.LeftOut() == "":
			s.checkHold(m)
			s.checkKeys(m)
			s.checkType(m)
		}
		s.explainUnmended(m, before)
	}
	for _, o := range seq.overlaps(false) {
		s.find(o.member, KeysOverlap, s.separate(o.member, o.key), "its keys overlap those of %s: both have %d", o.other.Database.Address, o.key)
	}
}

// LeftOut says why delegation leaves the sequence as it is, or is empty.
func (m *Member) LeftOut() string {
	if m.Native.Adopted() || m.Use.Way != "" {
		return ""
	}
	return cmp.Or(delegate.Unfit(m.Native), m.Skip)
}

func (s sequenceJudge) find(m *Member, kind Kind, r remedy, format string, args ...any) *Finding {
	return s.add(kind, m.Database.Address, m.Native.Name.String(), r, format, args...)
}

// explainUnmended adds a manager's failure to the member's first finding, which is at index at.
func (s sequenceJudge) explainUnmended(m *Member, at int) {
	switch {
	case m.MendErr == nil:
	case at == len(s.found):
		s.find(m, Unmanaged, s.delegate(m, []*Database{m.Database}), "the manager cannot give it a range: %s", Cause(m.MendErr))
	default:
		s.found[at].Problem += "; the manager cannot mend that: " + Cause(m.MendErr)
	}
}

func (s sequenceJudge) delegate(m *Member, databases []*Database) remedy {
	if m.Blocked {
		return run("end the transactions that hold it; to list them, ", fmt.Sprintf("SELECT pid, usename, state, xact_start, query FROM pg_stat_activity "+
			"WHERE pid IN (SELECT pid FROM pg_locks WHERE granted AND relation = %s::regclass)", m.Native.Name.Literal()))
	}
	if m.Database.Managed { // the manager keeps the others clear of its range
		databases = []*Database{m.Database}
	}
	return run("", s.command("delegate", databases, m.Native.Name.String()))
}

func (s sequenceJudge) recover() remedy {
	return run("start every node first, and then ", s.command("recover", s.Databases))
}

// beyond reports whether a value comes after the shared sequence's position.
func (s sequenceJudge) beyond(v int64) bool {
	return s.Shared.Sequence().Beyond(v, s.Shared.Last) || v == s.Shared.Last && !s.Shared.Called
}

func (s sequenceJudge) checkStore() {
	for _, m := range s.read {
		if m.Lost && s.Exists() {
			s.find(m, StoreBehind, s.recover(), "it holds %s, and %s in seqwire has only reached %d, so the store has lost writes",
				m.Native.Bounds(), s.Shared.Name, s.Shared.Last)
		}
	}
	if all := s.Shared.Delegated; all != nil && s.Shared.HasRanges() && (s.beyond(all.Min) || s.beyond(all.Max)) {
		end := furthest(s.Shared.Increment, all.Min, all.Max)
		s.add(StoreBehind, "", s.Shared.Name.String(), run("in seqwire, ", fmt.Sprintf("SELECT seqwire.advance(%s, %d)", s.Shared.Name.Literal(), end)),
			"it was set back to %d in seqwire, and databases hold ranges up to %d", s.Shared.Last, end)
	}
}

// furthest returns the last of some values in a sequence's direction.
func furthest(increment int64, values ...int64) int64 {
	if increment < 0 {
		return slices.Min(values)
	}
	return slices.Max(values)
}

func (s sequenceJudge) checkHold(m *Member) {
	if m.Hold == delegate.Delegated && !m.Low() {
		return
	}
	others := slices.DeleteFunc(slices.Clone(s.Shared.Uses), func(u holders.Use) bool { return u == m.Use })
	adopter := slices.IndexFunc(s.read, func(o *Member) bool { return o.Native.Adopted() })
	twin := slices.IndexFunc(s.read, func(o *Member) bool { return o.Database != m.Database })
	const apart = "it is native here and shared in %s, so their keys can overlap"
	switch {
	case m.Hold == delegate.Native && len(others) > 0:
		s.find(m, NotShared, s.delegate(m, s.Databases), apart, others[0].Database.Address)
	case m.Hold == delegate.Native && adopter >= 0:
		s.find(m, NotShared, s.delegate(m, s.Databases), apart, s.read[adopter].Database.Address)
	case m.Hold == delegate.Native && m.HasRanges && twin >= 0:
		s.find(m, NotShared, s.delegate(m, s.Databases),
			"it is native here and in %s, unlike this database's other sequences, so their keys can overlap", s.read[twin].Database.Address)
	case m.Hold == delegate.Lifted:
		s.find(m, BoundsLifted, s.delegate(m, s.Databases), "its bounds were lifted: they are %s, and its range is %s", m.Native.Bounds(), m.Grant.Range)
	case m.Hold == delegate.Rewound:
		s.find(m, Rewound, s.delegate(m, s.Databases), "it was set back, and so issues values again that it has issued before")
	case m.Restarted && m.Database.Managed: // the manager is about to move it, and says so if it cannot
	case m.Hold == delegate.Copied && !m.Lost:
		holder := "was given to another database, or to this one before it was restored"
		if i := slices.IndexFunc(others, func(u holders.Use) bool { return u.Range.Exists() && u.Range.Overlaps(m.Native.Bounds()) }); i >= 0 {
			holder = "overlaps that of " + others[i].Database.Address
		}
		s.find(m, RangesOverlap, s.delegate(m, s.Databases), "its range, %s, %s", m.Native.Bounds(), holder)
	case m.Low() && m.Left == 0:
		s.find(m, RangeLow, s.delegate(m, []*Database{m.Database}), "its range, %s, has run out, so inserts fail", m.Native.Bounds()).Failing = true
	case m.Low():
		s.find(m, RangeLow, s.delegate(m, []*Database{m.Database}), "its range, %s, has %s left, and then inserts fail", m.Native.Bounds(), values(m.Left))
	}
}

const keyAhead = "a table has the key %d, which is above the sequence, and so will be issued again"

// checkKeys looks for keys that some sequence has yet to issue.
func (s sequenceJudge) checkKeys(m *Member) {
	ahead := slices.DeleteFunc(slices.Clone(m.Furthest), func(key int64) bool {
		willIssue := slices.ContainsFunc(s.read, func(o *Member) bool {
			return (o == m || o.Hold == delegate.Delegated && m.Hold == delegate.Delegated) && o.WillIssue(key)
		})
		return !willIssue && (m.Hold != delegate.Delegated || !s.beyond(key))
	})
	if len(ahead) == 0 {
		return
	}
	key, r := furthest(m.Native.Increment, ahead...), s.delegate(m, s.Databases)
	if m.Hold == delegate.Native && len(s.Shared.Uses) == 0 {
		r = run("", fmt.Sprintf("SELECT setval(%s, %d)", m.Native.Name.Literal(), key))
	}
	s.find(m, KeyAhead, r, keyAhead, key)
}

func (s sequenceJudge) checkType(m *Member) {
	at, origin := m.Native.Last, m.Original.Min
	if (m.Hold != delegate.Native || m.Native.Adopted()) && s.Exists() {
		at = s.Shared.Last // the next values come from there
	}
	if m.Native.Increment < 0 {
		origin = m.Original.Max
	}
	used := (float64(at) - float64(origin)) / (float64(m.Limit) - float64(origin))
	if used < NearEnd || m.Hold == "" {
		return
	}
	what := fmt.Sprintf("its type, %s,", m.Native.Type)
	if m.Narrow != nil {
		what = fmt.Sprintf("the type of %s, %s,", m.Narrow, m.Narrow.Type)
	} else if ends := catalog.TypeRange(m.Native.Type); m.Limit != ends.Min && m.Limit != ends.Max {
		what = "it"
	}
	advice, statement, _ := strings.Cut(m.Remedy(m.Native, s.Shared), "run ")
	s.find(m, TypeNearEnd, run(advice, statement), "%s is %s used: values have reached %d, and the limit is %d", what, percent(used), at, m.Limit)
}

// checkAdopted judges by the store's position, which was read after what the database has drawn.
func (s sequenceJudge) checkAdopted(m *Member) {
	switch {
	case !s.Exists():
		s.find(m, StoreBehind, advise("check that this is the right seqwire, restore the sequence from a dump, or run seqwire release --last-value"),
			"it is adopted, but this seqwire has no sequence %s", s.Shared.Name)
		return
	case s.Shared.Cycle:
		return
	case m.Drawn != nil && (s.Shared.Kind.Counts() || s.Shared.Kind == kind.Daily) && s.beyond(*m.Drawn):
		s.find(m, StoreBehind, s.recover(), "the database has drawn %d, and %s in seqwire has only reached %d, so the store has lost writes",
			*m.Drawn, s.Shared.Name, s.Shared.Last)
	}
	if !s.Shared.Sequence().Counts() {
		return
	}
	s.checkType(m)
	if len(m.Furthest) == 0 {
		return
	}
	if key := furthest(s.Shared.Increment, m.Furthest...); s.beyond(key) && !s.Shared.Sequence().Beyond(key, s.Shared.Sequence().End()) {
		s.find(m, KeyAhead, run("in seqwire, ", fmt.Sprintf("SELECT seqwire.advance(%s, %d)", s.Shared.Name.Literal(), key)), keyAhead, key)
	}
}

func (s sequenceJudge) separate(m *Member, key int64) remedy {
	if m.Hold != delegate.Delegated && !m.Native.Adopted() {
		return s.delegate(m, s.Databases)
	}
	c := catalog.Searchable(m.Columns, false)[0]
	return run("renumber or delete the rows in one of them; to see this one's, ", fmt.Sprintf("SELECT * FROM %s WHERE %s = %d", c.Table, c.Name, key))
}
