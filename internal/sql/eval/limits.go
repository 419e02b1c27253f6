package eval

// The limits of one query. Beyond them it fails with class 54.
const (
	// maxSteps bounds the work done without returning rows, at a few seconds
	// of one core. A step is a row read, a function called, or bytesPerStep
	// bytes given to a function or made by one.
	maxSteps     = 50_000_000
	bytesPerStep = 8
	// stepsPerRow is the work that each row returned pays for, besides that of
	// the select list, so that a query that streams has no limit on its rows.
	stepsPerRow = 1000
	// stepsPerPoll is how often the context is checked.
	stepsPerPoll = 1024

	// maxMemoryBytes bounds the rows kept for sorts, joins and aggregates.
	// It is enough to sort every column of pg_class for 100,000 sequences.
	maxMemoryBytes = 256 << 20
	// maxTextBytes bounds one string that a function builds.
	maxTextBytes = 32 << 20
	// maxPatternBytes bounds a LIKE pattern or a regular expression, whose
	// compiled form is far larger. A run keeps up to maxPatterns of those.
	maxPatternBytes = 8 << 10
	maxPatterns     = 16

	// maxNodes bounds the size of a plan, and so the time to make it. A short
	// statement gets only baseNodes and nodesPerByte of its text, since plans
	// are cached and nested BETWEENs double in size at each level.
	maxNodes     = 200_000
	baseNodes    = 10_000
	nodesPerByte = 4
	// maxRelations is the number of FROM items in a statement: one bit each.
	maxRelations = 256

	// These three are PostgreSQL's.
	maxColumns   = 1664
	maxArguments = 100
	maxParams    = 65535
)
