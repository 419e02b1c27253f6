package rewrite

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/seqwire/seqwire/sqlparse"
)

var plain sqlparse.Options

var effectCases = map[string]Effects{
	"":                                      0,
	"BEGIN":                                 Begins,
	"LOCK t":                                Waits | Locks,
	"CREATE TABLE t AS EXECUTE p":           Waits | Sets | Defines | Names,
	"begin isolation level serializable":    Begins | Isolates,
	"BEGIN READ ONLY":                       Begins | Isolates,
	"commit":                                Waits | Ends,
	"ROLLBACK TO s":                         Ends,
	"SET search_path = b":                   Sets | Resolves,
	"SET LOCAL ROLE x":                      Sets | Resolves,
	"SET statement_timeout = 5":             Sets,
	"SET LOCAL app.role = 'x'":              0,
	"SET CONSTRAINTS ALL IMMEDIATE":         Sets | Waits,
	"SELECT set_config('role', 'x', false)": Waits | Sets | Resolves,
	"SELECT set_config('app.tenant', $1, true)": Waits,
	"SELECT initcap(a) FROM t WHERE a IN (1)":   Waits,
	"SELECT 1 INTO t":                           Waits | Sets,
	"INSERT INTO s.t (a) VALUES (1)":            Waits | Inserts,
	"COPY t (a) FROM STDIN":                     Waits | Copies,
	"CREATE TEMP TABLE t (a int)":               Waits | Sets | Resolves,
	"DROP TABLE t":                              Waits | Sets | Defines,
	"DEALLOCATE x":                              Names,
	`SELECT "nextval"('s')`:                     Waits | Calls,
	"SELECT 'nextval(''x'')' -- nextval('x')":   Waits,
	"SELECT $q$nextval('x')$q$ /* currval() */": Waits,
}

func TestClassify(t *testing.T) {
	for sql, want := range effectCases {
		if got := Classify(sql, plain); got != want {
			t.Errorf("%s: effects %011b, want %011b", sql, got, want)
		}
	}
}

