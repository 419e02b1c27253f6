package delegate

import (
	"fmt"
	"slices"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/sqlparse"
)

// Tie says which of seqwire's sequences a database's own one shares.
type Tie struct {
	Address string
	App     string
	Native  catalog.Native
	Shared  sqlclient.Name
}

// Split is a column whose sequences in two databases share different ones in
// seqwire, so that their ranges overlap. Sequences are matched by name, and a
// table that is renamed keeps the name of its sequence.
type Split struct{ Tie, Other Tie }

// Problem says what is wrong with the sequence of s.Tie.
func (s Split) Problem() string {
	return fmt.Sprintf("in %s, %s.%s has the sequence %s instead, so their keys can overlap",
		s.Other.Address, sqlclient.Name{Schema: s.Tie.Native.Name.Schema, Name: s.Tie.Native.Table}, sqlparse.QuoteIdent(s.Tie.Native.Column), s.Other.Native.Name)
}

// Remedy gives both sequences one name, after which they share one in seqwire.
func (s Split) Remedy() string {
	return fmt.Sprintf("run ALTER SEQUENCE %s RENAME TO %s, and then delegate both", s.Tie.Native.Name, sqlparse.QuoteIdent(s.Other.Native.Name.Name))
}

// Splits compares each column with the first database of its application that has it.
func Splits(ties []Tie) (splits []Split) {
	type column struct{ app, schema, table, name string }
	first := map[column][]Tie{} // a column may own several sequences
	for _, t := range ties {
		if t.Native.Table == "" || Unfit(t.Native) != "" {
			continue
		}
		c := column{t.App, t.Native.Name.Schema, t.Native.Table, t.Native.Column}
		switch others := first[c]; {
		case others == nil || others[0].Address == t.Address:
			first[c] = append(others, t)
		case !slices.ContainsFunc(others, func(o Tie) bool { return o.Shared == t.Shared || o.Native.Name == t.Native.Name }):
			splits = append(splits, Split{t, others[0]})
		}
	}
	return splits
}
