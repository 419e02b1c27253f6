// Package rewrite holds the proxy's decisions about a client's SQL, as pure
// functions: what a text may do, which of its calls to reroute, and how many IDs
// its INSERT would take.
//
// It works on tokens, so strings, comments and dollar quotes are never looked
// into. Its invariant is that a rerouted text differs from the client's only in
// the schema of a sequence function and a cast of that function's argument.
package rewrite

import (
	"strings"

	"github.com/seqwire/seqwire/sqlparse"
)

// Effects says what running a text may do, as far as the text shows.
type Effects uint16

const (
	// Waits may wait for a lock.
	Waits Effects = 1 << iota
	// Calls names nextval, currval, setval or snowflake_id.
	Calls
	// Inserts begins with INSERT.
	Inserts
	// Sets changes one of PostgreSQL's own settings, or what a name means.
	Sets
	// Resolves changes the search_path, the role or the temporary objects.
	Resolves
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
	// Locks is LOCK, which must do so too unless each statement has its own.
	Locks
	// Begins starts a transaction block.
	Begins
	// Creates is DDL that may give a name to a sequence.
	Creates
	// Renames is DDL that may give another name to an adopted one.
	Renames

	// Unknown stands for a text that was not read.
	Unknown = Waits | Sets | Ends | Copies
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
	0: "show savepoint release listen unlisten close set",
	Waits: `select values table with update delete merge explain declare fetch move notify
		checkpoint vacuum analyze analyse truncate refresh reindex cluster`,
	Waits | Inserts:         "insert",
	Waits | Locks:           "lock",
	Begins:                  "begin start",
	Waits | Copies:          "copy",
	Waits | Names:           "execute prepare",
	Waits | Sets | Ends:     "do call",
	Waits | Ends:            "commit end",
	Ends:                    "rollback abort",
	Names:                   "deallocate",
	Sets:                    "reset",
	Sets | Resolves | Names: "discard",
})

// resolvers are the words of a SET or RESET that has the effect Resolves.
var resolvers = table(map[Effects]string{Resolves: "search_path schema role authorization session_authorization all"})

// modes are the words of a BEGIN, SET or RESET that has the effect Isolates.
var modes = table(map[Effects]string{Isolates: "isolation deferrable snapshot transaction_isolation transaction_read_only transaction_deferrable"})

func isMode(word sqlparse.Token) bool {
	_, ok := lookup(modes, word)
	return ok
}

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
func lookup[T any](table map[string]T, name sqlparse.Token) (found T, ok bool) {
	var folded [32]byte
	if name.Kind != sqlparse.WordToken {
		found, ok = table[name.Value()]
		return found, ok
	}
	if len(name.Text) > len(folded) {
		return found, false
	}
	n := copy(folded[:], name.Text)
	for i, c := range folded[:n] {
		if 'A' <= c && c <= 'Z' {
			folded[i] = c + 'a' - 'A'
		}
	}
	found, ok = table[string(folded[:n])]
	return found, ok
}
