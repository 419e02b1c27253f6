package install

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
)

func TestRecallChangesOnlyCallsOnTheSequence(t *testing.T) {
	for _, c := range []struct{ sequence, native, ours string }{
		{"public.s", `nextval('public.s'::regclass)`, `seqwire.nextval('public.s'::regclass)`},
		{`public."it's"`, `nextval('public."it''s"'::regclass)`, `seqwire.nextval('public."it''s"'::regclass)`},
		{"a.s", `(nextval('a.s'::regclass) + nextval('b.s'::regclass) + currval('a.s'::regclass))`,
			`(seqwire.nextval('a.s'::regclass) + nextval('b.s'::regclass) + seqwire.currval('a.s'::regclass))`},
		{"a.s", `('nextval(''a.s''::regclass)'::text || nextval('a.s'::regclass))`,
			`('nextval(''a.s''::regclass)'::text || seqwire.nextval('a.s'::regclass))`},
		{"a.s", `public.nextval('a.s'::regclass)`, `public.nextval('a.s'::regclass)`},
		{"a.s", `public.énextval('a.s'::regclass)`, `public.énextval('a.s'::regclass)`},
		{"a.s", `"My".nextval('a.s'::regclass)`, `"My".nextval('a.s'::regclass)`},
	} {
		for _, from := range []string{c.native, c.ours} {
			if got := recall(from, c.sequence, toSeqwire); got != c.ours {
				t.Errorf("adopting %s gave %s", from, got)
			}
			if got := recall(from, c.sequence, toNative); got != c.native {
				t.Errorf("releasing %s gave %s", from, got)
			}
		}
	}
}

var straySamples = map[string]bool{
	`NEW.id := nextval('s')`:                           true,
	`SELECT pg_catalog.NEXTVAL ( 'public."s"' )`:       true,
	`EXECUTE 'SELECT nextval(''s'')'`:                  true,
	`seqwire.nextval('s') + nextval('s'::regclass)`:    true,
	`nextval(('s'::text)::regclass)`:                   true,
	`"currval"('s')`:                                   true,
	`nextval(pg_get_serial_sequence('t', 'id'))`:       true,
	`currval(pg_get_serial_sequence('public.T','id'))`: true,
	`name := 's'; RETURN nextval(name)`:                true,
	`EXECUTE format('SELECT nextval(%L)', 's')`:        true,
	`'--' || nextval('s')`:                             true,
	`seqwire.nextval('s')`:                             false,
	`nextval('s2'), nextval('other.s'), 's'`:           false,
	`nextval(pg_get_serial_sequence('t', 'other'))`:    false,
	`nextval('s', key)`:                                false,
	`my_nextval('s')`:                                  false,
	"/* nextval('s') */ -- currval('s')":               false,
}

func reachesS(all ...code) bool {
	s := &native{Sequence: sqlclient.Sequence{Name: sqlclient.Name{Schema: "public", Name: "s"}}, table: "public.t", column: "id"}
	return len(findStrays(all).of(s)) > 0
}

func TestStrayCalls(t *testing.T) {
	for source, want := range straySamples {
		if got := reachesS(code{Source: source}); got != want {
			t.Errorf("%s: got %t", source, got)
		}
	}
	inner, outer := code{Name: "inner", Source: "nextval($1)"}, code{Name: "outer", Source: "inner(TG_TABLE_NAME || '_seq') + outer()"}
	for table, want := range map[string]bool{"t": true, "u": false} {
		if got := reachesS(inner, outer, code{Source: "outer()", Table: table}); got != want {
			t.Errorf("a trigger on %s: got %t", table, got)
		}
	}
}

func FuzzStrays(f *testing.F) {
	for source := range straySamples {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if !reachesS(code{Source: "nextval('s') " + source}) {
			t.Errorf("%q hides the call before it", source)
		}
	})
}

func TestCallback(t *testing.T) {
	own, err := pgconn.ParseConfig("postgres://me:mine@a:1,b:2/shop?sslmode=prefer")
	if err != nil {
		t.Fatal(err)
	}
	for override, want := range map[string]string{
		"":                         "dbname 'seqwire', host 'a,b', port '1,2'",
		"c,[::1]:9":                "dbname 'seqwire', host 'c,::1', port '7432,9'",
		"postgres://you@c:3/other": "dbname 'seqwire', host 'c', port '3', user 'you'",
		"postgres://you:it%27s@/?sslmode=require": "dbname 'seqwire', host 'a,b', password 'it''s', port '1,2', sslmode 'require', user 'you'",
	} {
		c, err := NewCallback(own, override)
		if got := strings.ReplaceAll(c.list(), `"`, ""); err != nil || got != want {
			t.Errorf("%q: got %s, %v", override, got, err)
		}
	}
	for _, bad := range []string{"mysql://u:hunter2@c", "u:hunter2%@c", "u:hunter2@c:99999", "host=c password=hunter2", "c,:1"} {
		if _, err := NewCallback(own, bad); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}
