package rewrite

import (
	"strings"

	"github.com/seqwire/seqwire/sqlparse"
)

// maxCreateBytes is the longest CREATE SEQUENCE … USING that is rewritten.
const maxCreateBytes = 4 << 10

// creation is a statement or a call that makes a sequence.
type creation struct {
	name   string // without its schema
	served bool

	// The rest is set for CREATE SEQUENCE … USING.
	statement         int
	start, end        int
	qualified         string // the name as it was written
	optionsStart      int
	skipsIfNameExists bool
}

// createSequence reads what follows CREATE SEQUENCE.
func (w *walker) createSequence(create sqlparse.Token, rest sqlparse.Scanner) {
	c := creation{statement: w.statements, start: create.Start}
	if ahead := rest; ahead.Next().Is("if") && ahead.Next().Is("not") && ahead.Next().Is("exists") {
		c.skipsIfNameExists, rest = true, ahead
	}
	name, t := rest.Next(), rest.Next()
	c.qualified = name.Text
	if t.Is(".") {
		name, t = rest.Next(), rest.Next()
		c.qualified += "." + name.Text
	}
	if !isName(name) {
		return
	}
	c.name, c.optionsStart = name.Value(), t.Start
	for ; t.Kind != sqlparse.EOFToken && !t.Is(";"); t = rest.Next() {
		c.served, c.end = c.served || t.Is("using"), t.End()
	}
	c.served = c.served && c.end-c.start <= maxCreateBytes
	if c.served {
		// Quoting twice may make four bytes of one, and the block is held twice.
		w.effects, w.rewriteBytes = w.effects|Calls, w.rewriteBytes+8*(c.end-c.start+callBytes)
	}
	if w.onCreate != nil {
		w.onCreate(c)
	}
}

// block returns the statement that upstream runs for a CREATE SEQUENCE … USING in sql.
func (c creation) block(sql string) string {
	var body strings.Builder
	body.WriteString("BEGIN PERFORM seqwire.create_sequence(" + sqlparse.QuoteLiteral(c.qualified) + ", " + sqlparse.QuoteLiteral(sql[c.optionsStart:c.end]) + ");")
	if c.skipsIfNameExists {
		body.WriteString(" EXCEPTION WHEN duplicate_table THEN RAISE NOTICE duplicate_table USING MESSAGE = SQLERRM || ', skipping';")
	}
	return "DO " + sqlparse.QuoteLiteral(body.String()+" END")
}
