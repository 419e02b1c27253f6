package session

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	"github.com/seqwire/seqwire/internal/sql/budget"
)

// startWithin returns a session with a budget of its own, and no statement timeout.
func startWithin(t *testing.T, bytes int64) (*Session, *recorder, *budget.Budget) {
	s, r := start(t)
	b := budget.New(bytes)
	s.memory = b.Open()
	feed(t, s, query("SET statement_timeout = 0"))
	return s, r, b
}

// trickle feeds a session as a transport does, and returns all the replies.
func trickle(t *testing.T, s *Session, r *recorder, in []byte) (replies []byte) {
	s.transport = onWrite{r, func() { replies = append(replies, r.out[max(len(r.out)-4096, 0):]...) }}
	for start, end := 0, 0; end < len(in); {
		end = min(end+32<<10, len(in))
		used, err := s.Feed(in[start:end])
		if err != nil {
			t.Fatal(err)
		}
		start += used
	}
	return replies
}

func list(item string, n int) string { return strings.Repeat(item+", ", n-1) + item }

func numbered(n int, request func(name string) []byte) (in []byte) {
	for i := range n {
		in = append(in, request(fmt.Sprint("n", i))...)
	}
	return append(in, endBatch...)
}

func TestEveryKindOfMemoryCountsAgainstTheBudget(t *testing.T) {
	const series = " FROM generate_series(1, 200000) g"
	bind := func(portal, value string) []byte {
		return encode(&pgproto3.Bind{DestinationPortal: portal, Parameters: [][]byte{[]byte(value)}})
	}
	for name, request := range map[string][]byte{
		"select list":   query("SELECT " + list("repeat('x', 100000)", 50)),
		"arguments":     query("SELECT " + list("length(repeat('x', 100000))", 50)),
		"one string":    query("SELECT length(lpad('', 5000000))"),
		"casts":         query("SELECT " + list("''::char(100000) IS NULL", 50)),
		"translate":     query("SELECT translate('a', r, r) FROM repeat('x', 600000) r"),
		"split":         query("SELECT cardinality(string_to_array(repeat('x', 200000), NULL))"),
		"array_agg":     query("SELECT cardinality(array_agg(g))" + series),
		"string_agg":    query("SELECT length(string_agg('0123456789abcdefghijklmnopqrstuvwxyz', ''))" + series),
		"sort":          query("SELECT g" + series + " ORDER BY -g LIMIT 1"),
		"reply":         query("SELECT " + list("r", 50) + " FROM repeat('x', 100000) r"),
		"parsed text":   query(strings.Repeat("SET a.b = 1;", 10000)),
		"plan":          query("SELECT " + list(strings.Repeat("(", 7)+"true"+strings.Repeat(" BETWEEN false AND true)", 7), 20)),
		"array literal": query("SELECT '{" + strings.Repeat("1,", 200000) + "1}'::int[] IS NULL"),
		"message":       encode(&pgproto3.Close{ObjectType: 'S', Name: strings.Repeat("x", 3<<20)}, &pgproto3.Sync{}),
		"parameter": bytes.Join([][]byte{
			encode(&pgproto3.Parse{Query: "SELECT $1::int[] IS NULL"}), bind("", "{"+strings.Repeat("1,", 200000)+"1}"), []byte(endBatch),
		}, nil),
		"statements": numbered(5000, func(name string) []byte { return encode(&pgproto3.Parse{Name: name, Query: "SELECT 1, 2, 3"}) }),
		"portals": append(encode(&pgproto3.Parse{Query: "SELECT $1::text"}),
			numbered(200, func(name string) []byte { return bind(name, strings.Repeat("x", 30000)) })...),
		"savepoints": append(query("BEGIN"), numbered(2000, func(name string) []byte {
			return query("SET a.b = '" + name + strings.Repeat("x", 4000) + "'; SAVEPOINT a")
		})...),
	} {
		t.Run(name, func(t *testing.T) {
			roomy, r, _ := startWithin(t, 512<<20)
			if replies := trickle(t, roomy, r, request); bytes.Contains(replies, []byte("SERROR\x00")) {
				t.Fatalf("it fails even with room: %.300q", replies[bytes.Index(replies, []byte("SERROR\x00")):])
			}
			s, r, b := startWithin(t, 4<<20)
			if replies := trickle(t, s, r, request); !bytes.Contains(replies, []byte("\x00C53200\x00")) {
				t.Fatalf("no 53200 in %.300q", replies)
			}
			trickle(t, s, r, append(query("ROLLBACK"), query("DISCARD ALL")...))
			if replies := trickle(t, s, r, query("SELECT nextval('s')")); !bytes.Contains(replies, []byte("SELECT 1\x00")) {
				t.Errorf("the connection is unusable: %q", replies)
			}
			if b.Used() > maxPlanCacheBytes+budget.AllowanceBytes {
				t.Errorf("%d bytes still count", b.Used())
			}
			s.Close()
			if b.Used() != 0 {
				t.Errorf("%d bytes count after the close", b.Used())
			}
		})
	}
}

func TestMemoryIsGivenBackAsRowsAndStatementsEnd(t *testing.T) {
	for _, sql := range []string{
		"SELECT repeat('x', 500000) || g FROM generate_series(1, 50) g",
		"SELECT (SELECT cardinality(array_agg(h)) FROM generate_series(g, 10000) h) FROM generate_series(1, 50) g",
		strings.Repeat("SELECT repeat('x', 1000000);", 20),
	} {
		s, r, _ := startWithin(t, 4<<20)
		if replies := trickle(t, s, r, query(sql)); bytes.Contains(replies, []byte("SERROR\x00")) {
			t.Errorf("%.100s: %q", sql, r.out)
		}
	}
}

func TestIDsAreServedWhileTheBudgetIsFull(t *testing.T) {
	s, r, b := startWithin(t, 4<<20)
	b.Open().Settle(8 << 20)
	requests := string(prepareAll) + string(query("SELECT nextval('s')::text, now() FROM generate_series(1, 50000)"))
	for _, request := range hotPaths {
		requests += request
	}
	if replies := trickle(t, s, r, []byte(requests)); bytes.Contains(replies, []byte("SERROR\x00")) {
		t.Errorf("%.300q", replies[bytes.Index(replies, []byte("SERROR\x00")):])
	}
}

func TestWhatCountsIsNearWhatIsUsed(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, sql := range []string{
		"SELECT 1 IN (" + list("1", 20000) + ")",
		"VALUES " + list("(1 + 1, 'a')", 10000),
		"SELECT true" + strings.Repeat(" OR length('a') = 2", 10000),
		"SELECT g FROM generate_series(1, 100000) g ORDER BY -g",
		"SELECT array_agg(g) IS NULL FROM generate_series(1, 200000) g",
		"SELECT g, count(*) FROM generate_series(1, 20000) g GROUP BY g",
	} {
		s, r, b := startWithin(t, 512<<20)
		request := encode(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Execute{MaxRows: 1})
		before := heap()
		feed(t, s, request)
		used := heap() - before
		t.Logf("%.40s: %d used, %d counted", sql, used, b.Used())
		if bytes.Contains(r.out, []byte("SERROR\x00")) || used > b.Used()*3/2 {
			t.Errorf("%.60s: %d bytes are used and %d count; the reply is %.200q", sql, used, b.Used(), r.out)
		}
	}
}
