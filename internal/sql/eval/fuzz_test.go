package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/seqwire/seqwire/internal/sql/datum"
)

// FuzzQuery shows that planning, running and printing never panic.
func FuzzQuery(f *testing.F) {
	for _, file := range []string{"values.sql", "functions.sql", "queries.sql", "unsupported.sql"} {
		for _, sql := range corpus(f, file) {
			f.Add(sql)
		}
	}
	f.Fuzz(func(t *testing.T, sql string) { _ = tryQuery(t, sql) })
}

// tryQuery runs whatever sql is, with NULL for its parameters, and returns its error.
func tryQuery(t *testing.T, sql string) error {
	host := &testHost{manyRows: 10}
	q, err := host.plan(t.Context(), sql)
	if err == nil {
		q.limits = tight
		rows := 0
		err = each(t.Context(), q, make([]value, len(q.Params())), func(row []value) bool {
			for i, v := range row {
				if column := q.Columns()[i]; !v.IsNull() {
					datum.Append(nil, host, column.Type, datum.TextFormat, v)
					datum.Append(nil, host, column.Type, datum.BinaryFormat, v)
				}
			}
			rows++
			return rows < 100
		})
	}
	if err != nil && codeOf(err) == "" {
		t.Errorf("%s: error without a SQLSTATE: %v", sql, err)
	}
	return err
}

// TestEveryFunctionTakesExtremeValues calls each overload on the values most
// likely to break it.
func TestEveryFunctionTakesExtremeValues(t *testing.T) {
	extremes := map[datum.Type][]string{
		datum.Int2: {"0", "-1", "-32768"}, integer: {"0", "-1", "2147483647", "-2147483648"}, bigint: {"0", "-1", "-9223372036854775808"},
		datum.Float4: {"0", "nan", "3e38"}, double: {"0", "nan", "-inf", "1e308", "1e-308"}, numeric: {"0", "nan", "-inf", "1e999", "-1e-999"},
		text: {"", "é%\\", "day", "UTC"}, datum.AnyArray: {"{}", "{NULL,é}"}, boolean: {"t"}, datum.UUID: {strings.Repeat("0", 32)},
		datum.Date: {"infinity", "4714-12-01 BC"}, datum.Timestamp: {"-infinity", "294276-12-31"}, timestampTZ: {"infinity", "294276-12-30", "4714-12-01 BC"},
		interval: {"0", "-2147483647 mons -2147483647 days -2562047788 hours"},
	}
	respelled := map[string]string{
		`SELECT "count"()`: "SELECT count(*)", `SELECT "json_build_object"('1'::"text")`: "SELECT json_build_object('', NULL)",
	}
	for name, overloads := range builtins() {
		for _, fn := range overloads {
			calls := [][]string{nil}
			for _, arg := range fn.Args {
				typeName := cmp.Or(map[datum.Type]string{datum.AnyArray: "_text", datum.Any: "text", datum.AnyElement: "text", datum.AnyNonArray: "int4"}[arg], arg.Name())
				var longer [][]string
				for _, call := range calls {
					for _, literal := range append([]string{"1"}, extremes[arg]...) {
						longer = append(longer, append(slices.Clip(call), fmt.Sprintf(`'%s'::"%s"`, literal, typeName)))
					}
				}
				calls = longer
			}
			var answered bool
			var sql string
			var err error
			for _, args := range calls {
				sql = fmt.Sprintf(`SELECT "%s"(%s)`, name, strings.Join(args, ", "))
				if !unicode.IsLetter(rune(name[0])) && name[0] != '_' {
					sql = strings.Join(slices.Concat([]string{"SELECT"}, args[:len(args)-1], []string{name}, args[len(args)-1:]), " ")
				}
				sql = cmp.Or(respelled[sql], sql)
				err = tryQuery(t, sql)
				answered = answered || err == nil || codeOf(err) == "0A000" // which only a function that resolved can say
			}
			if !answered {
				t.Errorf("%s%v answered no call; the last was %s: %v", name, fn.Args, sql, err)
			}
		}
	}
}
