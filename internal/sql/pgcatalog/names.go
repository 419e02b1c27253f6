package pgcatalog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
	"github.com/seqwire/seqwire/sqlparse"
)

// nameLookupTimeout bounds printing a reg* value, which has no context of its
// own and may have to ask the store. After it the value prints as a number.
const nameLookupTimeout = 2 * time.Second

// Table implements [eval.Host].
func (c *conn) Table(ctx context.Context, name sqlparse.Name) (*eval.Table, error) {
	oid, seq, err := c.resolve(ctx, name)
	if e, ok := errors.AsType[*sqlerr.Error](err); ok && e.Code == codes.InvalidSchemaName {
		return nil, sqlerr.New(codes.UndefinedTable, `relation "%s" does not exist`, name)
	} else if err != nil {
		return nil, err
	}
	if seq != nil {
		return sequenceTable(name, c.Scope().Info(seq).Name.Schema), nil
	}
	schema, relation := systemTableName(oid)
	if table, _ := systemTable(schema, relation); table != nil {
		return table, nil
	}
	return nil, sqlerr.Unsupported("the relation " + schema + "." + relation)
}

// sequenceTable is a sequence in FROM.
func sequenceTable(name sqlparse.Name, schema string) *eval.Table {
	return fromRecords(func(call *eval.Call) ([]record, error) {
		seq, err := connOf(call).Scope().Resolve(call.Ctx, name)
		if err != nil {
			return nil, err
		}
		if err := connOf(call).Scope().Need(seq, acl.Select); err != nil {
			return nil, err
		}
		if connOf(call).hidesScrambled(seq) {
			return nil, sqlerr.New(codes.InsufficientPrivilege, "permission denied for sequence %s: only an admin may read a scrambled one's position", name.Name).
				WithHint("Connect as one of --admin-users.")
		}
		last, called, err := seq.Position(call.Ctx)
		return []record{{"last_value": datum.NewInt(last), "is_called": datum.NewBool(called)}}, err
	})(&systemRelation{schema: schema, name: name.Name, columns: sequenceAttributes})
}

// resolve finds a relation along the search path. The sequence is nil if it is
// a system relation.
func (c *conn) resolve(ctx context.Context, name sqlparse.Name) (uint32, *registry.Sequence, error) {
	if _, ok := systemSchemas[name.Schema]; ok && (name.Catalog == "" || name.Catalog == c.Database()) {
		if _, oid := systemTable(name.Schema, name.Name); oid != 0 {
			return oid, nil, nil
		}
	}
	if name.Schema == "" {
		for _, schema := range c.Scope().Path(true) {
			// Every name in pg_catalog has the prefix, so most skip the index.
			if _, ok := systemSchemas[schema]; !ok || schema == "pg_catalog" && !strings.HasPrefix(name.Name, "pg_") {
				continue
			}
			if _, oid := systemTable(schema, name.Name); oid != 0 {
				if seq := c.shadowing(ctx, name.Name, schema); seq != nil {
					return seq.OID(), seq, nil
				}
				return oid, nil, nil
			}
		}
	}
	seq, err := c.Scope().Resolve(ctx, name)
	if err != nil {
		return 0, nil, err
	}
	return seq.OID(), seq, nil
}

// shadowing returns the sequence that hides a relation of a system schema by
// coming before it on the search path, if there is one.
func (c *conn) shadowing(ctx context.Context, name, systemSchema string) *registry.Sequence {
	for _, schema := range c.Scope().Path(true) {
		if schema == systemSchema {
			break
		}
		if seq, err := c.Scope().Resolve(ctx, sqlparse.Name{Schema: schema, Name: name}); err == nil {
			return seq
		}
	}
	return nil
}

// sequence returns the sequence that a regclass argument stands for.
func (c *conn) sequence(ctx context.Context, regclass datum.Value) (*registry.Sequence, error) {
	seq, err := c.Scope().ByOID(ctx, regclass.OID())
	if err != nil || seq != nil {
		return seq, err
	}
	if _, name := systemTableName(regclass.OID()); name != "" {
		return nil, notASequence(name)
	}
	return nil, missingOID(regclass.OID())
}

