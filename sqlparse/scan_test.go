package sqlparse

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func scanAll(sql string) (tokens []Token) {
	s := NewScanner(sql)
	for t := s.Next(); t.Kind != EOFToken; t = s.Next() {
		tokens = append(tokens, t)
	}
	return tokens
}

var stringCases = []struct {
	text, want string
	backslash  bool
}{
	{text: `''`},
	{text: `'it''s'`, want: "it's"},
	{text: `'a\'`, want: `a\`},
	{text: `'-- /* $$ "'`, want: `-- /* $$ "`},
	{text: "'a'\n'b' -- it's\n\n-- more\r 'c'", want: "abc"},
	{text: "''\n''''", want: "'"},
	{text: `E'\b\f\n\r\t\v\\\'''\q'`, want: "\b\f\n\r\tv\\''q"},
	{text: `e'\101\1011\7\x41\x4g\xg\8\303\251'`, want: "AA1\aA\x04gxg8é"},
	{text: `E'\u00e9\U0001F600\ud83d\ude00\é'`, want: "é😀😀é"},
	{text: "E'a'\n'\\n'", want: "a\n"},
	{text: `U&'\00e9\+01F600\d83d\de00\\'''`, want: `é😀😀\'`},
	{text: `u&'!0041!!\' /* c */ UESCAPE '!'`, want: `A!\`},
	{text: "U&'\\00'\n'41'", want: "A"},
	{text: `$$a'\$b$$`, want: `a'\$b`},
	{text: `$é1$ $$ $É1$ $é1$`, want: ` $$ $É1$ `},
	{text: `'a\'b\n'`, want: "a'b\n", backslash: true},
}

func TestStrings(t *testing.T) {
	for _, c := range stringCases {
		s := Options{BackslashEscapes: c.backslash}.NewScanner(" " + c.text + " ")
		if token := s.Next(); token.Kind != StringToken || token.Text != c.text || token.Value() != c.want {
			t.Errorf("%s: got %+v, meaning %q (%v)", c.text, token, token.Value(), s.Err())
		}
	}
	s := Options{BackslashEscapes: true}.NewScanner(`U&'a'`)
	var e *Error
	s.Next()
	if !errors.As(s.Err(), &e) || e.Code != codeUnsupported {
		t.Errorf("U&'' with backslash escapes: %v", s.Err())
	}
}

func TestTokens(t *testing.T) {
	for sql, want := range map[string]string{
		`Ab "Ab" "a""b" É a$1 U&"\0041" u&a`: `ab Ab a"b É a$1 A u & a`,
		"a/* /* */ */b--c\rd":                "a b d",
		"a=-1 a*+-b a@-b a!=b a<--c":         "a = - 1 a * + - b a @- b a <> b a <",
		"a+/*c*/b a=>b a:=b a::b 1..2":       "a + b a => b a := b a :: b 1 .. 2",
		"1.e5 .5 1. $12 $ B'01' X'fF' N'a'":  "1.e5 .5 1. 12 $ b01 xfF nchar a",
		strings.Repeat("é", 40):              strings.Repeat("é", 31),
	} {
		var values []string
		for _, token := range scanAll(sql) {
			values = append(values, token.Value())
		}
		if got := strings.Join(values, " "); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestIs(t *testing.T) {
	var got []bool
	for _, token := range scanAll(`INTO "into" 'into' intos`) {
		got = append(got, token.Is("into"))
	}
	if !slices.Equal(got, []bool{true, false, false, false}) {
		t.Errorf("got %v", got)
	}
}

func TestScannerDoesNotAllocate(t *testing.T) {
	const sql = `INSERT INTO "T" (a, b) VALUES ($1, 'it''s', E'\n', $$x$$, -1.5e3) /* c */ RETURNING Id`
	allocations := testing.AllocsPerRun(10, func() {
		s := NewScanner(sql)
		for token := s.Next(); !token.Is("returning"); token = s.Next() {
			if token.Kind == EOFToken {
				t.Fatal("no RETURNING")
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// Each sign is a token. Were the run scanned again for each, this would not end.
func TestLongRunOfSigns(t *testing.T) {
	const n = 1 << 20
	s, count := NewScanner(strings.Repeat("+-", n/2)), 0
	for s.Next().Kind != EOFToken {
		count++
	}
	if count != n {
		t.Errorf("%d tokens, want %d", count, n)
	}
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]Name{
		`Orders`:                {Name: "orders"},
		` a . "B.""c" `:         {Schema: "a", Name: `B."c`},
		`d.select.a-b`:          {Catalog: "d", Schema: "select", Name: "a-b"},
		strings.Repeat("a", 70): {Name: strings.Repeat("a", 63)},
	} {
		if got, err := ParseName(text); got != want || err != nil {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
	for text, code := range map[string]string{"": "42602", "a b": "42602", "a.": "42602", `"a`: "42602", "a.b.c.d": "42601"} {
		var e *Error
		if _, err := ParseName(text); !errors.As(err, &e) || e.Code != code {
			t.Errorf("%q: got %v, want %s", text, err, code)
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, sql := range slices.Concat(corpus(f, "valid.sql"), corpus(f, "invalid.sql")) {
		f.Add(sql, false)
	}
	for _, c := range stringCases {
		f.Add(c.text, c.backslash)
	}
	f.Fuzz(func(t *testing.T, sql string, backslash bool) {
		options := Options{BackslashEscapes: backslash}
		s, end := options.NewScanner(sql), 0
		for token := s.Next(); token.Kind != EOFToken; token = s.Next() {
			if token.Start < end || token.Text == "" || sql[token.Start:token.End()] != token.Text {
				t.Fatalf("%+v after offset %d", token, end)
			}
			end = token.End()
			if utf8.ValidString(sql) && !utf8.ValidString(token.Value()) {
				t.Fatalf("%+v means invalid UTF-8", token)
			}
		}
		if !utf8.ValidString(sql) || strings.Contains(sql, "\x00") {
			return
		}
		s = options.NewScanner(QuoteLiteral(sql))
		if got := s.Next().Value(); got != sql || s.Next().Kind != EOFToken {
			t.Fatalf("QuoteLiteral reads back as %q", got)
		}
		if name := truncate(sql); name != "" {
			tokens := scanAll(QuoteIdent(name))
			names, _ := SplitIdentifiers(QuoteIdent(name), ',')
			if len(tokens) != 1 || tokens[0].Value() != name || !reflect.DeepEqual(names, []string{name}) {
				t.Fatalf("QuoteIdent reads back as %v and %q", tokens, names)
			}
		}
	})
}
