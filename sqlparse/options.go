package sqlparse

// Limits on what a text can make of the parser.
const (
	// maxDepth bounds the levels of a statement. Each level of nesting counts, and
	// so does each link in a chain of operators, casts, joins or set
	// operations. A chain of AND or of OR is one level. More is error 54001.
	maxDepth = 1000

	// MaxNameBytes is the length to which a name is truncated.
	MaxNameBytes = 63
)

// Options are the settings that change how text is read. The zero value has
// PostgreSQL's defaults.
type Options struct {
	// BackslashEscapes is standard_conforming_strings = off: a backslash in
	// a plain string literal starts an escape.
	BackslashEscapes bool

	// Notice, if set, hears from Parse of each name it truncates (42622).
	Notice func(*Error)
}