// ObjectID implements [datum.Env].
func (c *conn) ObjectID(ctx context.Context, t datum.Type, text string) (uint32, error) {
	switch t {
	case datum.RegType:
		oid, err := typeByName(text)
		return uint32(oid), err
	case datum.RegProcedure:
		return c.procBySignature(text)
	case datum.RegOper:
		return operatorByName(text)
	case datum.RegOperator:
		return operatorBySignature(text)
	}
	name, err := sqlparse.ParseName(text)
	if err != nil {
		return 0, withoutPosition(err)
	}
	var oid uint32
	switch {
	case t == datum.RegClass:
		oid, _, err = c.resolve(ctx, name)
	case t == datum.RegProc:
		if oids := c.procOIDs(name); len(oids) == 1 {
			oid = oids[0]
		} else if len(oids) == 0 {
			err = sqlerr.New(codes.UndefinedFunction, `function "%s" does not exist`, text)
		} else {
			err = sqlerr.New(codes.AmbiguousFunction, `more than one function named "%s"`, text)
		}
	case namedObjects[t].table != "":
		oid, err = namedObjects[t].find(name)
	case name.Schema != "":
		err = sqlerr.New(codes.InvalidName, "invalid name syntax")
	case t == datum.RegNamespace:
		oid = c.namespaces()[name.Name]
		if oid == 0 {
			err = missingSchema(name.Name)
		}
	default:
		oid = c.roleOIDs(ctx)[name.Name]
		if oid == 0 {
			err = cmp.Or(ctx.Err(), missingRole(name.Name))
		}
	}
	return oid, withoutPosition(err)
}

func notASequence(name string) error {
	return sqlerr.New(codes.WrongObjectType, `"%s" is not a sequence`, name)
}

func missingOID(oid uint32) error {
	return sqlerr.New(codes.Internal, "could not open relation with OID %d", oid)
}

func missingSchema(name string) error {
	return sqlerr.New(codes.InvalidSchemaName, `schema "%s" does not exist`, name)
}

func missingRole(name string) error {
	return sqlerr.New(codes.UndefinedObject, `role "%s" does not exist`, name)
}

// withoutPosition drops a position that lies in a string and not in the query.
func withoutPosition(err error) error {
	if e, ok := errors.AsType[*sqlparse.Error](err); ok {
		return sqlerr.New(codes.Code(e.Code), "%s", e.Message)
	}
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		unplaced := *e
		unplaced.Position = 0
		return &unplaced
	}
	return err
}

// ObjectName implements [datum.Env].
func (c *conn) ObjectName(t datum.Type, oid uint32) string {
	ctx, cancel := context.WithTimeout(context.Background(), nameLookupTimeout)
	defer cancel()
	switch t {
	case datum.RegType:
		if datum.Type(oid).Exists() {
			return datum.Type(oid).String()
		}
	case datum.RegProc:
		return procName(oid)
	case datum.RegProcedure:
		return procSignature(oid)
	case datum.RegOper:
		return operatorName(oid)
	case datum.RegOperator:
		return operatorSignature(oid)
	case datum.RegCollation, datum.RegConfig, datum.RegDictionary:
		return namedObjects[t].name(oid)
	case datum.RegRole:
		if name, _ := c.roleName(ctx, oid); name != "" {
			return sqlparse.QuoteIdent(name)
		}
	case datum.RegNamespace:
		for _, schema := range c.schemas() {
			if schema.OID == oid {
				return sqlparse.QuoteIdent(schema.Name)
			}
		}
	default:
		if schema, name := systemTableName(oid); name != "" {
			if slices.Contains(c.Scope().Path(true), schema) && c.shadowing(ctx, name, schema) == nil {
				return sqlparse.QuoteIdent(name)
			}
			return schema + "." + sqlparse.QuoteIdent(name)
		}
		if seq, _ := c.Scope().ByOID(ctx, oid); seq != nil {
			if name := c.Scope().Info(seq).Name; strings.HasPrefix(name.Name, "pg_") {
				// A system relation may hide it.
				if found, _, _ := c.resolve(ctx, sqlparse.Name{Name: name.Name}); found != oid {
					return sqlparse.QuoteIdent(name.Schema) + "." + sqlparse.QuoteIdent(name.Name)
				}
			}
			return c.Scope().Regclass(seq)
		}
	}
	return ""
}

// nameFunctions returns to_regclass and its like, which give NULL for a name
// that does not exist.
func nameFunctions() (all []*eval.Function) {
	absent := []codes.Code{codes.UndefinedTable, codes.InvalidSchemaName, codes.UndefinedObject, codes.UndefinedFunction, codes.AmbiguousFunction}
	for _, t := range []datum.Type{
		datum.RegClass, datum.RegType, datum.RegProc, datum.RegNamespace, datum.RegRole,
		datum.RegProcedure, datum.RegOper, datum.RegOperator, datum.RegCollation,
	} {
		all = append(all, function("to_"+t.Name(), t, func(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
			oid, err := c.ObjectID(ctx, t, args[0].Text())
			if e, ok := errors.AsType[*sqlerr.Error](err); ok && slices.Contains(absent, e.Code) {
				return datum.Null, nil
			}
			return datum.NewInt(oid), err
		}, datum.Text))
	}
	return all
}
