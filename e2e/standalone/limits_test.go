package standalone

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// TestStatedLimitsAreTheRealOnes goes to each limit of the manual, and one past it.
func TestStatedLimitsAreTheRealOnes(t *testing.T) {
	t.Parallel()
	repeated := func(format, separator string) func(int) string {
		return func(n int) string {
			parts := make([]string, n)
			for i := range parts {
				parts[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
			}
			return strings.Join(parts, separator)
		}
	}
	within := func(before string, middle func(int) string, after string) func(int) string {
		return func(n int) string { return before + middle(n) + after }
	}
	xs := func(n int) string { return strings.Repeat("x", n) }
	nested := func(open, end string) func(int) string {
		return func(n int) string { return "SELECT " + strings.Repeat(open, n) + "1" + strings.Repeat(end, n) }
	}
	n, page := StartNode(t), manual(t)["../../docs/operations.md"]
	for name, c := range map[string]struct {
		stated string
		limit  int
		sql    func(int) string
	}{
		"parentheses":    {"1,000 levels", 1000, nested("(", ")")},
		"calls":          {"1,000 levels", 1000, nested("abs(", ")")},
		"subqueries":     {"1,000 levels", 1000, nested("(SELECT ", ")")},
		"operators":      {"1,000 levels", 1000, nested("", "+1")},
		"message":        {"| 4 MiB", 4 << 20, func(n int) string { return "--" + xs(n-3) }},
		"statements":     {"10,000, with", 10_000, repeated("PREPARE p# AS SELECT nextval('s')", ";")},
		"savepoints":     {"| 10,000 |", 10_000, within("BEGIN;", repeated("SAVEPOINT a", ";"), "")},
		"settings":       {"200, of 4,096", 200, repeated("SET my.s# = 1", ";")},
		"setting":        {"200, of 4,096", 4096, within("SET my.s = '", xs, "'")},
		"temporary":      {"| 1,000 |", 1000, repeated("CREATE TEMP SEQUENCE t#", ";")},
		"comment":        {"4,096 bytes", 4096, within("COMMENT ON SEQUENCE s IS '", xs, "'")},
		"string":         {"| 32 MB", 32 << 20, func(n int) string { return fmt.Sprintf("SELECT repeat('x', %d) IS NULL", n) }},
		"padded string":  {"| 32 MB", 32 << 20, func(n int) string { return fmt.Sprintf("SELECT rpad('', %d) IS NULL", n) }},
		"LIKE pattern":   {"| 8 kB", 8 << 10, within("SELECT 'a' LIKE '", xs, "'")},
		"regexp":         {"| 8 kB", 8 << 10, within("SELECT 'a' ~ '", xs, "'")},
		"array":          {"1,048,576 elements", 1 << 20, within("SELECT '{", repeated("1", ","), "}'::int[] IS NULL")},
		"columns":        {"1,664;", 1664, within("SELECT ", repeated("#", ","), "")},
		"arguments":      {"; 100.", 100, within("SELECT concat(", repeated("#", ","), ")")},
		"items in FROM":  {"256 `FROM` items", 256, within("SELECT FROM ", repeated("generate_series(1, 1) g#", ","), "")},
		"tables in FROM": {"256 `FROM` items", 256, within("SELECT FROM ", repeated("pg_database d#", ","), " LIMIT 1")},
	} {
		t.Run(name, func(t *testing.T) {
			WantText(t, page, c.stated)
			at := LoginRaw(t, n.Addr, "any")
			at.Query("CREATE SEQUENCE IF NOT EXISTS s")
			if replies := at.Query(c.sql(c.limit)); strings.Contains(replies, "ERROR") || strings.Contains(replies, "FATAL") {
				t.Errorf("at the limit: %s", replies[max(len(replies)-300, 0):])
			}
			past := LoginRaw(t, n.Addr, "any")
			request, err := (&pgproto3.Query{String: c.sql(c.limit + 1)}).Encode(nil)
			Must(t, err)
			_, _ = past.Conn.Write(request) // a message that is too long is cut off
			if replies := strings.Join(past.Until("Ready"), "\n"); !strings.Contains(replies, "ERROR 54") && !strings.Contains(replies, "FATAL 54") {
				t.Errorf("past the limit: %s", replies[max(len(replies)-300, 0):])
			}
		})
	}
	WantError(t, Connect(t, n.URL()), "54000", "SELECT '{"+repeated("1e999", ",")(40000)+"}'::numeric[]")
}

func TestASequenceHasAHundredGrants(t *testing.T) {
	t.Parallel()
	WantText(t, manual(t)["../../docs/operations.md"], "| 100, the owner's included |")
	users := "\"boss\" \"secret\"\n"
	for i := range 100 {
		users += fmt.Sprintf("\"u%d\" \"SCRAM-SHA-256$4096:c2FsdA==$%s:%[2]s\"\n", i, strings.Repeat("A", 43)+"=")
	}
	n := StartNode(t, "--enforce-grants", "--admin-users", "boss", "--auth-file", WriteFile(t, "users", users))
	conn := Connect(t, WithLogin(t, n.URL(), url.UserPassword("boss", "secret")))
	grants := "CREATE SEQUENCE s"
	for i := range 99 {
		grants += fmt.Sprintf("; GRANT USAGE ON s TO u%d", i)
	}
	MustExec(t, conn, grants)
	WantError(t, conn, "54000", "GRANT USAGE ON s TO u99")
}
