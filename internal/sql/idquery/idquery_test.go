package idquery

import (
	"reflect"
	"testing"

	"github.com/seqwire/seqwire/sqlparse"
)

func recognize(t *testing.T, sql string) *Shape {
	t.Helper()
	statements, err := sqlparse.Parse(sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return Recognize(statements[0].(*sqlparse.Select))
}

func TestRecognize(t *testing.T) {
	got := recognize(t, `SELECT pg_catalog.nextval($2::varchar)::bigint AS a, nextval('s'), snowflake_id() FROM generate_series('3', $1::int) g(n)`)
	want := &Shape{
		Calls: []Call{
			{Sequence: Operand{Param: 2}, Column: "a"},
			{Sequence: Operand{Text: "s"}, Column: "nextval"},
			{Snowflake: true, Column: "snowflake_id"},
		},
		First: Operand{Text: "3"}, Last: Operand{Param: 1},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAnythingMoreIsNoDraw(t *testing.T) {
	for _, sql := range []string{
		"SELECT", "SELECT nextval('s'), 1", "SELECT nextval('s')::text", "SELECT nextval('s')::int4", "SELECT nextval(16384)",
		"SELECT nextval('seq'::varchar(1))", "SELECT mine.nextval('s')", "SELECT snowflake_id(1)",
		"SELECT DISTINCT snowflake_id()", "SELECT snowflake_id() WHERE false", "SELECT snowflake_id() LIMIT 0",
		"SELECT snowflake_id() OFFSET 1", "SELECT snowflake_id() HAVING false", "SELECT snowflake_id() UNION SELECT 1",
		"SELECT snowflake_id() FROM t", "SELECT snowflake_id() FROM generate_series(1, 9, 2)",
		"SELECT snowflake_id() FROM generate_series(1, 2), generate_series(1, 2) b",
		"SELECT snowflake_id() FROM generate_series(1, 2) ORDER BY 1 DESC",
		"SELECT snowflake_id() FROM generate_series(1, 2) GROUP BY 1",
		"SELECT snowflake_id() FROM generate_series(1, 2.5)",
	} {
		if shape := recognize(t, sql); shape != nil {
			t.Errorf("%s: taken for %+v", sql, shape)
		}
	}
}
