package sqlparse

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// dump writes a tree without its positions and zero fields.
func dump(v reflect.Value) string {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return dump(v.Elem())
	case reflect.Slice:
		var items []string
		for i := range v.Len() {
			items = append(items, dump(v.Index(i)))
		}
		return "[" + strings.Join(items, " ") + "]"
	case reflect.Struct:
		if name, ok := v.Interface().(Name); ok {
			return name.String()
		}
		var fields []string
		for i := range v.NumField() {
			name := v.Type().Field(i).Name
			if !v.Field(i).IsZero() && !slices.Contains([]string{"At", "Span", "KindPos"}, name) {
				fields = append(fields, name+":"+dump(v.Field(i)))
			}
		}
		return v.Type().Name() + "{" + strings.Join(fields, " ") + "}"
	default:
		return fmt.Sprint(v.Interface())
	}
}

func parseOne(t *testing.T, sql string) Statement {
	t.Helper()
	statements, err := Parse(sql)
	if err != nil || len(statements) != 1 {
		t.Fatalf("%s: %d statements, %v", sql, len(statements), err)
	}
	return statements[0]
}

func tree(t *testing.T, sql string) string {
	t.Helper()
	return dump(reflect.ValueOf(parseOne(t, sql)))
}

func TestValidStatementsHaveTrees(t *testing.T) {
	for _, sql := range corpus(t, "valid.sql") {
		if s := parseOne(t, " "+sql+" ; -- c"); isUnsupported(s) || s.Text(" "+sql) != sql {
			t.Errorf("%s: got %+v", sql, s)
		}
	}
}

func TestEquivalentSpellings(t *testing.T) {
	for short, long := range map[string]string{
		"a OR b AND NOT c = d":                        "a OR (b AND (NOT (c = d)))",
		"a = b IS NULL":                               "(a = b) IS NULL",
		"a < b LIKE c || d + e * f ^ g":               "a < (b ~~ (c || (d + (e * (f ^ g)))))",
		"a - b - c ^ d ^ e":                           "(a - b) - ((c ^ d) ^ e)",
		"-a ^ b, -1::text, - -1, ~ a + b":             "(-a) ^ b, -(1::text), 1, ~ (a + b)",
		"a BETWEEN b AND c AND d":                     "(a BETWEEN b AND c) AND d",
		"a + b = ANY (c) AND d":                       "((a + b) = ANY (c)) AND d",
		`a || b COLLATE "C"`:                          `a || (b COLLATE "C")`,
		"a * b AT TIME ZONE c":                        "a * pg_catalog.timezone(c, b)",
		"a NOT ILIKE b ESCAPE c":                      "a !~~* pg_catalog.like_escape(b, c)",
		"a SIMILAR TO b":                              "a ~ pg_catalog.similar_to_escape(b)",
		"a != b, a ISNULL, a IN ((SELECT 1))":         "a <> b, a IS NULL, a IN (SELECT 1)",
		"position(a IN b), extract(year FROM a)":      "pg_catalog.position(b, a), pg_catalog.extract('year', a)",
		"trim(LEADING a FROM b), trim(a)":             "pg_catalog.ltrim(b, a), pg_catalog.btrim(a)",
		"substring(a FOR 2 FROM 1)":                   "pg_catalog.substring(a, 1, 2)",
		"int '1', CAST(a AS double precision)":        "'1'::pg_catalog.int4, a::pg_catalog.float8",
		"a::char, char 'a', a::float(24)":             "a::pg_catalog.bpchar(1), 'a'::pg_catalog.bpchar, a::pg_catalog.float4",
		"a::timestamp(1) with time zone ARRAY":        "a::pg_catalog.timestamptz(1)[]",
		"1 and, 2 b":                                  `1 AS "and", 2 AS b`,
		"1 UNION SELECT 2 INTERSECT SELECT 3":         "1 UNION (SELECT 2 INTERSECT SELECT 3)",
		"1 ORDER BY a DESC, b FETCH FIRST ROW ONLY":   "1 ORDER BY a DESC NULLS FIRST, b ASC NULLS LAST LIMIT 1",
		"* FROM a CROSS JOIN b JOIN c ON x":           "* FROM (a CROSS JOIN b) INNER JOIN c ON x",
		"* FROM a JOIN b JOIN c ON x ON y":            "* FROM a JOIN (b JOIN c ON x) ON y",
		"* FROM (TABLE t) x, ((SELECT 1) LIMIT 2) y ": "* FROM (SELECT * FROM t) x, (SELECT 1 LIMIT 2) y",
	} {
		if got, want := tree(t, "SELECT "+short), tree(t, "SELECT "+long); got != want {
			t.Errorf("%s\n got %s\nwant %s", short, got, want)
		}
	}
}

