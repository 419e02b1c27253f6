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

// maxIDQueryBytes keeps the full parser off texts too long to be an IDQuery.
const maxIDQueryBytes = 4 << 10

// IDQuery is a query that does nothing but take IDs.
type IDQuery struct {
	*idquery.Shape
	declared []uint32 // the types that Parse gave, where 0 leaves one to PostgreSQL
	params   int
}

// IDQuery returns what the text draws, or nil if it does anything else.
func (t *Text) IDQuery(declared []uint32) *IDQuery {
	if t.Effects != Calls || len(t.SQL)+len(declared) > maxIDQueryBytes {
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
	shape := idquery.Recognize(query)
	if shape == nil {
		return nil
	}
	return &IDQuery{shape, declared, max(t.params, len(declared))}
}

// Empty returns a query with the same columns, and no rows.
func (q *IDQuery) Empty() string {
	columns := make([]string, len(q.Calls))
	for i, c := range q.Calls {
		columns[i] = "0::pg_catalog.int8 AS " + sqlparse.QuoteIdent(c.Column)
	}
	return "SELECT " + strings.Join(columns, ", ") + " WHERE false"
}

// declares reports whether the parameter at an index was given one of the types.
func (q *IDQuery) declares(i int, types ...uint32) bool {
	var declared uint32
	if i < len(q.declared) {
		declared = q.declared[i]
	}
	return slices.Contains(types, declared)
}

// Operands returns each column's sequence, which is empty for a snowflake, and the
// number of rows. It declines parameters that PostgreSQL might read otherwise.
func (q *IDQuery) Operands(params [][]byte, formatOf func(int) int, portable func(string) bool) (names []Relation, rows int64, ok bool) {
	if len(params) != q.params {
		return nil, 0, false
	}
	ok = true
	number := func(o idquery.Operand) int64 {
		n, valid := idquery.Number(o.Text)
		if i := o.Param - 1; i >= 0 {
			n, valid = idquery.Number(params[i])
			if formatOf(i) == wire.Binary {
				n, valid = idquery.BinaryNumber(params[i])
			}
			valid = valid && q.declares(i, 0, pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID)
		}
		ok = ok && valid
		return n
	}
	names = make([]Relation, len(q.Calls))
	for column, c := range q.Calls {
		text := c.Sequence.Text
		if i := c.Sequence.Param - 1; i >= 0 {
			text = string(params[i])
			mayBeOID := formatOf(i) == wire.Binary && len(text) == 4
			ok = ok && portable(text) && (q.declares(i, pgtype.TextOID, pgtype.VarcharOID) || q.declares(i, 0, regclassOID) && !mayBeOID)
		}
		if !c.Snowflake && ok {
			names[column], ok = ParseName(text)
		}
	}
	rows = max(0, number(q.Last)-number(q.First)+1)
	return names, rows, ok
}
