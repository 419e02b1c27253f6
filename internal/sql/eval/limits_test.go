package eval

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/sqlparse"
)

// count runs a query within limits, and returns how many rows it gave.
func count(t *testing.T, host *testHost, sql string, within limits) (rows int, err error) {
	t.Helper()
	q, err := host.plan(t.Context(), sql)
	if err != nil {
		return 0, err
	}
	q.limits = within
	err = each(t.Context(), q, nil, func([]value) bool { rows++; return true })
	return rows, err
}

var tight = limits{steps: 100_000, memoryBytes: 1 << 20}

func TestRunawayQueriesAreStopped(t *testing.T) {
	const work, memory = "steps of work", "MB of memory"
	const series = " FROM generate_series(1, 1000000000000) g"
	for sql, want := range map[string]string{
		"SELECT count(*)" + series:                                                                    work,
		"SELECT 1" + series + " WHERE g < 0":                                                          work,
		"SELECT 1" + series + " OFFSET 1000000000":                                                    work,
		"SELECT generate_series(1, 1000000000000) OFFSET 1000000000":                                  work,
		"SELECT count(*) FROM many a, many b":                                                         work,
		"SELECT length(repeat('x', 1000000))":                                                         work,
		"SELECT repeat('a', 10000) ~ '(a{1,100})*b'":                                                  work,
		"SELECT ARRAY(SELECT g" + series + ")":                                                        memory,
		"SELECT g" + series + " ORDER BY 1":                                                           memory,
		"SELECT DISTINCT g" + series:                                                                  memory,
		"SELECT g" + series + " GROUP BY g":                                                           memory,
		"SELECT array_agg(g)" + series:                                                                memory,
		"SELECT count(DISTINCT g)" + series:                                                           memory,
		"SELECT 1 IN (SELECT g" + series + ")":                                                        memory,
		"SELECT 1 EXCEPT SELECT g" + series:                                                           memory,
		"SELECT 1 UNION SELECT g" + series:                                                            memory,
		"SELECT 1" + series + ", generate_series(1, 1000000000) h":                                    memory,
		"WITH w AS (SELECT g" + series + ") SELECT * FROM w":                                          memory,
		"WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) TABLE t":                         memory,
		"SELECT repeat('ab', 2000000000)":                                                             "requested length too large",
		"SELECT lpad('', 2000000000)":                                                                 "requested length too large",
		"SELECT format('%999999999s', 1)":                                                             "requested length too large",
		"SELECT replace(repeat('a', 10000), 'a', repeat('b', 10000))":                                 "requested length too large",
		"SELECT 'a' ~ repeat('a', 10000)":                                                             "pattern is too complex",
		"SELECT " + strings.Repeat("(", 30) + "true" + strings.Repeat(" BETWEEN false AND true)", 30): "plan exceeds",
		"SELECT 1" + strings.Repeat(" UNION ALL SELECT 1 FROM item", 300):                             "FROM items",
	} {
		_, err := count(t, &testHost{manyRows: 1000}, sql, tight)
		if !strings.HasPrefix(string(codeOf(err)), "54") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: got %v, want class 54 and %q", sql, err, want)
		}
	}
}

func TestStreamingHasNoRowLimit(t *testing.T) {
	for _, sql := range []string{
		"SELECT draw() + g, repeat('x', 20000) FROM generate_series(1, 1000) g",
		"SELECT draw() + g FROM generate_series(1, 200000) g",
		"SELECT draw(), generate_series(1, 200000)",
	} {
		host := &testHost{}
		if rows, err := count(t, host, sql, limits{steps: 10_000}); err != nil || rows != host.drawn || rows < 1000 {
			t.Errorf("%s: %d rows and %d draws, error %v", sql, rows, host.drawn, err)
		}
	}
}

