package status

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// nearEnd is the share of a type's values past which it needs attention.
const nearEnd = 0.9

// checks each add their findings to a sequence. None does any I/O.
var checks = []func(*sequence){
	checkStore, checkAdopted, checkAdoptedKeys, eachOwn(checkHold), checkDuplicates, eachOwn(checkKeys), eachOwn(checkType), checkSharedType,
}

// eachOwn runs a check on every member that issues its own values.
func eachOwn(check func(*sequence, *member)) func(*sequence) {
	return func(s *sequence) {
		for _, m := range s.members {
			switch {
			case m.native.Adopted():
			case !m.native.Cycle:
				check(s, m)
			case m.Use.Way != "":
				s.find(m, Cycles, fmt.Sprintf("run ALTER SEQUENCE %s NO CYCLE", m.native.Name), "it is delegated and cycles, so it will repeat its range")
			}
		}
	}
}

func (s *sequence) find(m *member, kind Kind, remedy, format string, args ...any) {
	s.findings = append(s.findings, Finding{kind, m.db.Address, m.native.Name.String(), fmt.Sprintf(format, args...), remedy})
}

var plainWord = regexp.MustCompile(`^[\w.@:/-]+$`)

// command returns a line for a shell that runs seqwire on every database that was given.
func (s *sequence) command(name string, args ...string) string {
	words := []string{"run", "seqwire", name, s.opts.SeqwireURL}
	for _, db := range s.opts.Databases {
		words = append(words, "--database", db.PublicURL)
	}
	return shellLine(append(words, args...))
}

func shellLine(words []string) string {
	for i, word := range words {
		words[i] = shellWord(word)
	}
	return strings.Join(words, " ")
}

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (s *sequence) delegateCommand(m *member) string {
	if s.opts.App != "" {
		return s.command("delegate", "--app", s.opts.App, m.native.Name.String())
	}
	return s.command("delegate", m.native.Name.String())
}

// beyond reports whether a value comes after the shared sequence's position.
func (s *sequence) beyond(v int64) bool {
	return s.shared.Sequence().Beyond(v, s.shared.Last) || v == s.shared.Last && !s.shared.Called
}

func checkStore(s *sequence) {
	for _, m := range s.members {
		if m.Lost {
			s.find(m, StoreBehind, s.command("recover"), "it holds %s, and %s in seqwire has only reached %d, so the store has lost writes",
				m.native.Bounds(), s.shared.Name, s.shared.Last)
		}
	}
	if all := s.shared.Delegated; all != nil && s.shared.HasRanges() && (s.beyond(all.Min) || s.beyond(all.Max)) {
		end := all.Max
		if s.shared.Increment < 0 {
			end = all.Min
		}
		s.findings = append(s.findings, Finding{StoreBehind, "", s.shared.Name.String(),
			fmt.Sprintf("it was set back to %d in seqwire, and databases hold ranges up to %d", s.shared.Last, end),
			fmt.Sprintf("in seqwire, run SELECT seqwire.advance(%s, %d)", s.shared.Name.Literal(), end)})
	}
}

func checkHold(s *sequence, m *member) {
	others := slices.DeleteFunc(slices.Clone(s.shared.Uses), func(u holders.Use) bool { return u == m.Use })
	adopter := slices.IndexFunc(s.members, func(o *member) bool { return o.native.Adopted() })
	twin := slices.IndexFunc(s.members, func(o *member) bool { return o.db != m.db })
	switch remedy := s.delegateCommand(m); {
	case m.Hold == delegate.Native && len(others) > 0:
		s.find(m, NotShared, remedy, "it is native here and shared in %s, so their keys can overlap", others[0].Database.Address)
	case m.Hold == delegate.Native && adopter >= 0:
		s.find(m, NotShared, remedy, "it is native here and shared in %s, so their keys can overlap", s.members[adopter].db.Address)
	case m.Hold == delegate.Native && m.hasRanges && twin >= 0:
		s.find(m, NotShared, remedy, "it is native here and in %s, unlike this database's other sequences, so their keys can overlap", s.members[twin].db.Address)
	case m.Hold == delegate.Lifted:
		s.find(m, BoundsLifted, remedy, "its bounds were lifted: they are %s, and its range is %s", m.native.Bounds(), m.Grant.Range)
	case m.Hold == delegate.Copied && !m.Lost:
		holder := "was given to another database, or to this one before it was restored"
		if i := slices.IndexFunc(others, func(u holders.Use) bool { return u.Range.Exists() && u.Range.Overlaps(m.native.Bounds()) }); i >= 0 {
			holder = "overlaps that of " + others[i].Database.Address
		}
		s.find(m, RangesOverlap, remedy, "its range, %s, %s", m.native.Bounds(), holder)
	case m.Low() && m.Left == 0:
		s.find(m, RangeNearItsEnd, remedy, "its range, %s, has run out, so inserts fail", m.native.Bounds())
	case m.Low():
		s.find(m, RangeNearItsEnd, remedy, "its range, %s, is near its end, with %d values left", m.native.Bounds(), m.Left)
	}
}

