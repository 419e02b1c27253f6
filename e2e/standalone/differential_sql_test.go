package standalone

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// The SQL of TestDifferential. It uses few names, so that statements meet.

type dice struct{ *rand.Rand }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// maybe returns text one time in n.
func (d dice) maybe(n int, text string) string {
	if d.IntN(n) == 0 {
		return text
	}
	return ""
}

func (g *exchanges) bareName() string { return g.pick("a", "a", "a", "A", "b", "b", `"C d"`) }

func (g *exchanges) schema() string { return g.pick("x", "x", `"Y"`, "postgres") }

func (g *exchanges) name() string {
	switch n := g.IntN(40); {
	case n < 28:
		return g.bareName()
	case n < 39:
		return g.pick("public", "x", g.schema(), "pg_temp") + "." + g.bareName()
	}
	return g.pick(g.database, "elsewhere") + ".public." + g.bareName()
}

func (g *exchanges) number() string {
	if g.IntN(4) > 0 {
		return fmt.Sprint(g.IntN(24) - 6)
	}
	return g.pick("100", "-100", "32766", "32767", "32768", "-32768", "2147483647", "-2147483649", "4611686018427387904",
		"9223372036854775806", "9223372036854775807", "-9223372036854775808", "9223372036854775808", "1.5")
}

func (g *exchanges) options(least int) string {
	var out string
	for range least + g.IntN(3) {
		out += " " + g.pick(
			"AS "+g.pick("smallint", "int", "bigint", "int2", "integer", "text", "nonesuch"),
			"INCREMENT "+g.maybe(2, "BY ")+g.number(), "INCREMENT "+g.pick("-1", "2", "5"),
			"MINVALUE "+g.number(), "MAXVALUE "+g.number(), g.pick("NO MINVALUE", "NO MAXVALUE"),
			"START "+g.maybe(2, "WITH ")+g.number(), "RESTART"+g.maybe(2, " "+g.number()),
			g.pick("CYCLE", "CYCLE", "NO CYCLE"), g.pick("CACHE 1", "CACHE 0", "OWNED BY NONE"), // a larger cache differs
		)
	}
	return out
}

func (g *exchanges) alterOptions() string {
	return "ALTER SEQUENCE " + g.maybe(4, "IF EXISTS ") + g.name() + g.options(1)
}

func (g *exchanges) statement() string {
	switch n := g.IntN(100); {
	case n < 32:
		return g.draw()
	case n < 46:
		return g.inspect()
	case n < 60:
		return "CREATE " + g.maybe(4, g.pick("TEMP ", "UNLOGGED ")) + "SEQUENCE " + g.maybe(3, "IF NOT EXISTS ") + g.name() + g.options(0)
	case n < 72:
		return g.ddl()
	case n < 86:
		return g.pick("BEGIN", "BEGIN", "BEGIN", "START TRANSACTION READ ONLY", "BEGIN ISOLATION LEVEL SERIALIZABLE", "COMMIT", "COMMIT", "END",
			"ROLLBACK", "COMMIT AND CHAIN", "SAVEPOINT p", "SAVEPOINT p", "SAVEPOINT q", "ROLLBACK TO p", "ROLLBACK TO SAVEPOINT q", "RELEASE p",
			"SET TRANSACTION READ ONLY", "SET TRANSACTION READ WRITE")
	case n < 95:
		return g.setting()
	}
	return g.pick("PREPARE q1 AS "+g.draw(), "PREPARE s3(text) AS SELECT nextval($1)", "EXECUTE q1", "EXECUTE s3('"+g.name()+"')",
		"DEALLOCATE "+g.pick("q1", "s1"), "DEALLOCATE ALL", "DISCARD SEQUENCES", "DISCARD TEMP", "DISCARD PLANS", "DISCARD ALL", "", "SELEC 1", "SELECT 1 / n FROM generate_series(0, 0) n")
}

func (g *exchanges) call() string {
	name := "'" + g.name() + "'" + g.maybe(5, g.pick("::regclass", "::text"))
	return g.pick("nextval("+name+")", "nextval("+name+")", "nextval("+name+")", "pg_catalog.nextval("+name+")", "currval("+name+")", "lastval()",
		"setval("+name+", "+g.number()+g.pick("", ", true", ", false")+")", g.pick("nextval(NULL)", "setval('"+g.name()+"', NULL)", "nextval('')", "nextval("+name+", 1)"))
}

