package proxy

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// probe returns the session's settings, and whether the floor is installed.
// It reads no table and cannot fail.
const probe = `SELECT CASE WHEN pg_catalog.has_schema_privilege(pg_catalog.to_regnamespace('seqwire'), 'USAGE')
THEN pg_catalog.to_regclass('seqwire.sequences') IS NOT NULL AND pg_catalog.to_regprocedure('seqwire.survey(pg_catalog.text)') IS NOT NULL END,
pg_catalog.to_regprocedure('snowflake_id()') IS NULL, pg_catalog.current_setting('transaction_read_only'),
pg_catalog.current_setting('statement_timeout'), pg_catalog.current_setting('standard_conforming_strings'), pg_catalog.pg_client_encoding()`

const probeColumns = 6

// survey runs the probe, and puts q to the floor unless it is nil.
func (f *front) survey(q *question) bool {
	sql := probe
	if q != nil {
		text, _ := json.Marshal(q)
		sql += ", seqwire.survey('" + hex.EncodeToString(text) + "')"
	}
	f.proxy.count.lookups.Add(1)
	asked := f.proxy.cfg.Registry.Now()
	row := f.ask(sql)
	if len(row) < probeColumns {
		return false
	}
	k := &f.facts
	k.installed, k.noSnowflake, k.readOnly, k.timeout = row[0] == "t", row[1] == "t", row[2] == "on", parseTimeout(row[3])
	f.noteSetting("standard_conforming_strings", row[4])
	f.noteSetting("client_encoding", row[5])
	if q == nil || !k.installed {
		return true
	}
	if err := f.takeSurvey(q, row[len(row)-1], asked); err != nil {
		f.proxy.cfg.Log.Warn("could not read what upstream has adopted; run seqwire install again", "error", err)
		return false
	}
	return true
}

func (f *front) takeSurvey(q *question, encoded string, asked registry.Moment) error {
	var reply struct {
		general
		Relations    []relation
		SetFunctions []bool
	}
	text, err := hex.DecodeString(encoded)
	if err == nil {
		err = json.Unmarshal(text, &reply)
	}
	if err != nil {
		return err
	}
	if len(reply.Relations) != len(q.Relations) || len(reply.SetFunctions) != len(q.Functions) {
		return fmt.Errorf("%d answers for %d names", len(reply.Relations)+len(reply.SetFunctions), len(q.Relations)+len(q.Functions))
	}
	k := &f.facts
	k.general = reply.general
	for i, name := range q.Functions {
		k.setFunctions[name] = reply.SetFunctions[i]
	}
	for i, name := range q.Relations {
		r := &reply.Relations[i]
		f.findSources(name, r, asked)
		k.relations[name] = r
	}
	return nil
}

// findSources links what upstream described to the store's sequences.
func (f *front) findSources(name relationName, r *relation, asked registry.Moment) {
	switch {
	case r.Sequence != nil:
		r.source = f.adopted(r.Sequence, asked)
	case r.Unclaimed:
		if name.Schema == "" {
			name.Schema = "public"
		}
		if seq := f.stored(registry.Name(name)); seq != nil {
			r.source = &source{values: seq, name: registry.Name(name)}
		}
	case r.Table != nil:
		for i := range r.Table.Columns {
			switch c := &r.Table.Columns[i]; {
			case c.Default == nil:
			case c.Default.Sequence != nil:
				c.source = f.adopted(c.Default.Sequence, asked)
			case f.facts.Snowflake:
				c.source = f.proxy.snowflakes
			}
		}
	}
}

func (f *front) adopted(s *sequence, asked registry.Moment) *source {
	if !s.Fast {
		return nil
	}
	name := registry.Name{Schema: s.Schema, Name: s.Name}
	seq := f.stored(name)
	if seq == nil {
		return nil
	}
	return &source{values: seq, name: name, native: s.OID, shadow: s.Shadow, adopted: seq, asked: asked}
}

// stored returns nil if the store has no such sequence, or cannot say. The
// floor then gives the error.
func (f *front) stored(name registry.Name) *registry.Sequence {
	seq := f.proxy.cfg.Registry.Find(name)
	if seq == nil {
		var err error
		f.client.Block()
		if seq, err = f.proxy.cfg.Registry.Lookup(f.ctx, name); err != nil {
			return nil
		}
	}
	return seq
}

// parseTimeout reads a duration as SHOW prints it.
func parseTimeout(text string) time.Duration {
	digits := strings.TrimRight(text, "mindsh")
	n, _ := strconv.Atoi(digits)
	switch text[len(digits):] {
	case "s":
		return time.Duration(n) * time.Second
	case "min":
		return time.Duration(n) * time.Minute
	case "h":
		return time.Duration(n) * time.Hour
	case "d":
		return time.Duration(n) * 24 * time.Hour
	}
	return time.Duration(n) * time.Millisecond
}
