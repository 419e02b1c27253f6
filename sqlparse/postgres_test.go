package sqlparse

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

var postgres = testenv.Shared(testenv.StartPostgres, testenv.Options{})

func connect(t *testing.T) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), postgres(t).URL())
	testenv.Check(t, err)
	t.Cleanup(func() { _ = conn.Conn().Close() })
	if version := conn.ParameterStatus("server_version"); !strings.HasPrefix(version, "15.") {
		testenv.Skip(t, "the grammar is that of PostgreSQL 15, and this is %s", version)
	}
	return conn
}

func queryRows(t *testing.T, conn *pgconn.PgConn, sql string) [][][]byte {
	t.Helper()
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return results[0].Rows
}

func corpus(t testing.TB, name string) []string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	testenv.Check(t, err)
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")[1:]
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, "⏎", "\n")
	}
	return lines
}

// oracle returns a function that gives PostgreSQL's verdict on the syntax of a
// text. In a failed transaction it parses the whole text and runs none of it.
func oracle(t *testing.T) func(sql string) string {
	conn := connect(t)
	_ = conn.Exec(t.Context(), "BEGIN; SELECT 1/0").Close()
	return func(sql string) string {
		const prefix = "SELECT;"
		var e *pgconn.PgError
		if err := conn.Exec(t.Context(), prefix+sql).Close(); !errors.As(err, &e) {
			t.Fatalf("%s: %v", sql, err)
		}
		if e.Code == "25P02" {
			return "valid"
		}
		return fmt.Sprintf("%s %s at %d %s", e.Code, e.Message, max(0, int(e.Position)-len(prefix)), e.Hint)
	}
}

// verdict is ours, in the form of the oracle's. It is empty where the two
// cannot be compared: PostgreSQL finds the error after parsing, or we have no tree.
func verdict(sql string) string {
	statements, err := Parse(sql)
	var e *Error
	if !errors.As(err, &e) {
		if slices.ContainsFunc(statements, isUnsupported) {
			return ""
		}
		return "valid"
	}
	for _, late := range []string{"conflicting or", "DEFAULT is", "improper relation", "invalid sequence option"} {
		if strings.HasPrefix(e.Message, late) {
			return ""
		}
	}
	position := 0
	if e.Offset >= 0 {
		position = utf8.RuneCountInString(sql[:e.Offset]) + 1
	}
	return fmt.Sprintf("%s %s at %d %s", e.Code, e.Message, position, e.Hint)
}

func isUnsupported(s Statement) bool {
	if p, ok := s.(*Prepare); ok {
		s = p.Statement
	}
	_, ok := s.(*Unsupported)
	return ok
}

func TestErrorsMatchPostgres(t *testing.T) {
	ask := oracle(t)
	for _, sql := range corpus(t, "invalid.sql") {
		if got, want := verdict(sql), ask(sql); got != want || want == "valid" {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		}
	}
	for _, sql := range corpus(t, "valid.sql") {
		if want := ask(sql); want != "valid" {
			t.Errorf("%s\nPostgreSQL says %s", sql, want)
		}
	}
}

// Valid statements with a token or two cut, added or changed must be valid or
// invalid just as PostgreSQL finds them, with the same SQLSTATE. The error may be
// at another token in a few, which stray into syntax that has no tree here.
func TestMutationsMatchPostgres(t *testing.T) {
	ask := oracle(t)
	var statements [][]string
	var words []string
	for _, sql := range corpus(t, "valid.sql") {
		var tokens []string
		for _, token := range scanAll(sql) {
			tokens = append(tokens, token.Text)
		}
		statements, words = append(statements, tokens), append(words, tokens...)
	}
	rounds := 10_000
	_, _ = fmt.Sscan(os.Getenv("SQLPARSE_MUTATIONS"), &rounds)
	random := rand.New(rand.NewPCG(1, 2))
	all, compared, elsewhere := Keywords(), 0, 0
	for range rounds {
		tokens := slices.Clone(statements[random.IntN(len(statements))])
		for n := 1 + random.IntN(2); n > 0 && len(tokens) > 1; n-- {
			i, word := 1+random.IntN(len(tokens)-1), words[random.IntN(len(words))]
			if random.IntN(4) == 0 {
				word = all[random.IntN(len(all))].Word
			}
			switch random.IntN(4) {
			case 0:
				tokens = slices.Delete(tokens, i, min(len(tokens), i+1+random.IntN(2)))
			case 1:
				tokens = slices.Insert(tokens, i, word)
			case 2:
				tokens[i] = word
			case 3:
				tokens = tokens[:i]
			}
		}
		sql := strings.Join(tokens, " ")
		got := verdict(sql)
		if got == "" {
			continue
		}
		compared++
		if want := ask(sql); got[:5] != want[:5] {
			t.Errorf("%s\n got %s\nwant %s", sql, got, want)
		} else if got != want {
			t.Logf("%s\n got %s\nwant %s", sql, got, want)
			elsewhere++
		}
	}
	t.Logf("%d mutations, %d compared, %d with the error at another token", rounds, compared, elsewhere)
	if compared < rounds*9/10 || elsewhere > rounds/500 {
		t.Error("too few mutations were compared, or too many errors are at another token")
	}
}

func TestKeywordsMatchPostgres(t *testing.T) {
	conn := connect(t)
	rows := queryRows(t, conn, "SELECT word, catcode, barelabel, quote_ident(word) FROM pg_get_keywords() ORDER BY 1")
	var want []Keyword
	for _, row := range rows {
		want = append(want, Keyword{string(row[0]), KeywordCategory(row[1][0]), row[2][0] == 't'})
		if got := QuoteIdent(string(row[0])); got != string(row[3]) {
			t.Errorf("QuoteIdent gives %s, want %s", got, row[3])
		}
	}
	if got := Keywords(); !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestStringsMatchPostgres(t *testing.T) {
	conn := connect(t)
	for _, c := range stringCases {
		setting := "on"
		if c.backslash {
			setting = "off"
		}
		queryRows(t, conn, "SET standard_conforming_strings = "+setting)
		if got := string(queryRows(t, conn, "SELECT "+c.text)[0][0]); got != c.want {
			t.Errorf("%s is %q in PostgreSQL, not %q", c.text, got, c.want)
		}
	}
}
