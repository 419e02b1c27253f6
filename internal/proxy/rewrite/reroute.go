package rewrite

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Facts are what Reroute needs to know of the client's database.
type Facts struct {
	Installed bool
	Rivals    bool // an unqualified nextval may not be PostgreSQL's
	Sequences map[Relation]Sequence
}

// Sequence is what a name in a call of nextval, currval or setval means.
type Sequence struct {
	Exists  bool // the database has a relation of this name
	Adopted bool // and it is adopted, or on its way in or out
	// Namesake says that a sequence of this name in some schema is. While it is
	// false, no search_path can make the name an adopted one.
	Namesake bool
	InStore  bool // the database has no such relation, and seqwire has the sequence
}

// Form is a text as upstream is given it.
type Form struct {
	SQL      string
	original string
	edits    []edit
}

// edit replaces a span of the client's text, which may be empty.
type edit struct {
	Span
	text string
}

// Reroute points each call that may concern one of seqwire's sequences at the
// function in schema seqwire that stands in for it. Those functions serve any
// sequence, so in doubt it reroutes. It returns nil if nothing changes.
func Reroute(t *Text, facts *Facts) *Form {
	if !facts.Installed {
		return nil
	}
	var edits []edit
	var earlier Effects
	for _, s := range t.Statements {
		for i := range s.Calls {
			edits = append(edits, reroute(&s.Calls[i], s.Life, earlier, facts)...)
		}
		earlier |= s.Effects
	}
	if edits == nil {
		return nil
	}
	// Where two begin at one place, the outer call's was made first and stays first.
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.Start, b.Start) })
	var sql strings.Builder
	at := 0
	for _, e := range edits {
		sql.WriteString(t.SQL[at:e.Start])
		sql.WriteString(e.text)
		at = e.End
	}
	return &Form{SQL: sql.String() + t.SQL[at:], original: t.SQL, edits: edits}
}

// reroute returns the edits for one call. earlier is the effects of the
// statements before it in the same text.
func reroute(c *Call, life Life, earlier Effects, facts *Facts) []edit {
	if c.Func == SnowflakeID || facts.Rivals && !c.Qualified {
		return nil
	}
	name, named := c.Sequence()
	seq, known := facts.Sequences[name]
	known = known && named
	// The space is for a word that stands hard against a quoted name.
	qualify := edit{Span{c.Start, c.NameStart}, " seqwire."}
	switch {
	case seq.InStore && !seq.Namesake && (life != Stored || !earlier.Any(Creates)):
		return []edit{qualify, {c.Arg, c.Literal.Text + "::pg_catalog.text"}}
	case life == Stored && !seq.Adopted:
		return nil
	case known && !seq.Adopted && !seq.Namesake && !earlier.Any(Renames) && (life == Now || !seq.Exists):
		return nil
	}
	return []edit{qualify, {Span{c.Arg.Start, c.Arg.Start}, "("}, {Span{c.Arg.End, c.Arg.End}, ")::pg_catalog.regclass"}}
}

// Position turns a position in the form into one in the client's text. Both count
// characters from 1, as an ErrorResponse does. A position within an edit becomes
// that of what the edit replaced.
func (f *Form) Position(position int, isUTF8 bool) int {
	offset := min(position-1, len(f.SQL))
	if isUTF8 {
		offset = 0
		for n := 1; n < position && offset < len(f.SQL); n++ {
			_, size := utf8.DecodeRuneInString(f.SQL[offset:])
			offset += size
		}
	}
	for _, e := range f.edits {
		if offset < e.Start+len(e.text) {
			offset = min(offset, e.Start)
			break
		}
		offset -= len(e.text) - (e.End - e.Start)
	}
	offset = max(0, min(offset, len(f.original)))
	if isUTF8 {
		return utf8.RuneCountInString(f.original[:offset]) + 1
	}
	return offset + 1
}

// Sequences returns the names that Reroute would like to know the meaning of.
func (t *Text) Sequences() (names []Relation) {
	for _, s := range t.Statements {
		for i := range s.Calls {
			if name, named := s.Calls[i].Sequence(); named {
				names = append(names, name)
			}
		}
	}
	return names
}
