package sqlparse

// Statement is a pointer to [Select] or to one of the types that embed [Span].
type Statement interface {
	Node
	// Text returns the statement's part of the text that was parsed.
	Text(sql string) string
	span() *Span
}

// Span is where a statement lies: from its first token to the end of its last.
type Span struct{ Start, End int }

// Pos implements [Node].
func (s *Span) Pos() int { return s.Start }

// Text implements [Statement].
func (s *Span) Text(sql string) string { return sql[s.Start:s.End] }

func (s *Span) span() *Span { return s }

// Unsupported is a statement that PostgreSQL may well take but that has no
// tree here. Only its tokens and the balance of its brackets were checked.
type Unsupported struct {
	Span
	Command string // "INSERT", "CREATE TABLE"; "SELECT" for a query
	Feature string // if only a part is at fault, its name: "FOR UPDATE"
	Offset  int    // of the feature, or else of the statement
}

// Persistence is TEMP, UNLOGGED or neither.
type Persistence uint8

// The kinds of persistence.
const (
	Permanent Persistence = iota
	Temporary
	Unlogged
)

// SequenceOption is one option of CREATE or ALTER SEQUENCE. A list of them
// ends at the first that is given twice, which is an error only if the
// statement gets as far as reading its options.
//
//	Name       Set                    not Set
//	as         Type                   -
//	increment  Number                 -
//	start      Number                 -
//	cache      Number                 -
//	minvalue   Number                 NO MINVALUE
//	maxvalue   Number                 NO MAXVALUE
//	restart    Number                 a bare RESTART
//	cycle      CYCLE                  NO CYCLE
//	owned_by   Owner                  OWNED BY NONE
type SequenceOption struct {
	At
	Name   string
	Set    bool
	Number string // as written, with its sign: perhaps too large, or a fraction
	Type   TypeName
	Owner  []string // [[catalog.]schema.]table.column
}

// KindParameter is one key = value of USING kind WITH (...).
type KindParameter struct {
	At
	Key, Value string
}

// CreateSequence is CREATE SEQUENCE, with seqwire's USING kind [WITH (...)].
type CreateSequence struct {
	Span
	Name        Name
	Persistence Persistence
	IfNotExists bool
	Options     []SequenceOption
	Kind        string // empty without USING
	KindPos     int
	Parameters  []KindParameter
}

// AlterAction says what an [AlterSequence] or [AlterSchema] does.
type AlterAction uint8

// The actions, with the field that holds the argument of each.
const (
	AlterOptions     AlterAction = iota // Options
	AlterRename                         // NewName
	AlterSetSchema                      // NewName
	AlterOwner                          // Owner
	AlterSetLogged                      // none
	AlterSetUnlogged                    // none
)

// AlterSequence is ALTER SEQUENCE, or one of the forms of ALTER TABLE that
// PostgreSQL allows on a sequence.
type AlterSequence struct {
	Span
	Name     Name
	Table    bool // written as ALTER TABLE
	IfExists bool
	Action   AlterAction
	Options  []SequenceOption
	NewName  string
	Owner    Role
}

// DropSequence is DROP SEQUENCE.
type DropSequence struct {
	Span
	Names             []Name
	IfExists, Cascade bool
}

// Role is a role by name, or else by Keyword: "public", "current_user",
// "current_role" or "session_user". The zero Role means none was written.
type Role struct {
	Name, Keyword string
}

// CreateSchema is CREATE SCHEMA. Name is empty if only the owner is given.
type CreateSchema struct {
	Span
	Name        string
	IfNotExists bool
	Owner       Role
}

// AlterSchema is ALTER SCHEMA, with [AlterRename] or [AlterOwner].
type AlterSchema struct {
	Span
	Name    string
	Action  AlterAction
	NewName string
	Owner   Role
}

// DropSchema is DROP SCHEMA.
type DropSchema struct {
	Span
	Names             []string
	IfExists, Cascade bool
}

// Comment is COMMENT ON SEQUENCE, or COMMENT ON SCHEMA Name.Name.
type Comment struct {
	Span
	Schema  bool
	Name    Name
	Comment string // empty for NULL, which PostgreSQL treats alike
}

// Grant is GRANT or REVOKE of privileges, or ALTER DEFAULT PRIVILEGES.
type Grant struct {
	Span
	Revoke     bool
	Default    bool     // ALTER DEFAULT PRIVILEGES; Names are its IN SCHEMA
	Privileges []string // in lower case; nil for ALL
	// Object is "sequence", "table" (also when no kind is written), "schema",
	// "database", "function", "type" and so on. Names of functions are dropped.
	Object      string
	AllInSchema bool // ALL SEQUENCES IN SCHEMA Names
	Names       []Name
	Roles       []Role

	GrantOption bool // WITH GRANT OPTION, or REVOKE GRANT OPTION FOR
	Cascade     bool
	ForRoles    []Role // the FOR ROLE of ALTER DEFAULT PRIVILEGES
}

// TransactionKind says what a [Transaction] does.
type TransactionKind uint8

// The kinds of transaction statement. END is Commit, and ABORT is Rollback.
const (
	Begin TransactionKind = iota
	StartTransaction
	Commit
	Rollback
	Savepoint
	Release
	RollbackTo
)

// TransactionMode is a mode in the form of a setting: Name is "isolation",
// with a Value such as "read committed"; or "read_only" or "deferrable", with
// "on" or "off". The setting is transaction_Name or default_transaction_Name.
type TransactionMode struct {
	Name, Value string
}

// Transaction is a transaction control statement.
type Transaction struct {
	Span
	Kind      TransactionKind
	Modes     []TransactionMode
	Chain     bool
	Savepoint string
}

// SetTransaction is SET TRANSACTION; or, with Session, SET SESSION
// CHARACTERISTICS AS TRANSACTION.
type SetTransaction struct {
	Span
	Session, Local bool
	Modes          []TransactionMode
}

// Set gives a setting a value. TIME ZONE, NAMES, SCHEMA, ROLE, SESSION
// AUTHORIZATION and XML OPTION arrive as timezone, client_encoding,
// search_path, role, session_authorization and xmloption.
type Set struct {
	Span
	Name  string
	Local bool
	// Values are strings and numbers; a word arrives as a string. An interval
	// for a time zone arrives as the string INTERVAL '...'. There are none
	// for DEFAULT, or with FromCurrent.
	Values      []Literal
	FromCurrent bool
}

// SetConstraints is SET CONSTRAINTS. Names is nil for ALL.
type SetConstraints struct {
	Span
	Names    []Name
	Deferred bool
}

// Show is SHOW Name, or SHOW ALL if Name is "all". TIME ZONE, TRANSACTION
// ISOLATION LEVEL and SESSION AUTHORIZATION arrive as their settings' names.
type Show struct {
	Span
	Name string
}

// Reset is RESET Name, with names as for [Show], or RESET ALL.
type Reset struct {
	Span
	Name string
	All  bool
}

// Discard is DISCARD "all", "plans", "sequences" or "temp".
type Discard struct {
	Span
	What string
}

// Prepare is PREPARE. Statement is a [*Select] or an [*Unsupported].
type Prepare struct {
	Span
	Name      string
	Types     []TypeName
	Statement Statement
}

// Execute is EXECUTE.
type Execute struct {
	Span
	Name string
	Args []Expr
}

// Deallocate is DEALLOCATE. Name is empty for ALL.
type Deallocate struct {
	Span
	Name string
}

// Close is CLOSE. Name is empty for ALL.
type Close struct {
	Span
	Name string
}

// Unlisten is UNLISTEN. Channel is empty for *.
type Unlisten struct {
	Span
	Channel string
}