func TestTrees(t *testing.T) {
	for _, c := range [][2]string{
		{"SELECT s.f($1) x FROM t LEFT JOIN u USING (a)", "Select{Targets:[Target{Expr:Call{Name:s.f Args:[Param{Number:1}]} Alias:x}] " +
			"From:[Join{Kind:1 Left:Table{Name:t} Right:Table{Name:u} Using:[a]}]}"},
		{"CREATE TEMP SEQUENCE IF NOT EXISTS a.S INCREMENT -2 NO CYCLE USING daily WITH (digits = 5, timezone = 'UTC')",
			"CreateSequence{Name:a.s Persistence:1 IfNotExists:true Options:[SequenceOption{Name:increment Set:true Number:-2} " +
				"SequenceOption{Name:cycle}] Kind:daily Parameters:[KindParameter{Key:digits Value:5} KindParameter{Key:timezone Value:UTC}]}"},
		{"ALTER SEQUENCE s RESTART OWNED BY t.c", "AlterSequence{Name:s Options:[SequenceOption{Name:restart} SequenceOption{Name:owned_by Set:true Owner:[t c]}]}"},
		{"ALTER TABLE a.s OWNER TO b", "AlterSequence{Name:a.s Table:true Action:3 Owner:Role{Name:b}}"},
		{"DROP SEQUENCE IF EXISTS a, b.c CASCADE", "DropSequence{Names:[a b.c] IfExists:true Cascade:true}"},
		{"COMMENT ON SCHEMA a IS 'b'", "Comment{Schema:true Name:a Comment:b}"},
		{"REVOKE usage ON ALL SEQUENCES IN SCHEMA a FROM public", "Grant{Revoke:true Privileges:[usage] Object:sequence AllInSchema:true Names:[a] Roles:[Role{Keyword:public}]}"},
		{"BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY", "Transaction{Modes:[TransactionMode{Name:isolation Value:read committed} TransactionMode{Name:read_only Value:on}]}"},
		{"END AND CHAIN", "Transaction{Kind:2 Chain:true}"},
		{"ROLLBACK TO savepoint", "Transaction{Kind:6 Savepoint:savepoint}"},
		{"SET LOCAL a.b TO On, -1", "Set{Name:a.b Local:true Values:[Literal{Kind:4 Value:on} Literal{Kind:2 Value:-1}]}"},
		{"SET TIME ZONE INTERVAL '-2' HOUR", "Set{Name:timezone Values:[Literal{Kind:4 Value:INTERVAL '-2 hours'}]}"},
		{"SET SESSION AUTHORIZATION DEFAULT", "Set{Name:session_authorization}"},
		{"SHOW TRANSACTION ISOLATION LEVEL", "Show{Name:transaction_isolation}"},
		{"PREPARE p AS DELETE FROM t", "Prepare{Name:p Statement:Unsupported{Command:DELETE Offset:13}}"},
	} {
		if got := tree(t, c[0]); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestUnsupported(t *testing.T) {
	for sql, want := range map[string]string{
		"INSERT INTO t VALUES (';')":                          "INSERT",
		"CREATE UNLOGGED TABLE t (a int)":                     "CREATE TABLE",
		"CREATE UNIQUE INDEX ON t (a)":                        "CREATE INDEX",
		"DROP MATERIALIZED VIEW v":                            "DROP MATERIALIZED VIEW",
		"ALTER TABLE t ALTER a SET DEFAULT 1":                 "ALTER TABLE",
		"COMMENT ON COLUMN t.a IS 'b'":                        "COMMENT",
		"COMMIT PREPARED 'a'":                                 "COMMIT PREPARED",
		"CREATE RULE r AS ON INSERT TO t DO (SELECT; SELECT)": "CREATE RULE",
		"WITH a AS (SELECT) UPDATE t SET a = 1":               "UPDATE",
		"GRANT a TO b":                                        "GRANT: role membership",
		"SELECT row_number() OVER ()":                         "SELECT: a window function",
		"(SELECT * FROM t FOR UPDATE)":                        "SELECT: a locking clause",
		"SELECT * FROM f() AS t (a int)":                      "SELECT: a column definition list",
		"SELECT 1 GROUP BY ROLLUP (a)":                        "SELECT: a grouping set",
		"CREATE OR REPLACE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END; SELECT 2; END": "CREATE FUNCTION",
	} {
		text := sql + "; SELECT 1"
		statements, err := Parse(text)
		if err != nil || len(statements) != 2 {
			t.Errorf("%s: %d statements, %v", sql, len(statements), err)
			continue
		}
		u, ok := statements[0].(*Unsupported)
		if !ok || strings.TrimSuffix(u.Command+": "+u.Feature, ": ") != want || u.Text(text) != sql {
			t.Errorf("%s: got %+v, want %s", sql, statements[0], want)
		}
	}
}

func TestRedundantOption(t *testing.T) {
	statements, err := Parse("CREATE SEQUENCE s CYCLE NO CYCLE CYCLE START 1")
	if err != nil {
		t.Fatal(err)
	}
	if options := statements[0].(*CreateSequence).Options; len(options) != 2 || options[1].Pos() != 24 {
		t.Errorf("got %+v, want the options up to the first repeat", options)
	}
}

func TestTruncationNoticedOnce(t *testing.T) {
	name := strings.Repeat("a", 64)
	var notices []string
	options := Options{Notice: func(e *Error) { notices = append(notices, e.Code+" "+e.Message) }}
	if _, err := options.Parse("SELECT '" + name + "', " + name + " FOR UPDATE"); err != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintf(`42622 identifier "%s" will be truncated to "%s"`, name, name[:63])
	if !slices.Equal(notices, []string{want}) {
		t.Errorf("got %q", notices)
	}
}

// height counts the expressions, queries and FROM items on the longest path.
func height(v reflect.Value) (h int) {
	switch v.Kind() {
	case reflect.Interface:
		return height(v.Elem())
	case reflect.Pointer:
		if v.IsNil() {
			return 0
		}
		switch v.Interface().(type) {
		case Expr, FromItem, *Select:
			h = 1
		}
		return h + height(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			h = max(h, height(v.Index(i)))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			h = max(h, height(v.Field(i)))
		}
	default:
	}
	return h
}

func TestDepthIsBounded(t *testing.T) {
	for _, c := range []struct{ before, open, core, close string }{
		{"SELECT ", "(", "1", ")"},
		{"SELECT ", "NOT ", "a", ""},
		{"SELECT ", "f(", "1", ")"},
		{"SELECT ", "(SELECT ", "1", ")"},
		{"SELECT ARRAY", "[", "1", "]"},
		{"SELECT ", "a::t(", "1", ")"},
		{"SELECT ", "a LIKE (", "1", ") ESCAPE b"},
		{"SELECT ", "", "1", "+1"},
		{"SELECT ", "", "1", "::int"},
		{"SELECT ", "", "a", "[1]"},
		{"SELECT ", "", "a", " IS NULL"},
		{"SELECT ", "(", "1", "+1+1+1+1+1+1+1+1+1)"},
		{"SELECT ", "(", "a", " AND b OR c)"},
		{"", "(", "SELECT", ")"},
		{"", "", "SELECT", " UNION SELECT"},
		{"", "(", "SELECT", " INTERSECT SELECT UNION SELECT)"},
		{"", "WITH a AS (", "SELECT", ") SELECT"},
		{"SELECT FROM ", "", "a", " CROSS JOIN a"},
		{"SELECT FROM ", "a JOIN ", "a", " ON b"},
		{"SELECT FROM ", "(", "a", " CROSS JOIN a JOIN a ON b)"},
	} {
		for _, n := range []int{50, 120, 300, 450, maxDepth - 10, maxDepth, 100 * maxDepth} {
			statements, err := Parse(c.before + strings.Repeat(c.open, n) + c.core + strings.Repeat(c.close, n))
			var e *Error
			if errors.As(err, &e) && (e.Code != codeTooComplex || n == 50) || err == nil && n > maxDepth+1 {
				t.Errorf("%v, %d times: %v", c, n, err)
			}
			if h := height(reflect.ValueOf(statements)); h > 2*(maxDepth+2) { // a subquery is one level and two nodes
				t.Errorf("%v, %d times: a tree of height %d", c, n, h)
			}
		}
	}
	parseOne(t, "SELECT a"+strings.Repeat(" OR a = 1", 10*maxDepth)+strings.Repeat(", (1 + 1)", 10*maxDepth))
}

func TestDepthLimitIsTheStatedOne(t *testing.T) {
	for _, c := range []struct{ before, open, core, close string }{
		{"SELECT ", "(", "1", ")"},
		{"SELECT 1 WHERE ", "(", "a", ")"},
		{"SELECT ", "NOT ", "a", ""},
		{"SELECT ", "f(", "1", ")"},
		{"SELECT ", "CAST(", "1", " AS int)"},
		{"SELECT ", "CASE WHEN a THEN ", "1", " END"},
		{"SELECT ", "(SELECT ", "1", ")"},
		{"SELECT ", "EXISTS (SELECT ", "1", ")"},
		{"SELECT ARRAY", "[", "1", "]"},
		{"SELECT ", "ARRAY[", "1", "]"},
		{"SELECT ", "", "1", "+1"},
		{"SELECT ", "", "1", "::int"},
		{"", "(", "SELECT 1", ")"},
		{"", "", "SELECT 1", " UNION SELECT 1"},
		{"", "WITH a AS (", "SELECT 1", ") SELECT 1"},
		{"SELECT FROM ", "", "a", " CROSS JOIN a"},
		{"SELECT FROM ", "(SELECT FROM ", "a", ") a"},
	} {
		nested := func(n int) string { return c.before + strings.Repeat(c.open, n) + c.core + strings.Repeat(c.close, n) }
		if _, err := Parse(nested(1000) + ";" + nested(1000)); err != nil {
			t.Errorf("%v, 1,000 times: %v", c, err)
		}
		_, err := Parse(nested(1001))
		if e, ok := errors.AsType[*Error](err); !ok || e.Code != codeTooComplex {
			t.Errorf("%v, 1,001 times: got %v, want 54001", c, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, sql := range slices.Concat(corpus(f, "valid.sql"), corpus(f, "invalid.sql")) {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		_, _ = ParseType(sql)
		statements, err := Parse(sql)
		var e *Error
		if err != nil && (!errors.As(err, &e) || len(e.Code) != 5 || e.Offset < -1 || e.Offset > len(sql)) {
			t.Fatalf("bad error %#v", err)
		}
		for _, s := range statements {
			if alone := parseOne(t, s.Text(sql)); !isUnsupported(s) && dump(reflect.ValueOf(alone)) != dump(reflect.ValueOf(s)) {
				t.Fatalf("%q reads differently alone", s.Text(sql))
			}
		}
	})
}