func TestClassifyAllocatesNothing(t *testing.T) {
	const sql = `UPDATE Accounts SET balance = Abs(balance + $1) WHERE "ID" IN (1, 2); INSERT INTO "T" (a) VALUES ('x')`
	if n := testing.AllocsPerRun(10, func() { Classify(sql, plain) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

var someFacts = &Facts{Installed: true, Sequences: map[Relation]Sequence{
	{Name: "ours"}:   {Exists: true, Adopted: true, Namesake: true},
	{Name: "twin"}:   {Exists: true, Namesake: true},
	{Name: "native"}: {Exists: true},
	{Name: "stored"}: {InStore: true},
	{Name: "absent"}: {},
}}

// rerouteCases gives "" for a text that must not change. @ stands for the schema, and # for the cast.
var rerouteCases = map[string]string{
	"SELECT pg_catalog.nextval( 'ours'::regclass ), lastval()":       "SELECT @nextval( ('ours'::regclass# ), lastval()",
	"SELECT setval(f('t', 'id'), nextval($1), true)":                 "SELECT @setval((f('t', 'id')#, @nextval(($1#), true)",
	"SELECT currval(pg_catalog.nextval('ours'))":                     "SELECT @currval((@nextval(('ours'#)#)",
	"SELECT currval(nextval('stored'))":                              "SELECT @currval((@nextval('stored'::pg_catalog.text)#)",
	"SELECT DISTINCT ON (a) nextval('twin') FROM t":                  "SELECT DISTINCT ON (a) @nextval(('twin'#) FROM t",
	"SELECT nextval((ARRAY['a','b'])[1])":                            "SELECT @nextval(((ARRAY['a','b'])[1]#)",
	"PREPARE p AS SELECT nextval('native')":                          "PREPARE p AS SELECT @nextval(('native'#)",
	"CREATE TABLE t (a int DEFAULT nextval('ours'))":                 "CREATE TABLE t (a int DEFAULT @nextval(('ours'#))",
	"CREATE TEMP TABLE t (a) AS SELECT nextval(f())":                 "CREATE TEMP TABLE t (a) AS SELECT @nextval((f()#)",
	"ALTER SEQUENCE ours RENAME TO absent; SELECT nextval('absent')": "ALTER SEQUENCE ours RENAME TO absent; SELECT @nextval(('absent'#)",

	"CREATE TABLE t (a int); INSERT INTO t SELECT nextval('native')":           "",
	"CREATE TABLE t (a int DEFAULT CAST(nextval(f()) AS int))":                 "",
	"SELECT nextval('native'), nextval('absent'), snowflake_id()":              "",
	"CREATE TABLE t (a int DEFAULT nextval('twin'))":                           "",
	"CREATE SEQUENCE stored; CREATE TABLE t (a int DEFAULT nextval('stored'))": "",
	"SELECT mine.nextval('ours'), nextval('ours', 2), nextval":                 "",
	"INSERT INTO nextval (a) VALUES (1)":                                       "",
	"WITH a AS (SELECT 1), nextval(x) AS (SELECT 1) TABLE a":                   "",
	"SELECT * FROM generate_series(1, 2) nextval(x)":                           "",
	"SELECT nextval('ours'":                                                    "",
}

func TestReroute(t *testing.T) {
	for sql, want := range rerouteCases {
		got := ""
		if form := Reroute(Analyze(sql, plain), someFacts); form != nil {
			got = strings.NewReplacer(" seqwire.", "@", ")::pg_catalog.regclass", "#").Replace(form.SQL)
		}
		if got != want {
			t.Errorf("%s:\n got %q\nwant %q", sql, got, want)
		}
	}
}

func TestPosition(t *testing.T) {
	const sql = "SELECT 'é', nextval('ours'), ü"
	form := Reroute(Analyze(sql, plain), someFacts)
	at := func(text, part string) int { return utf8.RuneCountInString(text[:strings.Index(text, part)]) + 1 }
	for in, means := range map[string]string{"'é'": "'é'", "seqwire": "nextval", "nextval": "nextval", "'ours'": "'ours'", "ü": "ü"} {
		if got := form.Position(at(form.SQL, in), true); got != at(sql, means) {
			t.Errorf("%s maps to %d, want %d", in, got, at(sql, means))
		}
	}
}

// leadingCases gives, for each INSERT whose IDs may be drawn ahead, its table and
// how many it takes for a first column id and by calls.
var leadingCases = map[string]string{
	"INSERT INTO t DEFAULT VALUES RETURNING id":                                           ".t 1 0",
	`insert into s."T" as x (a, id) values (DEFAULT, 1), (2, default), (3, DEFAULT);`:     "s.T 2 0",
	"INSERT INTO t (a) OVERRIDING SYSTEM VALUE VALUES (ARRAY[1, 2]), (f(1, 2))":           ".t 2 0",
	"INSERT INTO t VALUES (nextval('s')::int, snowflake_id()) ON CONFLICT DO NOTHING":     ".t 0 2",
	"INSERT INTO t VALUES (nextval($1), coalesce($2, snowflake_id()))":                    ".t 0 0",
	"BEGIN; SET LOCAL app.x = 1; INSERT INTO t (a) VALUES (1); INSERT INTO u VALUES (1);": ".t 1 0",

	"BEGIN; LOCK t; INSERT INTO t DEFAULT VALUES":                                   "",
	"SELECT pg_advisory_xact_lock(1); INSERT INTO t DEFAULT VALUES":                 "",
	"BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO t DEFAULT VALUES":              "",
	"SET search_path = b; INSERT INTO t DEFAULT VALUES":                             "",
	"INSERT INTO t (a) VALUES ((SELECT a FROM u FOR UPDATE))":                       "",
	"INSERT INTO t (a) VALUES (pg_advisory_xact_lock(1)::text)":                     "",
	"INSERT INTO t SELECT nextval('s')":                                             "",
	"INSERT INTO t VALUES (1), (2) ORDER BY 1 LIMIT 1":                              "",
	"INSERT INTO t VALUES (1":                                                       "",
	"CREATE RULE r AS ON DELETE TO u DO (SELECT 1; INSERT INTO t VALUES (DEFAULT))": "",
}

func TestLeading(t *testing.T) {
	for sql, want := range leadingCases {
		got := ""
		for _, in := range Analyze(sql, plain).Leading(true) {
			got += fmt.Sprintf("%s.%s %d %d", in.Table.Schema, in.Table.Name, in.Defaults("id", 0), len(in.Calls))
		}
		if got != want {
			t.Errorf("%s:\n got %q\nwant %q", sql, got, want)
		}
	}
}

func TestIDQueryParameterTypes(t *testing.T) {
	for _, c := range []struct {
		sql            string
		declared, want []uint32
	}{
		{"SELECT nextval($1) FROM generate_series(1, $2)", nil, []uint32{regclassOID, 23}},
		{"SELECT nextval($1::text::regclass) FROM generate_series(1, $2::bigint)", nil, []uint32{25, 20}},
		{"SELECT nextval($1)", []uint32{1043}, []uint32{1043}},
		{"SELECT nextval($1)", []uint32{16}, nil},
		{"SELECT nextval($2)", nil, nil},
		{"SELECT snowflake_id() FROM generate_series($1, $2)", nil, nil},
		{"SELECT snowflake_id() FROM some_table", nil, nil},
	} {
		var got []uint32
		if q := Analyze(c.sql, plain).IDQuery(plain, c.declared); q != nil {
			got = q.ParamTypes
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: types %v, want %v", c.sql, got, c.want)
		}
	}
}

// FuzzDecisions makes every decision that the proxy makes of a text. A rerouted
// text must have the client's statements, and all of its tokens in order, apart
// from the schemas and casts of the calls.
func FuzzDecisions(f *testing.F) {
	for sql := range effectCases {
		f.Add(sql, false)
	}
	for sql := range rerouteCases {
		f.Add(sql, false)
	}
	for sql := range leadingCases {
		f.Add(sql, true)
	}
	f.Add("SELECT nextval($1), snowflake_id() FROM generate_series(1, $2)", false)
	f.Fuzz(func(t *testing.T, sql string, backslashes bool) {
		o := sqlparse.Options{BackslashEscapes: backslashes}
		text := Analyze(sql, o)
		if quick := Classify(sql, o); quick != text.Effects {
			t.Fatalf("effects %b by Classify, and %b by Analyze", quick, text.Effects)
		}
		if q := text.IDQuery(o, nil); q != nil {
			q.Operands(make([][]byte, len(q.ParamTypes)), func(int) int { return 0 }, utf8.ValidString)
		}
		for _, in := range text.Leading(false) {
			if n := in.Defaults("id", 0); n < 0 || n > in.Rows {
				t.Fatalf("%d defaults in %d rows", n, in.Rows)
			}
		}
		form := Reroute(text, someFacts)
		if form == nil {
			return
		}
		if again := Analyze(form.SQL, o); len(again.Statements) != len(text.Statements) {
			t.Fatalf("%q has %d statements, not %d", form.SQL, len(again.Statements), len(text.Statements))
		}
		if got, want := essentials(form.SQL, o), essentials(sql, o); got != want {
			t.Fatalf("%q reads as %q, not %q", form.SQL, got, want)
		}
		if at := form.Position(len(form.SQL)+1, false); at != len(sql)+1 {
			t.Fatalf("the end maps to %d", at)
		}
	})
}

// essentials returns a text's tokens without those that rerouting may add or drop.
func essentials(sql string, o sqlparse.Options) string {
	var kept []string
	depth, scanner := 0, o.NewScanner(sql)
	for t := scanner.Next(); t.Kind != sqlparse.EOFToken; t = scanner.Next() {
		switch t.Value() {
		case "(":
			depth++
		case ")":
			depth--
		case ".", "::", "seqwire", "pg_catalog", "regclass", "text", "varchar":
		default:
			kept = append(kept, t.Value())
		}
	}
	return fmt.Sprint(kept, depth)
}
