package rewrite

import (
	"strings"

	"github.com/seqwire/seqwire/sqlparse"
)

// Func is one of the functions that concern us.
type Func uint8

// The functions. Those up to Setval take a sequence.
const (
	Nextval Func = iota
	Currval
	Setval
	SnowflakeID
)

// functions gives each function's schema, and its least and most arguments.
var functions = map[string]struct {
	fn          Func
	schema      string
	least, most int
}{
	"nextval":      {Nextval, "pg_catalog", 1, 1},
	"currval":      {Currval, "pg_catalog", 1, 1},
	"setval":       {Setval, "pg_catalog", 2, 3},
	"snowflake_id": {SnowflakeID, "public", 0, 0},
}

// Span is a range of bytes in a text, without End.
type Span struct{ Start, End int }

// Call is a call of a Func.
type Call struct {
	Span      // from its schema, if given, through the closing parenthesis
	Func      Func
	Qualified bool
	NameStart int
	Arg       Span // the first argument

	// Literal is the string token that the first argument consists of, apart
	// from casts that leave a name as it is. Otherwise its Kind is EOFToken.
	Literal sqlparse.Token
}

// Sequence returns the name of the call's sequence, if the text gives it.
func (c *Call) Sequence() (Relation, bool) {
	if c.Literal.Kind != sqlparse.StringToken {
		return Relation{}, false
	}
	return ParseName(c.Literal.Value())
}

// draws reports whether the text shows where the call takes an ID from.
func (c *Call) draws() bool {
	return c.Func == SnowflakeID || c.Func == Nextval && c.Literal.Kind == sqlparse.StringToken
}

// ParseName reads a name as regclass does. It declines an OID, and a name that
// includes the database.
func ParseName(text string) (Relation, bool) {
	name, err := sqlparse.ParseName(text)
	if err != nil || name.Catalog != "" || name.Name == "" || strings.Trim(text, "0123456789") == "" || strings.Contains(text, "\x00") {
		return Relation{}, false
	}
	return Relation{Schema: name.Schema, Name: name.Name}, true
}

type openCall struct {
	Call
	depth, args, least, most int
}

// enter looks at a name that an opening parenthesis follows.
func (w *walker) enter(s *Statement, n name, last sqlparse.Token, depth int) {
	ahead := w.scanner
	if last.Is("set_config") {
		s.Effects |= configures(ahead.Next())
	}
	f, ours := lookup(functions, last)
	if !ours || introducesRelation(n.before) {
		return
	}
	s.Effects |= Calls
	if !w.collect {
		return
	}
	first := ahead.Next()
	mayBeAlias := isName(first) && !startsExpression(n.before)
	if n.parts > 2 || n.parts == 2 && n.qualifier.Value() != f.schema || mayBeAlias {
		return
	}
	c := Call{Func: f.fn, Qualified: n.parts == 2, NameStart: last.Start}
	c.Start = n.start
	c.Arg.Start, c.Literal = first.Start, literalName(first, ahead)
	w.open = append(w.open, openCall{Call: c, depth: depth, least: f.least, most: f.most})
}

// configures returns the effects of set_config, given its first token. A name
// with a dot is an application's own setting, which means nothing to the proxy.
func configures(name sqlparse.Token) Effects {
	switch {
	case name.Kind != sqlparse.StringToken, name.Text == "'search_path'", name.Text == "'role'":
		return Sets | Resolves
	case strings.Contains(name.Text, "."):
		return 0
	}
	return Sets
}

// delimit ends an argument of the innermost open call, if t belongs to it.
func (w *walker) delimit(s *Statement, t, previous sqlparse.Token, depth int) {
	c := &w.open[len(w.open)-1]
	if c.depth != depth {
		return
	}
	if t.Start != c.Arg.Start {
		c.args++
		if c.args == 1 {
			c.Arg.End = previous.End()
		}
	}
	if t.Is(",") {
		return
	}
	w.open = w.open[:len(w.open)-1]
	c.End = t.End()
	if t.Is(")") && c.least <= c.args && c.args <= c.most && !w.beforeCTE() {
		s.Calls = append(s.Calls, c.Call)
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

// introducesRelation reports whether a name after t is a table, alias or type.
func introducesRelation(t sqlparse.Token) bool {
	return t.Is("into") || t.Is("as") || t.Is("::") || t.Is("copy") || t.Is("with") || t.Is("table")
}

var expressionWords = table(map[Effects]string{0: `select distinct all from join lateral on where having by limit offset
	returning return default case when then else and or not between symmetric like ilike zone for placing variadic using`})

// startsExpression reports whether a name after t can only be a function.
func startsExpression(t sqlparse.Token) bool {
	switch t.Kind {
	case sqlparse.OperatorToken, sqlparse.PunctToken:
		return !t.Is(")") && !t.Is(".")
	case sqlparse.WordToken:
		_, ok := lookup(expressionWords, t)
		return ok
	}
	return false
}

// literalName returns first if it and what follows it in the argument are a
// string with casts to regclass or a text type.
func literalName(first sqlparse.Token, rest sqlparse.Scanner) sqlparse.Token {
	if first.Kind != sqlparse.StringToken {
		return sqlparse.Token{}
	}
	t := rest.Next()
	for ; t.Is("::"); t = rest.Next() {
		if to := rest.Next(); !to.Is("regclass") && !to.Is("text") && !to.Is("varchar") {
			return sqlparse.Token{}
		}
	}
	if !t.Is(")") && !t.Is(",") {
		return sqlparse.Token{}
	}
	return first
}