func (g *exchanges) draw() string {
	switch g.IntN(10) {
	case 0:
		return "SELECT " + g.call() + " AS id, " + g.call()
	case 1:
		return "SELECT " + g.call() + g.pick("::int", "::text", "::smallint", " + 1")
	case 2, 3:
		return fmt.Sprintf("SELECT %s FROM generate_series(1, %d)%s", g.call(), g.IntN(8), g.maybe(5, " LIMIT 2"))
	case 4:
		return fmt.Sprintf("SELECT array_agg(nextval('%s')) FROM generate_series(1, %d)", g.name(), g.IntN(4))
	}
	return "SELECT " + g.call()
}

func (g *exchanges) inspect() string {
	return g.pick(
		"SELECT last_value, is_called FROM "+g.name(),
		"SELECT last_value, is_called FROM "+g.name(),
		"SELECT schemaname, sequencename, data_type::text, start_value, min_value, max_value, increment_by, cycle, cache_size, last_value FROM pg_sequences ORDER BY 1, 2",
		"SELECT sequence_schema, sequence_name, data_type, numeric_precision, maximum_value, cycle_option FROM information_schema.sequences ORDER BY 1, 2",
		"SELECT oid::regclass, relpersistence, pg_table_is_visible(oid), obj_description(oid, 'pg_class') FROM pg_class WHERE relkind = 'S' ORDER BY oid::regclass::text COLLATE \"C\"",
		"SELECT '"+g.name()+"'::regclass", "SELECT to_regclass('"+g.name()+"')", "SELECT current_schemas("+g.pick("true", "false")+")",
	)
}

func (g *exchanges) ddl() string {
	ifExists := g.maybe(3, "IF EXISTS ")
	alter := "ALTER SEQUENCE " + ifExists + g.name()
	return g.pick(
		"DROP SEQUENCE "+ifExists+g.name()+g.maybe(4, ", "+g.name())+g.maybe(5, " CASCADE"),
		"DROP SEQUENCE "+ifExists+g.name(),
		alter+" RENAME TO "+g.bareName(),
		alter+" SET SCHEMA "+g.pick("public", g.schema(), g.schema(), "pg_temp"),
		alter+g.pick(" OWNER TO postgres", " OWNER TO CURRENT_USER"),
		"CREATE SCHEMA "+g.maybe(3, "IF NOT EXISTS ")+g.pick(g.schema(), g.schema(), g.schema(), "pg_x"),
		"DROP SCHEMA "+ifExists+g.schema()+g.maybe(4, ", "+g.schema())+g.maybe(2, " CASCADE"),
		"ALTER SCHEMA "+g.schema()+" RENAME TO "+g.schema(),
		"COMMENT ON "+g.pick("SEQUENCE "+g.name(), "SEQUENCE "+g.name(), "SCHEMA "+g.schema())+" IS "+g.pick("'it''s'", "''", "NULL"),
		g.pick("GRANT USAGE ON SEQUENCE "+g.name()+" TO PUBLIC", "REVOKE ALL ON SCHEMA "+g.schema()+" FROM PUBLIC"),
	)
}

func (g *exchanges) setting() string {
	path := []string{g.schema(), "public", "pg_temp", `"$user"`}
	g.Shuffle(len(path), func(i, j int) { path[i], path[j] = path[j], path[i] })
	set := "SET " + g.maybe(3, "LOCAL ")
	name := g.pick("search_path", "application_name", "statement_timeout", "transaction_read_only", "client_min_messages", "nonesuch")
	return g.pick(
		set+"search_path = "+strings.Join(path[:2+g.IntN(3)], ", "),
		set+"search_path = "+strings.Join(path, ", "),
		set+"application_name = "+g.pick("'one'", "two", "DEFAULT"),
		set+"statement_timeout = "+g.pick("0", "'5min'", "600000", "-1", "'soon'"),
		set+"client_min_messages = "+g.pick("notice", "warning", "loud"),
		"SELECT set_config('application_name', 'three', "+g.pick("true", "false")+")",
		"SHOW "+name, "SELECT current_setting('"+name+"')", "RESET "+g.pick("search_path", "application_name", "ALL"),
	)
}
