package sqltext

import (
	"fmt"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/seqwire/seqwire/sqlparse"
)

var plain sqlparse.Options

var effectCases = map[string]Effects{
	"":                                          0,
	"BEGIN":                                     0,
	"begin isolation level serializable":        Isolates,
	"BEGIN READ ONLY":                           Sets | Isolates,
	"commit":                                    Ends,
	"ROLLBACK TO s":                             Ends,
	"SET search_path = b":                       Sets,
	"SELECT set_config('role', 'x', false)":     Evaluates | Sets,
	"SELECT count(*) FROM t WHERE a IN (1)":     Evaluates,
	"SELECT set_tenant(1)":                      Evaluates | Opaque,
	"SELECT mine.count(1)":                      Evaluates | Opaque,
	"SELECT 1 INTO t":                           Evaluates | Sets,
	"UPDATE t SET id = DEFAULT":                 Evaluates | Fills,
	"INSERT INTO s.t (a) VALUES (1)":            Evaluates | Inserts | Fills,
	"COPY t (a) FROM STDIN":                     Evaluates | Fills | Copies,
	"CREATE TEMP TABLE t (a int)":               Sets,
	"DROP TABLE t":                              Sets | Defines,
	"DEALLOCATE x":                              Names,
	`SELECT "nextval"('s')`:                     Evaluates | Calls,
	"SELECT 'nextval(''x'')' -- nextval('x')":   Evaluates,
	"SELECT $q$nextval('x')$q$ /* lastval() */": Evaluates,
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

// callCases lists each call as its text, then its first argument.
var callCases = map[string][]string{
	"SELECT pg_catalog.nextval( 'a'::regclass ), lastval()":  {"pg_catalog.nextval( 'a'::regclass )", "'a'::regclass", "lastval()", ""},
	"SELECT setval(f('t', 'id'), nextval($1), true)":         {"nextval($1)", "$1", "setval(f('t', 'id'), nextval($1), true)", "f('t', 'id')"},
	"SELECT DISTINCT ON (a) nextval('s') FROM t":             {"nextval('s')", "'s'"},
	"SELECT nextval((ARRAY['a','b'])[1])":                    {"nextval((ARRAY['a','b'])[1])", "(ARRAY['a','b'])[1]"},
	"SELECT mine.nextval('a'), nextval('a', 2), nextval":     nil,
	"INSERT INTO nextval (a) VALUES (1)":                     nil,
	"WITH a AS (SELECT 1), nextval(x) AS (SELECT 1) TABLE a": nil,
	"SELECT * FROM generate_series(1, 2) nextval(x)":         nil,
	"SELECT nextval('a'":                                     nil,
}

func TestCalls(t *testing.T) {
	for sql, want := range callCases {
		var got []string
		for _, c := range Analyze(sql, plain).Statements[0].Calls {
			got = append(got, sql[c.Start:c.End], sql[c.Arg.Start:max(c.Arg.Start, c.Arg.End)])
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: calls %q, want %q", sql, got, want)
		}
	}
}

// insertCases gives "" for a text in which no Insert may be found.
var insertCases = map[string]string{
	"INSERT INTO t DEFAULT VALUES RETURNING id":                                       ".t[] 1x0 [] []",
	`insert into s."T" as x (a, "B") values (DEFAULT, 1), (2, default);`:              "s.T[a B] 2x2 [0,0 1,1] []",
	"INSERT INTO t VALUES (nextval('s')::int, snowflake_id()) ON CONFLICT DO NOTHING": ".t[] 1x2 [0,0 0,1] []",
	"INSERT INTO t VALUES (nextval($1), 1 + snowflake_id())":                          ".t[] 1x2 [] [nextval snowflake_id]",
	"INSERT INTO t (a) VALUES (generate_series(1, 3))":                                ".t[a] 1x1 [] [generate_series]",
	"INSERT INTO t (a) VALUES (($1::int[]).unnest)":                                   ".t[a] 1x1 [] [unnest]",
	"INSERT INTO t (a) OVERRIDING SYSTEM VALUE VALUES (ARRAY[1, 2])":                  ".t[a] 1x1 [] []",

	"INSERT INTO t SELECT nextval('s')":                                             "",
	"INSERT INTO t (a) (VALUES (1))":                                                "",
	"INSERT INTO t VALUES (snowflake_id()) UNION ALL SELECT 1":                      "",
	"INSERT INTO t VALUES (1), (2) ORDER BY 1 LIMIT 1":                              "",
	"INSERT INTO t VALUES (snowflake_id() + 1)":                                     "",
	"INSERT INTO t VALUES (1), (2, 3)":                                              "",
	"INSERT INTO t (a, b) VALUES (1)":                                               "",
	"INSERT INTO t (a[1]) VALUES (1)":                                               "",
	"INSERT INTO t VALUES (($1::pair).*)":                                           "",
	"INSERT INTO db.s.t VALUES (1)":                                                 "",
	"INSERT INTO t VALUES (1":                                                       "",
	"WITH x AS (INSERT INTO t VALUES (DEFAULT)) SELECT 1":                           "",
	"EXPLAIN ANALYZE INSERT INTO t VALUES (DEFAULT)":                                "",
	"PREPARE p AS INSERT INTO t VALUES (DEFAULT)":                                   "",
	"CREATE RULE r AS ON DELETE TO u DO (SELECT 1; INSERT INTO t VALUES (DEFAULT))": "",
	"CREATE FUNCTION f() RETURNS void BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; INSERT INTO t VALUES (DEFAULT); END": "",
}

func TestInserts(t *testing.T) {
	for sql, want := range insertCases {
		got := ""
		for _, s := range Analyze(sql, plain).Statements {
			if in := s.Insert; in != nil {
				var cells []string
				for _, c := range in.Cells {
					cells = append(cells, fmt.Sprint(c.Row, ",", c.Column))
				}
				got += fmt.Sprintf("%s.%s%v %dx%d %v %v", s.Target.Schema, s.Target.Name, in.Columns, in.Rows(), in.Width, cells, in.Functions)
			}
		}
		if got != want {
			t.Errorf("%s:\n got %q\nwant %q", sql, got, want)
		}
	}
}

func TestBatchParameterTypes(t *testing.T) {
	for _, c := range []struct {
		sql            string
		declared, want []uint32
	}{
		{"SELECT nextval($1) FROM generate_series(1, $2)", nil, []uint32{RegclassOID, 23}},
		{"SELECT nextval($1::text::regclass) FROM generate_series(1, $2::bigint)", nil, []uint32{25, 20}},
		{"SELECT nextval($1)", []uint32{1043}, []uint32{1043}},
		{"SELECT nextval($1)", []uint32{16}, nil},
		{"SELECT nextval($2)", nil, nil},
		{"SELECT snowflake_id() FROM generate_series($1, $2)", nil, nil},
		{"SELECT snowflake_id() FROM some_table", nil, nil},
	} {
		var got []uint32
		if b := Analyze(c.sql, plain).Batch(plain, c.declared); b != nil {
			got = b.ParamTypes
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: types %v, want %v", c.sql, got, c.want)
		}
	}
}

func TestPosition(t *testing.T) {
	const sql = "é(DEFAULT) ü x"
	edited, shifts := Apply(nil, sql, []Edit{{Span: Span{3, 10}, Before: "1"}, {Span: Span{12, 12}, Before: "long text "}}, nil)
	if want := "é(1) long text ü x"; string(edited) != want {
		t.Fatalf("edited to %q, want %q", edited, want)
	}
	for position, want := range map[int]int{1: 1, 3: 3, 4: 10, 8: 12, 16: 12, 18: 14, 19: 15} {
		if got := Position(position, sql, string(edited), shifts, true); got != want {
			t.Errorf("position %d maps to %d, want %d", position, got, want)
		}
	}
}

// FuzzAnalyze checks that what the analyser reports can be edited safely: a
// value put in each place must leave an INSERT of the same rows, each one cell
// wider, with no place left.
func FuzzAnalyze(f *testing.F) {
	for sql := range effectCases {
		f.Add(sql, false)
	}
	for sql := range callCases {
		f.Add(sql, false)
	}
	for sql := range insertCases {
		f.Add(sql, true)
	}
	f.Add("SELECT nextval($1), snowflake_id() FROM generate_series(1, $2)", false)
	f.Fuzz(func(t *testing.T, sql string, backslashes bool) {
		o := sqlparse.Options{BackslashEscapes: backslashes}
		text := Analyze(sql, o)
		if missed := Classify(sql, o) &^ text.Effects &^ Opaque; missed != 0 {
			t.Fatalf("Analyze misses the effects %b", missed)
		}
		text.Batch(o, nil)
		for i, s := range text.Statements {
			for _, c := range s.Calls {
				if c.Start > c.NameStart || c.NameStart >= c.Arg.Start || c.Func <= Setval && c.Arg.End <= c.Arg.Start || c.Arg.End >= c.End || sql[c.End-1] != ')' {
					t.Fatalf("call out of order: %+v", c)
				}
			}
			if s.Insert != nil && s.Insert.RowEnds != nil {
				checkInsert(t, text, i, o)
			}
		}
	})
}

func checkInsert(t *testing.T, text *Text, i int, o sqlparse.Options) {
	t.Helper()
	in := text.Statements[i].Insert
	var edits []Edit
	for _, c := range in.Cells {
		edits = append(edits, Edit{Span: c.Span, Before: "(0)"})
	}
	for _, end := range in.RowEnds {
		edits = append(edits, Edit{Span: Span{end, end}, Before: ", 0"})
	}
	if in.Columns != nil {
		edits = append(edits, Edit{Span: Span{in.ColumnsEnd, in.ColumnsEnd}, Before: ", added"})
	}
	SortEdits(edits)
	sql, shifts := Apply(nil, text.SQL, edits, nil)
	again := Analyze(string(sql), o)
	if len(again.Statements) != len(text.Statements) {
		t.Fatalf("%q has %d statements, not %d", sql, len(again.Statements), len(text.Statements))
	}
	got := again.Statements[i].Insert
	if got == nil || again.Statements[i].Target != text.Statements[i].Target || got.Rows() != in.Rows() || got.Width != in.Width+1 || len(got.Cells) != 0 {
		t.Fatalf("%q reads as %+v, after %+v", sql, got, in)
	}
	end := utf8.RuneCount(sql) + 1
	if at := Position(end, text.SQL, string(sql), shifts, true); at != utf8.RuneCountInString(text.SQL)+1 {
		t.Fatalf("the end maps to %d", at)
	}
}
