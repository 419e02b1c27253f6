package pgcatalog

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
	"github.com/seqwire/seqwire/sqlparse"
)

// This file reads and prints the reg* types whose objects never change:
// signatures of functions, operators, collations and text search objects.

func typeByName(text string) (datum.Type, error) {
	name, err := sqlparse.ParseType(text)
	if err != nil {
		return 0, withoutPosition(err)
	}
	t, err := eval.LookupType(name)
	return t, withoutPosition(err)
}

// typeNames lists type OIDs by name. Zero is the missing side of an operator.
func typeNames(oids []datum.Value, separator string) string {
	names := make([]string, len(oids))
	for i, oid := range oids {
		names[i] = "NONE"
		if oid.OID() != 0 {
			names[i] = datum.Type(oid.OID()).String()
		}
	}
	return strings.Join(names, separator)
}

// parseSignature splits "name(type, type)". NONE gives the type 0.
func parseSignature(text string) (name string, types []datum.Value, err error) {
	malformed := func(message string) error { return sqlerr.New(codes.InvalidTextRepresentation, "%s", message) }
	name, list, ok := cutOutsideNesting(text, '(')
	if !ok {
		return "", nil, malformed("expected a left parenthesis")
	}
	list, ok = strings.CutSuffix(strings.TrimSpace(list), ")")
	if !ok {
		return "", nil, malformed("expected a right parenthesis")
	}
	for more := strings.TrimSpace(list) != ""; more; {
		var written string
		written, list, more = cutOutsideNesting(list, ',')
		written = strings.TrimSpace(written)
		var t datum.Type
		if written == "" {
			return "", nil, malformed("expected a type name")
		} else if !strings.EqualFold(written, "none") {
			t, err = typeByName(written)
		}
		if err != nil {
			return "", nil, err
		}
		types = append(types, typeOID(t))
	}
	return name, types, nil
}

// cutOutsideNesting is strings.Cut, but skips what is in double quotes or parentheses.
func cutOutsideNesting(s string, separator byte) (before, after string, found bool) {
	quoted, depth := false, 0
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == separator && depth == 0:
			return s[:i], s[i+1:], true
		case c == '(':
			depth++
		case c == ')':
			depth--
		}
	}
	return s, "", false
}

func sameOIDs(a, b []datum.Value) bool {
	return slices.EqualFunc(a, b, func(x, y datum.Value) bool { return x.OID() == y.OID() })
}

func (c *conn) procBySignature(text string) (uint32, error) {
	written, types, err := parseSignature(text)
	if err != nil {
		return 0, err
	}
	name, err := sqlparse.ParseName(written)
	if err != nil {
		return 0, withoutPosition(err)
	}
	for _, oid := range c.procOIDs(name) {
		if sameOIDs(procs().byOID[oid]["proargtypes"].Elems(), types) {
			return oid, nil
		}
	}
	return 0, sqlerr.New(codes.UndefinedFunction, `function "%s" does not exist`, text)
}

func procSignature(oid uint32) string {
	row := procs().byOID[oid]
	if row == nil {
		return ""
	}
	return procName(oid) + "(" + typeNames(row["proargtypes"].Elems(), ",") + ")"
}

// fixedNamed returns the rows of a fixed table that have a name. All are in pg_catalog.
func fixedNamed(table, column string, name sqlparse.Name) (rows []record) {
	if name.Schema != "" && name.Schema != "pg_catalog" {
		return nil
	}
	for _, row := range system().byName[[2]string{"pg_catalog", table}].fixed() {
		if row[column].Text() == name.Name {
			rows = append(rows, row)
		}
	}
	return rows
}

func operatorsNamed(text string) ([]record, error) {
	name, err := sqlparse.ParseName(text)
	return fixedNamed("pg_operator", "oprname", name), withoutPosition(err)
}

func operands(operator record) []datum.Value {
	return []datum.Value{operator["oprleft"], operator["oprright"]}
}

func missingOperator(text string) error {
	return sqlerr.New(codes.UndefinedFunction, "operator does not exist: %s", text)
}

func operatorByName(text string) (uint32, error) {
	switch rows, err := operatorsNamed(text); {
	case err != nil:
		return 0, err
	case len(rows) == 0:
		return 0, missingOperator(text)
	case len(rows) > 1:
		return 0, sqlerr.New(codes.AmbiguousFunction, "more than one operator named %s", text)
	default:
		return rows[0]["oid"].OID(), nil
	}
}

func operatorBySignature(text string) (uint32, error) {
	name, types, err := parseSignature(text)
	switch {
	case err != nil:
		return 0, err
	case len(types) == 1:
		return 0, sqlerr.New(codes.UndefinedParameter, "missing argument").WithHint("Use NONE to denote the missing argument of a unary operator.")
	case len(types) != 2:
		return 0, sqlerr.New(codes.TooManyArguments, "too many arguments").WithHint("Provide two argument types for operator.")
	}
	rows, err := operatorsNamed(name)
	if err != nil {
		return 0, err
	}
	for _, row := range rows {
		if sameOIDs(operands(row), types) {
			return row["oid"].OID(), nil
		}
	}
	return 0, missingOperator(text)
}

// operatorName adds the schema to a name that several operators have, as PostgreSQL does.
func operatorName(oid uint32) string {
	name := fixedRecord("pg_operator", oid)["oprname"].Text()
	if len(fixedNamed("pg_operator", "oprname", sqlparse.Name{Name: name})) > 1 {
		return "pg_catalog." + name
	}
	return name
}

func operatorSignature(oid uint32) string {
	row := fixedRecord("pg_operator", oid)
	if row == nil {
		return ""
	}
	return row["oprname"].Text() + "(" + typeNames(operands(row), ",") + ")"
}

// namedObject is a sort of object that a name alone identifies.
type namedObject struct {
	table, column string
	missing       string // the error's format
}

var namedObjects = map[datum.Type]namedObject{
	datum.RegCollation:  {"pg_collation", "collname", `collation "%s" for encoding "UTF8" does not exist`},
	datum.RegConfig:     {"pg_ts_config", "cfgname", `text search configuration "%s" does not exist`},
	datum.RegDictionary: {"pg_ts_dict", "dictname", `text search dictionary "%s" does not exist`},
}

func (o namedObject) find(name sqlparse.Name) (uint32, error) {
	if rows := fixedNamed(o.table, o.column, name); rows != nil {
		return rows[0]["oid"].OID(), nil
	}
	return 0, sqlerr.New(codes.UndefinedObject, o.missing, name)
}

func (o namedObject) name(oid uint32) string {
	if row := fixedRecord(o.table, oid); row != nil {
		return sqlparse.QuoteIdent(row[o.column].Text())
	}
	return ""
}
