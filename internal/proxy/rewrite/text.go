package rewrite

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/seqwire/seqwire/sqlparse"
)

// maxParams is the most parameters that a Bind message can carry.
const maxParams = 1<<16 - 1

// Text is the statements of one Query or Parse message.
type Text struct {
	SQL        string
	Effects    Effects
	Statements []Statement // none if the text does not scan
	Params     int         // the highest $n, or above maxParams
}

// Statement is one statement of a Text.
type Statement struct {
	Effects Effects
	Life    Life
	Calls   []Call // in order of their starts
	Insert  *Insert
	Use     *Reference // set when Effects has Names
}

// Relation is the name of a table or a sequence, as a statement gives it.
type Relation struct{ Schema, Name string }

// Life says when the calls in a statement run.
type Life uint8

const (
	// Now is during the statement.
	Now Life = iota
	// Later is at some time in this session: PREPARE and DECLARE.
	Later
	// Stored is whenever a default, view, rule or function is used.
	Stored
)

// Reference is what a statement does to the session's prepared statements.
type Reference struct {
	Name     string // empty for none, or for all
	Executes bool
	DropsAll bool
}

// Analyze reads sql. The result refers to it.
func Analyze(sql string, o sqlparse.Options) *Text {
	t := &Text{SQL: sql}
	w := walker{scanner: o.NewScanner(sql), collect: true}
	for more := true; more; {
		var s Statement
		start := w.scanner
		more = w.statement(&s)
		if w.empty {
			continue
		}
		slices.SortFunc(s.Calls, func(a, b Call) int { return cmp.Compare(a.Start, b.Start) })
		if s.Effects.Any(Inserts) {
			s.Insert = readInsert(start, s.Calls)
		}
		if s.Effects.Any(Names) {
			s.Use = readReference(start)
		}
		t.Effects |= s.Effects
		t.Statements = append(t.Statements, s)
	}
	t.Params = w.params
	if w.scanner.Err() != nil {
		t.Statements = nil
	}
	return t
}

// walker goes through a text one statement at a time.
type walker struct {
	scanner sqlparse.Scanner
	collect bool // gather calls too, which allocates

	params int
	empty  bool       // the last statement had no token
	open   []openCall // calls whose closing parenthesis is still to come
}

// name is the dotted name that the last tokens spell.
type name struct {
	before    sqlparse.Token // the token ahead of it
	qualifier sqlparse.Token // the part before the last, if there are several
	start     int
	parts     int
}

// statement reads through the next semicolon, and reports whether there was one.
func (w *walker) statement(s *Statement) (more bool) {
	var (
		first, previous sqlparse.Token
		current         name
		depth           int
		blocks          int // BEGIN ATOMIC, and each CASE within it
		createsTable    bool
	)
	w.empty, w.open = true, w.open[:0]
	for count := 0; ; count++ {
		t := w.scanner.Next()
		switch t.Kind {
		case sqlparse.EOFToken:
			return false
		case sqlparse.ParamToken:
			if n, err := strconv.Atoi(t.Value()); err != nil {
				w.params = maxParams + 1
			} else {
				w.params = max(w.params, n)
			}
		case sqlparse.PunctToken:
			switch t.Text[0] {
			case ';':
				if depth <= 0 && blocks == 0 {
					return true
				}
			case '(':
				depth++
				if isName(previous) {
					w.enter(s, current, previous, depth)
				}
			case '[':
				depth++
			case ')', ']', ',':
				if len(w.open) > 0 {
					w.delimit(s, t, previous, depth)
				}
				if t.Text[0] != ',' {
					depth--
				}
			}
		case sqlparse.WordToken, sqlparse.QuotedToken:
			if !previous.Is(".") {
				current.before, current.start, current.parts = previous, t.Start, 0
			}
			current.parts++
			if current.parts == 1 {
				current.qualifier = t
			}
			if count > 0 {
				s.word(first, previous, t, count, &blocks)
			}
			createsTable = createsTable || count <= 3 && t.Is("table") && first.Is("create")
			if createsTable && depth == 0 && t.Is("as") {
				s.Life = Now
			}
		}
		if count == 0 {
			first, w.empty = t, false
			s.begin(t)
			if t.Is("set") {
				s.Effects |= sets(w.scanner)
			}
		}
		previous = t
	}
}

// begin notes what a statement's first token says.
func (s *Statement) begin(t sqlparse.Token) {
	effects, known := lookup(commands, t)
	known = known && t.Kind == sqlparse.WordToken
	switch {
	case t.Is("("):
		effects = Waits
	case !known:
		effects, s.Life = Waits|Sets|Defines, Stored
	case t.Is("prepare"), t.Is("declare"):
		s.Life = Later
	}
	s.Effects |= effects
}

// word notes what a later word says.
func (s *Statement) word(first, previous, t sqlparse.Token, count int, blocks *int) {
	switch {
	case s.Life == Stored:
		switch {
		case count == 1 && (t.Is("temp") || t.Is("temporary")):
			s.Effects = s.Effects&^Defines | Resolves
		case t.Is("atomic") && previous.Is("begin"), *blocks > 0 && t.Is("case"):
			*blocks++
		case *blocks > 0 && t.Is("end"):
			*blocks--
		case t.Is("sequence"):
			s.Effects |= Creates
		case t.Is("rename"):
			s.Effects |= Renames
		}
	case t.Is("into") && !previous.Is("insert") && !previous.Is("merge"):
		s.Effects |= Sets // SELECT INTO makes a table
	case t.Is("execute") && (first.Is("explain") || first.Is("create") && previous.Is("as")):
		s.Effects |= Names
	case count == 1 && first.Is("prepare") && t.Is("transaction"):
		s.Effects |= Ends
	case s.Effects.Any(Waits):
	case previous.Is("read") && (t.Is("only") || t.Is("write")), isMode(t):
		s.Effects |= Isolates
	case t.Is("constraints"):
		s.Effects |= Waits // it runs deferred triggers
	case count <= 2 && s.Effects.Any(Sets):
		effects, _ := lookup(resolvers, t)
		s.Effects |= effects
	}
}

// sets returns the effects of a SET, given what follows the word. A name with a
// dot is an application's own setting, which means nothing to the proxy.
func sets(rest sqlparse.Scanner) Effects {
	if t := rest.Next(); t.Is("local") || t.Is("session") {
		rest.Next()
	}
	if rest.Next().Is(".") {
		return 0
	}
	return Sets
}

func readReference(scanner sqlparse.Scanner) *Reference {
	first, t := scanner.Next(), scanner.Next()
	switch {
	case first.Is("discard"):
		return &Reference{DropsAll: t.Is("all")}
	case first.Is("prepare"):
		return &Reference{Name: t.Value()}
	case first.Is("deallocate"):
		if next := scanner.Next(); t.Is("prepare") && isName(next) {
			t = next
		}
		if t.Is("all") {
			return &Reference{DropsAll: true}
		}
		return &Reference{Name: t.Value()}
	}
	for !first.Is("execute") && t.Kind != sqlparse.EOFToken {
		first, t = t, scanner.Next()
	}
	return &Reference{Name: t.Value(), Executes: true}
}

func isName(t sqlparse.Token) bool {
	return t.Kind == sqlparse.WordToken || t.Kind == sqlparse.QuotedToken
}
