package proxy

import (
	"slices"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/sql/settings"
)

// facts is what a session knows of its database, to reroute calls of nextval and
// to ask more. They hold for the lease, which adopt and uninstall wait out. A
// statement that only inserts needs none.
type facts struct {
	rewrite.Facts
	version  uint64 // 0 when there are none
	versions uint64
	asked    time.Time
	epoch    uint64 // the database's, at that time
	unsteady bool   // they may rest on a SET that the transaction's end undoes

	depositType  string // the OID of the domain that takes deposits; empty if the install has none
	database     string
	oldSnapshot  bool // the transaction may not see an adoption
	readsCatalog bool // the role may read pg_proc and pg_class; without them every call is rerouted
	snowflakeID  string
	timeout      time.Duration
}

// What an unqualified snowflake_id() means.
const (
	noFunction     = ""
	publicFunction = "t" // the one in schema public, which the role may call
)

// probe reads no table, not even the catalog's, and so takes no privilege.
const probe = `SELECT CASE WHEN usable THEN pg_catalog.has_table_privilege(pg_catalog.to_regclass('seqwire.adopted'), 'SELECT')
  AND pg_catalog.to_regclass('seqwire.sequences') IS NOT NULL END,
CASE WHEN usable THEN CASE WHEN pg_catalog.has_function_privilege(pg_catalog.to_regprocedure('seqwire.guess(pg_catalog.text, pg_catalog.text)'), 'EXECUTE')
  THEN pg_catalog.to_regtype('seqwire.seqwire_deposit')::pg_catalog.oid END END,
pg_catalog.has_table_privilege('pg_catalog.pg_proc', 'SELECT') AND pg_catalog.has_table_privilege('pg_catalog.pg_class', 'SELECT'),
CASE WHEN f IS NOT NULL THEN pg_catalog.has_function_privilege(f, 'EXECUTE')
  AND (pg_catalog.pg_identify_object_as_address('pg_catalog.pg_proc'::pg_catalog.regclass, f, 0)).object_names[1] = 'public' END,
pg_catalog.current_setting('transaction_isolation') <> 'read committed', pg_catalog.current_setting('statement_timeout'),
pg_catalog.encode(pg_catalog.convert_to(pg_catalog.current_database(), pg_catalog.getdatabaseencoding()), 'hex'),
pg_catalog.current_setting('standard_conforming_strings'), pg_catalog.pg_client_encoding()
FROM pg_catalog.has_schema_privilege(pg_catalog.to_regnamespace('seqwire'), 'USAGE') usable, pg_catalog.to_regprocedure('snowflake_id()') f`

// findRivals gives whether an unqualified nextval may not be PostgreSQL's.
const findRivals = `SELECT EXISTS (SELECT FROM pg_catalog.pg_proc WHERE proname IN ('nextval', 'currval', 'setval') AND (proname = 'setval' OR pronargs - pronargdefaults < 2)
  AND pronamespace NOT IN (pg_catalog.to_regnamespace('pg_catalog'), pg_catalog.to_regnamespace('seqwire')) AND pg_catalog.pg_function_is_visible(oid))`

// resolveNames works on an install of any version. It gives whether each name
// exists, is adopted, and has an adopted namesake.
const resolveNames = `SELECT r IS NOT NULL, EXISTS (SELECT FROM seqwire.adopted WHERE native::pg_catalog.oid = r),
EXISTS (SELECT FROM pg_catalog.pg_class c JOIN seqwire.adopted a ON a.native::pg_catalog.oid = c.oid WHERE c.relname = name::pg_catalog.name)
FROM ROWS FROM (pg_catalog.unnest($1::pg_catalog.text[]), pg_catalog.unnest($2::pg_catalog.text[])) WITH ORDINALITY n (space, name, i),
CAST(CASE WHEN space = '' THEN pg_catalog.to_regclass(pg_catalog.quote_ident(name))
  WHEN space = 'pg_temp' OR pg_catalog.has_schema_privilege(pg_catalog.to_regnamespace(pg_catalog.quote_ident(space)), 'USAGE')
  THEN pg_catalog.to_regclass(pg_catalog.format('%I.%I', space, name)) END AS pg_catalog.oid) r ORDER BY i`

// after drops what a statement with these effects may have made untrue.
func (k *facts) after(effects rewrite.Effects) {
	if effects.Any(rewrite.Sets) || k.unsteady && effects.Any(rewrite.Ends) {
		k.version, k.unsteady = 0, effects.Any(rewrite.Sets)
	}
}

// within reports whether less than d has passed since then. It asks both
// clocks, since the monotonic one stands still while a machine is suspended.
func within(d time.Duration, then, now time.Time) bool {
	return now.Sub(then) < d && now.UnixNano()-then.UnixNano() < int64(d)
}

