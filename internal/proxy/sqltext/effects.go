// Package sqltext reads a client's SQL just far enough for the proxy, and
// edits it.
//
// It works on tokens, so strings, comments and dollar quotes are never looked
// into. Its invariant is that an [Insert] is reported only where each row of a
// VALUES list is evaluated once per execution. Whatever it does not understand
// it reports as having every effect and no structure.
package sqltext

import (
	"strings"

	"github.com/seqwire/seqwire/sqlparse"
)

// Effects says what running a text may do. It errs toward too much.
type Effects uint16

const (
	// Evaluates runs expressions, so currval and lastval must be up to date.
	// Such a statement takes a snapshot.
	Evaluates Effects = 1 << iota
	// Calls names nextval, currval, lastval, setval or snowflake_id.
	Calls
	// Inserts begins with INSERT.
	Inserts
	// Fills may evaluate a column default.
	Fills
	// Opaque runs code that we cannot see.
	Opaque
	// Sets changes what names mean to this session, or what it may do.
	Sets
	// Defines changes the catalog for other sessions too.
	Defines
	// Ends ends a transaction or goes back to a savepoint.
	Ends
	// Copies may switch the connection to a COPY sub-protocol.
	Copies
	// Names refers to prepared statements, which SQL and Parse share.
	Names
	// Isolates must come before a transaction's first snapshot.
	Isolates
	// Creates is DDL that may give a name to a sequence.
	Creates

	// Unknown stands for a text that was not read.
	Unknown = Evaluates | Fills | Opaque | Sets | Defines | Ends | Copies
	// Draws are the effects that may take an ID upstream.
	Draws = Calls | Fills | Opaque
)

// Any reports whether e has one of the effects in set.
func (e Effects) Any(set Effects) bool { return e&set != 0 }

// Classify returns the effects of all the statements in sql. It allocates
// nothing, and keeps no reference to sql.
func Classify(sql string, o sqlparse.Options) Effects {
	w := walker{scanner: o.NewScanner(sql)}
	var all Effects
	for more := true; more; {
		var s Statement
		more = w.statement(&s)
		all |= s.Effects
	}
	return all
}

// commands gives the effects that follow from a statement's first word. A word
// that is not here is taken for DDL.
var commands = table(map[Effects]string{
	0:                             "begin start show savepoint release listen unlisten notify close checkpoint vacuum analyze analyse",
	Evaluates:                     "select values table with update delete explain declare",
	Evaluates | Inserts | Fills:   "insert",
	Evaluates | Fills:             "merge fetch move",
	Isolates:                      "lock",
	Evaluates | Fills | Copies:    "copy",
	Evaluates | Opaque | Names:    "execute",
	Evaluates | Opaque | defining: "do call",
	Names:                         "prepare deallocate",
	Sets:                          "set reset",
	Sets | Names:                  "discard",
	Ends:                          "commit end rollback abort",
})

const defining = Sets | Defines | Ends

// calm holds the words that may stand before a parenthesis without calling
// code that could change a setting: SQL's own, and common built-in functions.
var calm = func() map[string]Effects {
	words := `by conflict filter over set key cube rollup sets partition zone escape varying materialized
		explain copy stdin stdout insert update
		abs age array_agg array_length array_to_string avg bool_and bool_or btrim cardinality ceil char_length concat
		concat_ws count current_database current_setting date date_part date_trunc decode dense_rank encode floor format
		gen_random_uuid generate_series json_agg json_build_object jsonb_agg jsonb_build_object jsonb_set lag lead length
		lower lpad max md5 min now clock_timestamp pg_backend_pid pg_get_serial_sequence pg_sleep random rank repeat replace
		round row_number row_to_json split_part string_agg substr sum to_char to_json to_jsonb to_timestamp to_tsquery
		to_tsvector unnest upper version`
	for _, k := range sqlparse.Keywords() {
		if k.Category != sqlparse.Unreserved {
			words += " " + k.Word
		}
	}
	return table(map[Effects]string{
		0:     words,
		Calls: "nextval currval lastval setval snowflake_id",
		Sets:  "set_config",
	})
}()

func table(words map[Effects]string) map[string]Effects {
	t := map[string]Effects{}
	for effects, list := range words {
		for word := range strings.FieldsSeq(list) {
			t[word] = effects
		}
	}
	return t
}

// lookup finds a name in a table without allocating.
func lookup(table map[string]Effects, name sqlparse.Token) (Effects, bool) {
	var folded [32]byte
	if name.Kind != sqlparse.WordToken {
		e, ok := table[name.Value()]
		return e, ok
	}
	if len(name.Text) > len(folded) {
		return 0, false
	}
	n := copy(folded[:], name.Text)
	for i, c := range folded[:n] {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	e, ok := table[string(folded[:n])]
	return e, ok
}