func checkDuplicates(s *sequence) {
	for _, d := range s.duplicates {
		m := s.members[slices.IndexFunc(s.members, func(m *member) bool { return m.db.Database == d.B })]
		remedy := "renumber the rows in one of them, or run seqwire status with --ignore " + string(KeysOverlap)
		if m.Hold == delegate.Native && !m.native.Adopted() {
			remedy = s.delegateCommand(m) + " to keep new keys apart; for the old, " + remedy
		}
		s.find(m, KeysOverlap, remedy, "its keys overlap those of %s: both have %d", d.A.Address, d.Key)
	}
}

// checkKeys looks for keys that some sequence has yet to issue.
func checkKeys(s *sequence, m *member) {
	var ahead []int64
	for _, key := range m.keys {
		issuer := slices.IndexFunc(s.members, func(o *member) bool {
			return (o == m || o.Hold == delegate.Delegated && m.Hold == delegate.Delegated) && o.WillIssue(key)
		})
		if issuer >= 0 || m.Hold == delegate.Delegated && s.beyond(key) {
			ahead = append(ahead, key)
		}
	}
	if len(ahead) == 0 {
		return
	}
	key, remedy := slices.Max(ahead), s.delegateCommand(m)
	if m.native.Increment < 0 {
		key = slices.Min(ahead)
	}
	if m.Hold == delegate.Native && len(s.shared.Uses) == 0 {
		remedy = fmt.Sprintf("run SELECT setval(%s, %d)", m.native.Name.Literal(), key)
	}
	s.find(m, KeyAhead, remedy, "a table has the key %d, which is above the sequence, and so will be issued again", key)
}

func checkType(s *sequence, m *member) {
	at := m.native.Last
	if m.Hold != delegate.Native && s.exists() {
		at = s.shared.Last // the next range comes from there
	}
	origin := m.Original.Min
	if m.native.Increment < 0 {
		origin = m.Original.Max
	}
	if used := share(origin, at, m.Limit); used >= nearEnd {
		what := fmt.Sprintf("its type, %s,", m.native.Type)
		if m.Narrow != nil {
			what = fmt.Sprintf("the type of %s, %s,", m.Narrow, m.Narrow.Type)
		} else if ends := catalog.TypeRange(m.native.Type); m.Limit != ends.Min && m.Limit != ends.Max {
			what = "it"
		}
		s.find(m, TypeNearItsEnd, m.Remedy(m.native, s.shared), "%s is near its end: values have reached %d, and the limit is %d", what, at, m.Limit)
	}
}

// checkSharedType is what can be said of the types without the databases.
func checkSharedType(s *sequence) {
	if len(s.members) > 0 || !s.shared.Sequence().Counts() || s.shared.Cycle {
		return
	}
	origin, limit := s.shared.Min, s.shared.Max
	if s.shared.Increment < 0 {
		origin, limit = limit, origin
	}
	if share(origin, s.shared.Last, limit) >= nearEnd {
		s.findings = append(s.findings, Finding{TypeNearItsEnd, "", s.shared.Name.String(),
			fmt.Sprintf("it is near its end: values have reached %d, and the limit is %d", s.shared.Last, limit),
			"run seqwire status with --database, to see which columns to widen"})
	}
}

func share(origin, at, limit int64) float64 {
	return (float64(at) - float64(origin)) / (float64(limit) - float64(origin))
}