// learn makes the facts current, or reports that upstream cannot be asked now.
func (f *front) learn() bool {
	k, now, epoch := &f.facts, f.proxy.cfg.Now(), f.database.epoch.Load()
	if k.version != 0 && k.epoch == epoch && within(factsLast, k.asked, now) && len(k.Sequences) < maxNames {
		return true
	}
	rows := f.lookUp(probe)
	if len(rows) != 1 || len(rows[0]) != 9 {
		return false
	}
	row, rivals := rows[0], false
	installed, readsCatalog := row[0] == "t", row[2] == "t"
	if installed && readsCatalog {
		rows = f.lookUp(findRivals)
		if len(rows) != 1 {
			return false
		}
		rivals = rows[0][0] == "t"
	}
	k.versions++
	k.version, k.asked, k.epoch, k.readsCatalog = k.versions, now, epoch, readsCatalog
	k.Facts = rewrite.Facts{Installed: installed, Rivals: rivals, Sequences: map[rewrite.Relation]rewrite.Sequence{}}
	k.depositType, k.snowflakeID, k.oldSnapshot, k.timeout, k.database = row[1], row[3], row[4] == "t", settings.Duration(row[5]), unhex(row[6])
	f.Setting("standard_conforming_strings", row[7])
	f.Setting("client_encoding", row[8])
	f.database.installed.Store(k.Installed)
	return true
}

func (f *front) lookUp(sql string, params ...string) [][]string {
	f.proxy.count.lookups.Add(1)
	return f.ask(sql, params...)
}

// learnNames adds what these names mean to current facts.
func (f *front) learnNames(names []rewrite.Relation) {
	k := &f.facts
	var asked []rewrite.Relation
	var spaces, bare []string
	for _, name := range names {
		if _, known := k.Sequences[name]; !known && len(asked) < maxNames && f.portable(name) && !slices.Contains(asked, name) {
			asked, spaces, bare = append(asked, cloneName(name)), append(spaces, name.Schema), append(bare, name.Name)
		}
	}
	if asked == nil || !k.Installed || !k.readsCatalog {
		return
	}
	rows := f.lookUp(resolveNames, arrayLiteral(spaces...), arrayLiteral(bare...))
	if len(rows) != len(asked) {
		return
	}
	// Outside a transaction block, the lookup has had a snapshot of its own.
	unsure := k.oldSnapshot && f.pipe.State().Status != 'I'
	for i, row := range rows {
		s := rewrite.Sequence{Exists: row[0] == "t", Adopted: row[1] == "t", Namesake: row[2] == "t"}
		s.Adopted = s.Adopted || s.Exists && unsure
		s.InStore = !s.Exists && f.stored(storeName(asked[i])) != nil
		k.Sequences[asked[i]] = s
	}
}

// reroute returns what upstream is to get in place of a text, or nil for the text itself.
func (f *front) reroute(p *prepared) *rewrite.Form {
	if !p.Effects.Any(rewrite.Calls) {
		return nil
	}
	k := &f.facts
	if p.Effects.Any(rewrite.Defines) {
		k.version = 0 // what goes into a definition stays there
	}
	switch {
	case !f.learn():
		if p.version == 0 {
			p.form = rewrite.Reroute(p.Text, &rewrite.Facts{Installed: f.database.installed.Load()})
		}
	case p.version != k.version:
		f.learnNames(p.Sequences())
		p.form, p.version = rewrite.Reroute(p.Text, &k.Facts), k.version
		other := func(c rewrite.Call) bool { return c.Func != rewrite.SnowflakeID || c.Qualified }
		if p.idQuery != nil && !k.Installed && k.snowflakeID == noFunction && !slices.ContainsFunc(p.Statements[0].Calls, other) {
			// The proxy answers this itself. Upstream only has to hold a statement like it.
			if p.standIn == nil {
				p.standIn = &rewrite.Form{SQL: p.idQuery.StandIn(`pg_catalog.current_setting('snowflake_id() here, before seqwire install')`)}
			}
			p.form = p.standIn
		}
	}
	return p.form
}

// storeName is the name of a sequence that only seqwire has.
func storeName(name rewrite.Relation) registry.Name {
	if name.Schema == "" {
		name.Schema = "public"
	}
	return registry.Name(name)
}

func cloneName(name rewrite.Relation) rewrite.Relation {
	return rewrite.Relation{Schema: strings.Clone(name.Schema), Name: strings.Clone(name.Name)}
}

func (f *front) portable(name rewrite.Relation) bool {
	d := f.currentDialect()
	return name.Name != "" && d.portable(name.Schema) && d.portable(name.Name)
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func arrayLiteral(elements ...string) string {
	for i, e := range elements {
		elements[i] = arrayEscapes.Replace(e)
	}
	return `{"` + strings.Join(elements, `","`) + `"}`
}
