package rewrite

import (
	"strings"

	"github.com/seqwire/seqwire/sqlparse"
)

const (
	// maxNesting is how deep calls are followed within each other's arguments.
	maxNesting = 32
	// callBytes covers the edits of one call, and the text that they add.
	callBytes = 128
)

// Relation is the name of a sequence, as a statement gives it.
type Relation struct{ Schema, Name string }

// String returns the name as SQL writes it.
func (r Relation) String() string {
	if r.Schema == "" {
		return sqlparse.QuoteIdent(r.Name)
	}
	return sqlparse.QuoteIdent(r.Schema) + "." + sqlparse.QuoteIdent(r.Name)
}

// ParseName reads a name as regclass does. It declines an OID, and a name that
// includes the database.
func ParseName(text string) (Relation, bool) {
	if len(text) > 8*sqlparse.MaxNameBytes {
		return Relation{}, false
	}
	name, err := sqlparse.ParseName(text)
	if err != nil || name.Catalog != "" || name.Name == "" || strings.Trim(text, "0123456789") == "" || strings.Contains(text, "\x00") {
		return Relation{}, false
	}
	return Relation{Schema: name.Schema, Name: name.Name}, true
}

// call is a call of nextval, currval or setval.
type call struct {
	start, nameStart int  // these differ if it is qualified
	stored           bool // it is kept in a definition
	// literal is the string that the first argument consists of, apart from casts
	// that leave a name as it is. Otherwise it is the zero Token.
	literal     sqlparse.Token
	argumentEnd int // where those casts end
	isSetval    bool
}

// sequence returns the name of the call's sequence, if the text gives it.
func (c call) sequence() (Relation, bool) {
	if c.literal.Kind != sqlparse.StringToken {
		return Relation{}, false
	}
	return ParseName(c.literal.Value())
}

// openCall is a call whose closing parenthesis is still to come.
type openCall struct {
	call
	depth, arguments int
}

// dottedName is the name that the last tokens spell.
type dottedName struct {
	before, first sqlparse.Token
	parts         int
}

// openCall looks at a name that an opening parenthesis follows.
func (w *walker) openCall(name *dottedName, last sqlparse.Token, depth int) {
	isSetval := spells(last, "setval")
	switch {
	case spells(last, "snowflake_id"):
		w.effects, w.rewriteBytes = w.effects|Calls, w.rewriteBytes+callBytes
		if ahead := w.scanner; w.onSnowflake != nil {
			w.onSnowflake(name.first.Start, ahead.Next().End())
		}
		return
	case w.onCreate != nil && spells(last, "create_sequence") && spells(name.first, "seqwire"):
		literal, _ := literalArgument(w.scanner)
		if made, ok := (call{literal: literal}).sequence(); ok {
			w.onCreate(creation{name: made.Name, served: true})
		}
		return
	case !isSetval && !spells(last, "nextval") && !spells(last, "currval"):
		return
	}
	ahead := w.scanner
	argument := ahead.Next()
	isRelation := isAny(name.before, "into", "as", "::", "copy", "with", "table") || isName(argument) && !startsExpression(name.before)
	isOthers := name.parts > 2 || name.parts == 2 && !spells(name.first, "pg_catalog")
	if !isRelation && !isOthers && !argument.Is(")") && len(w.open) < maxNesting {
		c := call{start: name.first.Start, nameStart: last.Start, stored: w.stores, isSetval: isSetval}
		c.literal, c.argumentEnd = literalArgument(w.scanner)
		w.open = append(w.open, openCall{c, depth, 1})
	}
}

func (w *walker) nextArgument(depth int) {
	if last := len(w.open) - 1; last >= 0 && w.open[last].depth == depth {
		w.open[last].arguments++
	}
}

// closeCall ends the innermost open call, if it began at this depth.
func (w *walker) closeCall(depth int) {
	last := len(w.open) - 1
	if last < 0 || w.open[last].depth != depth {
		return
	}
	c := w.open[last]
	w.open = w.open[:last]
	if c.arguments > 3 || c.isSetval != (c.arguments > 1) || w.beforeCTE() {
		return
	}
	w.effects, w.rewriteBytes = w.effects|Calls, w.rewriteBytes+callBytes
	if c.stored {
		w.effects |= Stores
	}
	if w.onCall != nil {
		w.onCall(c.call)
	}
}

// beforeCTE reports whether what looked like arguments were the columns of a
// common table expression.
func (w *walker) beforeCTE() bool {
	ahead := w.scanner
	if !ahead.Next().Is("as") {
		return false
	}
	t := ahead.Next()
	return t.Is("(") || t.Is("not") || t.Is("materialized") && ahead.Next().Is("(")
}

// startsExpression reports whether a name after t can only be a function, and not an alias.
func startsExpression(t sqlparse.Token) bool {
	if t.Kind == sqlparse.OperatorToken || t.Kind == sqlparse.PunctToken {
		return !t.Is(")") && !t.Is(".")
	}
	return isAny(t, "select", "distinct", "all", "from", "join", "lateral", "on", "where", "having", "by", "limit", "offset", "returning", "return",
		"default", "case", "when", "then", "else", "and", "or", "not", "between", "symmetric", "like", "ilike", "zone", "for", "placing", "variadic", "using")
}

// literalArgument returns the next token and the end of the argument that it begins, if
// that is a string with casts to regclass or a text type.
func literalArgument(rest sqlparse.Scanner) (_ sqlparse.Token, end int) {
	first, t := rest.Next(), rest.Next()
	for t.Is("::") && isAny(rest.Next(), "regclass", "text", "varchar") {
		t = rest.Next()
	}
	if first.Kind != sqlparse.StringToken || !isAny(t, ")", ",") {
		return sqlparse.Token{}, 0
	}
	return first, t.Start
}

// spells reports whether a token is this name, with or without quotes.
func spells(t sqlparse.Token, name string) bool {
	return t.Is(name) || t.Kind == sqlparse.QuotedToken && len(t.Text) == len(name)+2 && t.Text[1:len(t.Text)-1] == name
}
