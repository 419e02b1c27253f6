package sqltext

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/seqwire/seqwire/internal/sql/idquery"
	"github.com/seqwire/seqwire/sqlparse"
)

// RegclassOID is the type that PostgreSQL infers for the $1 of nextval($1).
const RegclassOID = 2205

// maxBatchBytes keeps the full parser off texts too long to be a Batch.
const maxBatchBytes = 4 << 10

// Batch is a query that does nothing but take IDs.
type Batch struct {
	*idquery.Shape
	ParamTypes []uint32 // as PostgreSQL would settle them
}

var (
	nameTypes   = []uint32{RegclassOID, pgtype.TextOID, pgtype.VarcharOID}
	numberTypes = []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID}
	castTypes   = map[string]uint32{
		"regclass": RegclassOID, "text": pgtype.TextOID, "varchar": pgtype.VarcharOID,
		"int4": pgtype.Int4OID, "int8": pgtype.Int8OID,
	}
)

// Batch returns what the text draws, or nil if it does anything else or
// PostgreSQL might find fault with it. Its calls match the statement's.
func (t *Text) Batch(o sqlparse.Options, declared []uint32) *Batch {
	if t.Effects != Evaluates|Calls || len(t.Statements) != 1 || len(t.SQL) > maxBatchBytes || t.Params > MaxParams {
		return nil
	}
	noticed := false
	o.Notice = func(*sqlparse.Error) { noticed = true }
	parsed, err := o.Parse(t.SQL)
	if err != nil || noticed || len(parsed) != 1 {
		return nil
	}
	query, ok := parsed[0].(*sqlparse.Select)
	if !ok {
		return nil
	}
	b := &Batch{Shape: idquery.Recognize(query), ParamTypes: make([]uint32, max(t.Params, len(declared)))}
	if b.Shape == nil || len(b.Calls) != len(t.Statements[0].Calls) {
		return nil
	}
	copy(b.ParamTypes, declared)
	if !b.settle(query) || slices.Contains(b.ParamTypes, 0) {
		return nil
	}
	return b
}

// settle gives each parameter its type, and reports whether all are usable.
func (b *Batch) settle(query *sqlparse.Select) bool {
	used := 0
	settle := func(e sqlparse.Expr, inferred uint32, allowed []uint32) bool {
		for cast, ok := e.(*sqlparse.Cast); ok; cast, ok = e.(*sqlparse.Cast) {
			e, inferred = cast.Arg, castTypes[cast.Type.Name.Name]
		}
		switch e := e.(type) {
		case *sqlparse.Param:
			if used++; b.ParamTypes[e.Number-1] == 0 {
				b.ParamTypes[e.Number-1] = inferred
			}
			return slices.Contains(allowed, b.ParamTypes[e.Number-1])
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
		if call, ok := e.(*sqlparse.Call); !ok || len(call.Args) == 1 && !settle(call.Args[0], RegclassOID, nameTypes) {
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
	return used == len(b.ParamTypes)
}