// A quadratic plan would need thousands of steps for each row.
func TestEqualityIsLinear(t *testing.T) {
	const rows = 5000
	for _, from := range []string{
		"many a JOIN many b ON a.n = b.n",
		"many a, many b, many c WHERE a.n = c.n AND c.n = b.n::int8",
		"many a LEFT JOIN many b ON a.n = b.n + 1 JOIN many c ON c.n = a.n",
		"many a, many b LEFT JOIN many c ON b.n = c.n WHERE a.n = b.n",
		"many a, many b LEFT JOIN many c ON b.n = c.n WHERE a.n = c.n",
		"many a FULL JOIN many b USING (n)",
		"many a, (SELECT n FROM many ORDER BY 1) b WHERE a.n = b.n",
		"many a WHERE EXISTS (SELECT FROM many b JOIN many c USING (n) WHERE c.n = a.n)",
		"many a WHERE n = (SELECT max(n) FROM many b WHERE b.n = a.n)",
		"many a WHERE n <= (SELECT max(n) FROM many)",
		"many a WHERE n IN (SELECT n FROM many)",
		"many a WHERE -n NOT IN (SELECT n FROM many)",
		"many a, LATERAL (SELECT FROM many b WHERE b.n = a.n) s",
	} {
		sql := fmt.Sprintf("SELECT FROM %s OFFSET %d", from, rows-1)
		if got, err := count(t, &testHost{manyRows: rows}, sql, limits{50 * rows, 1000 * rows}); err != nil || got != 1 {
			t.Errorf("%s: %d rows, error %v", sql, got, err)
		}
	}
}

func TestRowsAreComputedOnDemand(t *testing.T) {
	host := &testHost{}
	q := must(host.plan(t.Context(), "SELECT draw() FROM generate_series(1, 100)"))
	first, second := must(q.Open(t.Context(), nil)), must(q.Open(t.Context(), nil))
	if host.drawn != 0 {
		t.Fatalf("%d drawn before any row was asked for", host.drawn)
	}
	for i, cursor := range []*Cursor{first, second, first} {
		if row := must(cursor.Next(t.Context())); row[0].Int() != int64(i+1) || host.drawn != i+1 {
			t.Fatalf("row %d is %d, with %d drawn", i+1, row[0].Int(), host.drawn)
		}
	}
}

func TestCancellationEndsAQuery(t *testing.T) {
	cause := errors.New("statement timeout")
	for _, sql := range []string{
		"SELECT draw() FROM generate_series(1, 100000)",
		"SELECT count(draw()) FROM generate_series(1, 100000)",
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		host := &testHost{}
		q := must(host.plan(ctx, sql))
		cancel(cause)
		if err := each(ctx, q, nil, func([]value) bool { return true }); !errors.Is(err, cause) || host.drawn > stepsPerPoll {
			t.Errorf("%s: error %v after %d draws", sql, err, host.drawn)
		}
	}
}

func TestArguments(t *testing.T) {
	for list, want := range map[string]string{
		"1.5, 'a'":            "2 a",
		"'7', draw()":         "7 1",
		"true, 'a'":           "42804",
		"'x', 'a'":            "22P02",
		"$1, 'a'":             "42P02",
		"count(*), ''":        "42803",
		"(SELECT 1), ''":      "0A000",
		"1 IN (SELECT 1), ''": "0A000",
	} {
		args := must(sqlparse.Parse("EXECUTE p(" + list + ")"))[0].(*sqlparse.Execute).Args
		values, err := Arguments(t.Context(), &testHost{}, args, types{integer, text})
		got := string(codeOf(err))
		if err == nil {
			got = fmt.Sprint(values[0].Int(), " ", values[1].Text())
		}
		if got != want {
			t.Errorf("%s: got %s (%v), want %s", list, got, err, want)
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	s := must(sqlparse.Parse("SELECT draw() FROM generate_series(1, $1)"))[0].(*sqlparse.Select)
	b.ReportAllocs()
	for b.Loop() {
		must(Plan(b.Context(), &testHost{}, s, nil))
	}
}
