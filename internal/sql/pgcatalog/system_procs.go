package pgcatalog

import (
	"slices"
	"strings"
	"sync"

	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
	"github.com/seqwire/seqwire/sqlparse"
)

const (
	// firstFunctionOID starts a range that PostgreSQL leaves unused.
	firstFunctionOID    = 14000
	internalLanguageOID = 12
	publicSchemaOID     = 2200
)

// procIndex is pg_proc. It lists the functions that can be called, and the support
// functions that pg_type and pg_range name, which drivers join to learn how a
// type is sent. Those cannot be called, just as in PostgreSQL.
type procIndex struct {
	rows  []record
	byOID map[uint32]record
}

var (
	procsOnce  sync.Once
	procsState procIndex
)

func procs() *procIndex {
	procsOnce.Do(func() {
		rows := slices.Clone(system().byName[[2]string{"pg_catalog", "pg_proc"}].fixed())
		builtins := eval.Builtins()
		slices.SortStableFunc(builtins, func(a, b *eval.Function) int { return strings.Compare(a.Name, b.Name) })
		for i, f := range slices.Concat(ownFunctions(), systemFunctions(), builtins) {
			rows = append(rows, procRecord(f, firstFunctionOID+i))
		}
		procsState = procIndex{rows, make(map[uint32]record, len(rows))}
		for _, row := range rows {
			procsState.byOID[row["oid"].OID()] = row
		}
	})
	return &procsState
}

func procRecord(f *eval.Function, oid int) record {
	schema, volatility, kind := uint32(catalogSchemaOID), "s", "f"
	switch f.Schema {
	case "public":
		schema = publicSchemaOID
	case "seqwire":
		schema = seqwireSchemaOID
	}
	if f.Volatile {
		volatility = "v"
	}
	if f.Scalar == nil && f.Rows == nil {
		kind = "a"
	}
	return record{
		"oid": datum.NewInt(oid), "proname": datum.NewText(f.Name), "pronamespace": datum.NewInt(schema),
		"proowner": datum.NewInt(roleOID(bootstrapRole)), "prolang": datum.NewInt(internalLanguageOID),
		"procost": datum.NewFloat(1), "prokind": datum.NewText(kind), "proisstrict": datum.NewBool(!f.CalledOnNull),
		"proretset": datum.NewBool(f.Rows != nil && f.Scalar == nil), "provolatile": datum.NewText(volatility), "proparallel": datum.NewText("u"),
		"pronargs": datum.NewInt(len(f.Args)), "prorettype": typeOID(f.Result), "proargtypes": arrayOf(f.Args, typeOID),
		"prosrc": datum.NewText(f.Name),
	}
}

func pgProc(*eval.Call) ([]record, error) { return procs().rows, nil }

// procName is the output of regproc; "" for an OID that is no function's.
func procName(oid uint32) string {
	row := procs().byOID[oid]
	if row == nil {
		return ""
	}
	name := sqlparse.QuoteIdent(row["proname"].Text())
	if row["pronamespace"].OID() == seqwireSchemaOID {
		return "seqwire." + name
	}
	return name
}

// procOIDs returns the functions that a name may mean.
func (c *conn) procOIDs(name sqlparse.Name) (oids []uint32) {
	schema := c.namespaces()[name.Schema]
	for _, row := range procs().rows {
		if row["proname"].Text() == name.Name && (name.Schema == "" && c.procVisible(row) || row["pronamespace"].OID() == schema) {
			oids = append(oids, row["oid"].OID())
		}
	}
	return oids
}

// procVisible is true of the functions in public whatever the search path is,
// since that is how they resolve.
func (c *conn) procVisible(row record) bool {
	return row["pronamespace"].OID() != seqwireSchemaOID || slices.Contains(c.Scope().Path(false), "seqwire")
}

func procFunctions() []*eval.Function {
	ofProc := func(name string, result datum.Type, f func(*conn, record) datum.Value) *eval.Function {
		return describer(name, result, func(call *eval.Call, args []datum.Value) (datum.Value, error) {
			if row := procs().byOID[args[0].OID()]; row != nil {
				return f(connOf(call), row), nil
			}
			return datum.Null, nil
		}, datum.OID)
	}
	arguments := func(_ *conn, row record) datum.Value {
		return datum.NewText(typeNames(row["proargtypes"].Elems(), ", "))
	}
	return []*eval.Function{
		ofProc("pg_function_is_visible", datum.Bool, func(c *conn, row record) datum.Value { return datum.NewBool(c.procVisible(row)) }),
		ofProc("pg_get_function_arguments", datum.Text, arguments),
		ofProc("pg_get_function_identity_arguments", datum.Text, arguments),
		ofProc("pg_get_function_result", datum.Text, func(_ *conn, row record) datum.Value {
			result := datum.Type(row["prorettype"].OID()).String()
			if row["proretset"].Bool() {
				result = "SETOF " + result
			}
			return datum.NewText(result)
		}),
	}
}
