package sqltext

import "github.com/seqwire/seqwire/sqlparse"

// Func is one of the functions that concern us.
type Func uint8

// The functions. Those up to Setval take a sequence.
const (
	Nextval Func = iota
	Currval
	Setval
	Lastval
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
	"lastval":      {Lastval, "pg_catalog", 0, 0},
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

// HasLiteral reports whether the text names the call's sequence.
func (c *Call) HasLiteral() bool { return c.Literal.Kind == sqlparse.StringToken }

type openCall struct {
	Call
	depth, args, least, most int
}

// enter looks at a name that an opening parenthesis follows.
func (w *walker) enter(s *Statement, n name, last sqlparse.Token, depth int) {
	if introducesRelation(n.before) {
		return
	}
	effects, known := lookup(calm, last)
	if !known || n.parts > 1 && !n.qualifier.Is("pg_catalog") && !effects.Any(Calls) {
		effects |= Opaque
	}
	if s.Effects |= effects; !effects.Any(Calls) {
		return
	}
	s.Effects |= Evaluates
	if !w.collect {
		if n.parts > 1 && !n.qualifier.Is("pg_catalog") && !n.qualifier.Is("public") {
			s.Effects |= Opaque
		}
		return
	}
	f := functions[last.Value()]
	ahead := w.scanner
	first := ahead.Next()
	mayBeAlias := isName(first) && !startsExpression(n.before)
	if n.parts > 2 || n.parts == 2 && n.qualifier.Value() != f.schema || mayBeAlias {
		s.Effects |= Opaque
		return
	}
	c := Call{Func: f.fn, Qualified: n.parts == 2, NameStart: last.Start}
	c.Start = n.start
	c.Arg.Start, c.Literal = first.Start, literalName(first, ahead)
	w.open = append(w.open, openCall{Call: c, depth: depth, least: f.least, most: f.most})
}

// delimit ends an argument of the innermost open call, if t belongs to it.
func (w *walker) delimit(s *Statement, t, previous sqlparse.Token, depth int) {
	c := &w.open[len(w.open)-1]
	if c.depth != depth {
		return
	}
	if t.Start != c.Arg.Start {
		if c.args++; c.args == 1 {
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
