package rewrite

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/sql/idquery"
	"github.com/seqwire/seqwire/sqlparse"
)

// regclassOID is the type that PostgreSQL infers for the $1 of nextval($1).
const regclassOID = 2205

// These keep the full parser off texts too long to be an IDQuery.
const (
	maxIDQueryBytes  = 4 << 10
	maxIDQueryParams = 256
)

// IDQuery is a query that does nothing but take IDs.
type IDQuery struct {
	*idquery.Shape
	ParamTypes []uint32 // as PostgreSQL would settle them
}

var (
	nameTypes   = []uint32{regclassOID, pgtype.TextOID, pgtype.VarcharOID}
	numberTypes = []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID}
	castTypes   = map[string]uint32{
		"regclass": regclassOID, "text": pgtype.TextOID, "varchar": pgtype.VarcharOID,
		"int4": pgtype.Int4OID, "int8": pgtype.Int8OID,
	}
)

// IDQuery returns what the text draws, or nil if it does anything else or
// PostgreSQL might find fault with it.
func (t *Text) IDQuery(declared []uint32) *IDQuery {
	if t.Effects != Calls || len(t.SQL) > maxIDQueryBytes || max(t.params, len(declared)) > maxIDQueryParams {
		return nil
	}
	o, noticed := t.options, false
	o.Notice = func(*sqlparse.Error) { noticed = true }
	parsed, err := o.Parse(t.SQL)
	if err != nil || noticed || len(parsed) != 1 {
		return nil
	}
	query, ok := parsed[0].(*sqlparse.Select)
	if !ok {
		return nil
	}
	q := &IDQuery{Shape: idquery.Recognize(query), ParamTypes: make([]uint32, max(t.params, len(declared)))}
	if q.Shape == nil {
		return nil
	}
	copy(q.ParamTypes, declared)
	if !q.settle(query) || slices.Contains(q.ParamTypes, 0) {
		return nil
	}
	return q
}

// OnlySnowflakes reports whether every column is a snowflake.
func (q *IDQuery) OnlySnowflakes() bool {
	return !slices.ContainsFunc(q.Calls, func(c idquery.Call) bool { return !c.Snowflake })
}

// LiteralNames returns the sequences that the query names without a parameter.
func (q *IDQuery) LiteralNames() (names []Relation) {
	for _, c := range q.Calls {
		if name, ok := ParseName(c.Sequence.Text); ok {
			names = append(names, name)
		}
	}
	return names
}

// StandIn returns a query with the same columns, which runs value for each.
func (q *IDQuery) StandIn(value string) string {
	columns := make([]string, len(q.Calls))
	for i, c := range q.Calls {
		columns[i] = value + "::pg_catalog.int8 AS " + sqlparse.QuoteIdent(c.Column)
	}
	return "SELECT " + strings.Join(columns, ", ")
}

// settle gives each parameter its type, and reports whether all are usable.
func (q *IDQuery) settle(query *sqlparse.Select) bool {
	used := 0
	settle := func(e sqlparse.Expr, inferred uint32, allowed []uint32) bool {
		for cast, ok := e.(*sqlparse.Cast); ok; cast, ok = e.(*sqlparse.Cast) {
			e, inferred = cast.Arg, castTypes[cast.Type.Name.Name]
		}
		switch e := e.(type) {
		case *sqlparse.Param:
			used++
			if q.ParamTypes[e.Number-1] == 0 {
				q.ParamTypes[e.Number-1] = inferred
			}
			return slices.Contains(allowed, q.ParamTypes[e.Number-1])
		case *sqlparse.Literal:
			return e.Kind == sqlparse.IntegerLiteral || inferred != 0
		}
		return false
	}
	for _, target := range query.Targets {
		e := target.Expr
		for cast, ok := e.(*sqlparse.Cast); ok; cast, ok = e.(*sqlparse.Cast) {
			e = cast.Arg
		}
		if call, ok := e.(*sqlparse.Call); !ok || len(call.Args) == 1 && !settle(call.Args[0], regclassOID, nameTypes) {
			return false
		}
	}
	for _, item := range query.From {
		series, ok := item.(*sqlparse.TableFunction)
		if !ok {
			return false
		}
		call, ok := series.Func.(*sqlparse.Call)
		if !ok {
			return false
		}
		bounds := call.Args
		for i, bound := range bounds {
			// A bound with no type of its own takes that of a plain integer.
			var inferred uint32
			if other, ok := bounds[1-i].(*sqlparse.Literal); ok && other.Kind == sqlparse.IntegerLiteral {
				inferred = pgtype.Int4OID
			}
			if !settle(bound, inferred, numberTypes) {
				return false
			}
		}
	}
	return used == len(q.ParamTypes)
}

var binarySizes = map[uint32]int{pgtype.Int2OID: 2, pgtype.Int4OID: 4, pgtype.Int8OID: 8}

// Operands returns each column's sequence, which is empty for a snowflake, and the
// number of rows. It declines parameters that PostgreSQL might read otherwise.
func (q *IDQuery) Operands(params [][]byte, formatOf func(int) int, portable func(string) bool) (names []Relation, rows int64, ok bool) {
	if len(params) != len(q.ParamTypes) {
		return nil, 0, false
	}
	ok = true
	number := func(o idquery.Operand) int64 {
		n, valid := idquery.Number(o.Text)
		if i := o.Param - 1; i >= 0 && formatOf(i) == wire.Binary {
			n, valid = idquery.BinaryNumber(params[i])
			valid = valid && len(params[i]) == binarySizes[q.ParamTypes[i]]
		} else if i >= 0 {
			n, valid = idquery.Number(params[i])
			valid = valid && (q.ParamTypes[i] != pgtype.Int2OID || n == int64(int16(n)))
		}
		ok = ok && valid
		return n
	}
	names = make([]Relation, len(q.Calls))
	for column, c := range q.Calls {
		text := c.Sequence.Text
		if i := c.Sequence.Param - 1; i >= 0 {
			text = string(params[i])
			ok = ok && portable(text) && (formatOf(i) == wire.Text || q.ParamTypes[i] != regclassOID)
		}
		if !c.Snowflake && ok {
			names[column], ok = ParseName(text)
		}
	}
	rows = max(0, number(q.Last)-number(q.First)+1)
	return names, rows, ok
}
