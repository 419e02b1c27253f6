package pgcatalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
)

// utf8Encoding is PostgreSQL's number for UTF8.
const utf8Encoding = 6

// schemas returns the system's schemas, then the registry's.
func (c *conn) schemas() (all []registry.Schema) {
	for _, name := range slices.Sorted(maps.Keys(systemSchemas)) {
		all = append(all, registry.Schema{OID: systemSchemas[name], Name: name, Owner: bootstrapRole})
	}
	for _, s := range c.Scope().Schemas() {
		if s.Owner == "" && !isTempSchema(s) {
			s.Owner = databaseOwnerRole
		}
		all = append(all, s)
	}
	return all
}

// namespaces returns every schema that the connection sees, with its OID.
func (c *conn) namespaces() map[string]uint32 {
	oids := make(map[string]uint32)
	for _, s := range c.schemas() {
		oids[s.Name] = s.OID
	}
	return oids
}

func pgNamespace(call *eval.Call) (rows []record, _ error) {
	c := connOf(call)
	for _, s := range c.schemas() {
		rows = append(rows, record{"oid": datum.NewInt(s.OID), "nspname": datum.NewText(s.Name), "nspowner": c.roleValue(s.Owner), "nspacl": aclValue(s.Grants)})
	}
	return rows, nil
}

func standardSchemata(call *eval.Call) (rows []record, _ error) {
	c := connOf(call)
	for _, s := range c.schemas() {
		rows = append(rows, record{
			"catalog_name": datum.NewText(c.Database()), "schema_name": datum.NewText(s.Name),
			"schema_owner": datum.NewText(ownerName(s.Owner)),
		})
	}
	return rows, nil
}

// pgDatabase has one row, since every database name leads to the same sequences.
func pgDatabase(call *eval.Call) ([]record, error) {
	c := connOf(call)
	return []record{{
		"oid": datum.NewInt(databaseOID), "datname": datum.NewText(c.Database()), "datdba": c.roleValue(bootstrapRole),
		"encoding": datum.NewInt(utf8Encoding), "datlocprovider": datum.NewText("c"),
		"datcollate": datum.NewText("C"), "datctype": datum.NewText("C"),
		"datallowconn": datum.NewBool(true), "datconnlimit": datum.NewInt(-1), "dattablespace": datum.NewInt(defaultTablespaceOID),
	}}, nil
}

func pgSettings(call *eval.Call) (rows []record, _ error) {
	for _, s := range connOf(call).Settings() {
		context, source := "user", "default"
		if s.ReadOnly {
			context = "internal"
		}
		if s.Value != s.Default {
			source = "session"
		}
		rows = append(rows, record{
			"name": datum.NewText(s.Name), "setting": datum.NewText(s.Value), "unit": textOrNull(s.Unit),
			"context": datum.NewText(context), "source": datum.NewText(source),
			"vartype": datum.NewText(cmp.Or(s.Type, "string")), "pending_restart": datum.NewBool(false),
			"short_desc": datum.NewText(""), // postgres_exporter cannot read a NULL here
			"boot_val":   datum.NewText(s.Default), "reset_val": datum.NewText(s.Default),
		})
	}
	return rows, nil
}

func pgPreparedStatements(call *eval.Call) (rows []record, _ error) {
	for _, p := range connOf(call).Prepared() {
		rows = append(rows, record{
			"name": datum.NewText(p.Name), "statement": datum.NewText(p.SQL), "prepare_time": timeOrNull(p.Time),
			"parameter_types": arrayOf(p.Params, typeOID), "from_sql": datum.NewBool(p.FromSQL),
		})
	}
	return rows, nil
}

func seqwireNodes(call *eval.Call) (rows []record, _ error) {
	cluster := connOf(call).catalog.Cluster
	if cluster == nil {
		return nil, nil
	}
	nodes, err := cluster.Nodes(call.Ctx)
	if err != nil {
		return nil, err
	}
	for _, n := range nodes {
		row := record{
			"node": datum.NewText(n.ID), "address": textOrNull(n.Address), "host": textOrNull(n.Host),
			"workers": arrayOf(n.Workers, datum.NewInt[int]), "last_report": timeOrNull(n.Reported),
			"drift": datum.NewDuration(n.Drift), "ceiling": timeOrNull(n.Ceiling),
			"live": datum.NewBool(n.Live), "drifted": datum.NewBool(n.Drifted), "self": datum.NewBool(n.Self),
		}
		if len(n.Workers) > 0 {
			row["worker"] = datum.NewInt(n.Workers[0])
		}
		rows = append(rows, row)
	}
	databases, err := databaseWorkers(call)
	return append(rows, databases...), err
}

func isTempSchema(s registry.Schema) bool { return strings.HasPrefix(s.Name, "pg_temp_") }
