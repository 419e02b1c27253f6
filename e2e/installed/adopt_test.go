package installed

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/seqwire/seqwire/e2e/harness"
)

const adoptedSchema = `
	CREATE SCHEMA "Odd's";
	CREATE SEQUENCE "Odd's"."a.b" INCREMENT -3 CACHE 20;
	CREATE SEQUENCE ring MAXVALUE 3 CYCLE;
	CREATE SEQUENCE unused START 500 INCREMENT 50;
	CREATE DOMAIN ticket AS bigint DEFAULT nextval('unused');
	CREATE TABLE orders (id serial PRIMARY KEY, code text DEFAULT 'N' || nextval('"Odd''s"."a.b"'));
	CREATE TABLE parted (id serial, x int) PARTITION BY LIST (x);
	CREATE TABLE part PARTITION OF parted DEFAULT;
	COMMENT ON SEQUENCE ring IS 'kept';
	INSERT INTO orders SELECT FROM generate_series(1, 5)`

func TestAdoptAndRelease(t *testing.T) {
	t.Parallel()
	s := NewShard(t, adoptedSchema)
	s.Run(t, "install").OK(t)
	before := s.Definition(t, "-N", "seqwire")
	WantText(t, s.Run(t, "adopt", "--all", "--dry-run").OK(t), "would adopt public.orders_id_seq")
	s.Run(t, "adopt", "orders_id_seq", "orders").Fails(t, "no sequence orders ")
	s.Run(t, "adopt").Fails(t, "--all")
	WantDefinition(t, "after a dry run", s.Definition(t, "-N", "seqwire"), before)
	WantEqual(t, "sequences in the store", Value[int](t, s.Store, "SELECT count(*) FROM pg_sequences"), 0)

	old := Connect(t, s.Direct)
	MustExec(t, old, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	WantText(t, s.Run(t, "adopt", "--all").OK(t), "adopted public.orders_id_seq at 5")
	WantText(t, s.Run(t, "adopt", "ring").OK(t), "adopted already")
	s.Run(t, "uninstall").Fails(t, "seqwire release")
	WantEqual(t, "with a snapshot from before", Value[string](t, old, "INSERT INTO orders DEFAULT VALUES RETURNING id || code"), "6N-61")
	MustExec(t, old, "COMMIT")

	WantEqual(t, "a partition", Value[int](t, s.DB, "INSERT INTO part (x) VALUES (1) RETURNING id"), 1)
	MustExec(t, s.DB, "CREATE TEMP TABLE tickets (id ticket)")
	WantEqual(t, "a domain", nextKey(t, s.DB, "tickets"), 500)
	WantEqual(t, "ring", fmt.Sprint(Column[int](t, s.DB, "SELECT seqwire.nextval('ring') FROM generate_series(1, 5)")), "[1 2 3 1 2]")
	for _, name := range []string{"orders_id_seq", "ring", "unused", `"Odd''s"."a.b"`} {
		WantError(t, s.DB, "2200H", "SELECT nextval('"+name+"')")
		WantError(t, s.DB, "22003", "SELECT setval('"+name+"', 1)")
	}
	WantEqual(t, "the limit in seqwire", Value[int64](t, s.Store, "SELECT max_value FROM pg_sequences WHERE sequencename = 'orders_id_seq'"), 1<<63-1)

	MustExec(t, old, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	WantText(t, s.Run(t, "release", "--all", "--dry-run").OK(t), "would release public.orders_id_seq at 6")
	WantText(t, s.Run(t, "release", "--all").OK(t), "released public.orders_id_seq at 6")
	WantText(t, s.Run(t, "release", "ring").OK(t), "not adopted")
	WantDefinition(t, "after release", s.Definition(t, "-N", "seqwire"), before)
	WantEqual(t, "with a snapshot from before", Value[int](t, old, "SELECT seqwire.nextval('orders_id_seq')"), 7)
	WantEqual(t, "next", nextKey(t, s.DB, "orders"), 8)
	MustExec(t, s.Store, "DROP SEQUENCE orders_id_seq")
}

func TestAdoptDelegatesAnIdentity(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY); INSERT INTO t DEFAULT VALUES")
	s.Run(t, "install").OK(t)
	for range 2 {
		WantText(t, s.Run(t, "adopt", "--all").OK(t), "identity column", "delegated")
	}
	WantError(t, s.DB, "428C9", "INSERT INTO t VALUES (7)")
	WantEqual(t, "its next key is in its range", Value[bool](t, s.Store, "SELECT $1 BETWEEN range_min AND range_max FROM seqwire.databases", nextKey(t, s.DB, "t")), true)
}

func TestAdoptRefusesCodeThatComputesAName(t *testing.T) {
	t.Parallel()
	s := NewShard(t, `CREATE SEQUENCE users_id_seq;
		CREATE FUNCTION next_id(t text) RETURNS bigint LANGUAGE sql AS $$ SELECT nextval(t || '_id_seq') $$;
		CREATE TABLE people (id bigint DEFAULT next_id('users'))`)
	s.Run(t, "install").OK(t)
	s.Run(t, "adopt", "--all").Fails(t, "next_id(text) calls nextval on a name that it computes", "seqwire.nextval")
	MustExec(t, s.DB, `CREATE OR REPLACE FUNCTION next_id(t text) RETURNS bigint LANGUAGE sql AS $$ SELECT seqwire.nextval(t || '_id_seq') $$;
		CREATE TABLE late (id bigint DEFAULT nextval('users_id_seq'::text))`)
	s.Run(t, "adopt", "--all").Fails(t, "table public.late calls nextval on users_id_seq")
	MustExec(t, s.DB, `DROP TABLE late;
		CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM setval('users_id_seq', NEW.id); RETURN NEW; END $$`)
	s.Run(t, "adopt", "--all").Fails(t, "follow() calls setval on users_id_seq")
	MustExec(t, s.DB, "DROP FUNCTION follow")
	s.Run(t, "adopt", "--all").OK(t)
	WantEqual(t, "a key", nextKey(t, s.DB, "people"), 1)
}

func TestAdoptJoinsWhatTheStoreHas(t *testing.T) {
	t.Parallel()
	s := NewShard(t, `
		CREATE SEQUENCE behind; CREATE SEQUENCE ahead; CREATE SEQUENCE ordered; CREATE SEQUENCE daily; CREATE SEQUENCE flake;
		CREATE SEQUENCE secret; CREATE SEQUENCE used; CREATE TABLE slim (id serial); CREATE SEQUENCE stride; CREATE SEQUENCE future;
		CREATE SEQUENCE triggered; CREATE TABLE t (id bigint);
		CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.id := nextval('triggered'); RETURN NEW; END$$;
		CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill();
		CREATE VIEW peek AS SELECT nextval('ahead');
		SELECT setval(s, 100) FROM unnest('{behind,ahead,ordered,daily,flake,used}'::regclass[]) s; SELECT setval('future', 9000000000000000000)`)
	MustExec(t, s.Store, `
		CREATE SEQUENCE behind START 500; CREATE SEQUENCE ahead; CREATE SEQUENCE ordered USING ordered; CREATE SEQUENCE daily USING daily;
		CREATE SEQUENCE flake USING snowflake; CREATE SEQUENCE secret USING scrambled WITH (bits = 40); CREATE SEQUENCE used USING scrambled;
		CREATE SEQUENCE slim_id_seq USING snowflake; CREATE SEQUENCE stride INCREMENT 50; CREATE SEQUENCE future USING snowflake`)
	s.Run(t, "install").OK(t)
	s.Run(t, "adopt", "--all").Fails(t, "used has already issued", "too large for public.slim.id", "stride has increment 1 here and 50",
		"future has reached", "function public.fill() calls nextval")
	WantEqual(t, "adopted after a refusal", Value[int](t, s.DB, "SELECT count(*) FROM seqwire.sequences"), 0)

	names := []string{"behind", "ahead", "ordered", "daily", "flake", "secret"}
	WantText(t, s.Run(t, "adopt", names...).OK(t), "view public.peek calls nextval")
	drawn := map[string]int64{}
	for _, name := range names {
		MustExec(t, s.DB, "SELECT seqwire.setval('"+name+"', 7)")
		drawn[name] = Value[int64](t, s.DB, "SELECT seqwire.nextval($1)", name)
	}
	WantEqual(t, "plain draws", fmt.Sprint(drawn["behind"], drawn["ahead"], drawn["ordered"]), "500 101 101")
	if drawn["daily"] < 2000010100000 || drawn["flake"] < 1<<50 {
		t.Fatalf("not of their kinds: %v", drawn)
	}
	s.Run(t, "release", "--all").OK(t)
	for name, last := range drawn {
		if next := Value[int64](t, s.DB, "SELECT nextval($1::text)", name); next <= last {
			t.Errorf("%s gave %d after %d", name, next, last)
		}
	}
}

func TestReleaseWhenTheStoreIsLost(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "CREATE TABLE t (id serial); CREATE TABLE busy (id serial)")
	s.Run(t, "install").OK(t)
	s.Run(t, "adopt", "--all").OK(t)
	MustExec(t, s.DB, "INSERT INTO busy SELECT FROM generate_series(1, 7)")
	MustExec(t, s.Store, "DROP SEQUENCE t_id_seq, busy_id_seq CASCADE")
	s.Run(t, "install").Fails(t, "has no sequence public.t_id_seq")
	s.Run(t, "release", "--all").Fails(t, "--last-value")
	s.Node.Kill()
	Seqwire(t, "release", s.Direct, "t_id_seq", "--last-value", "3000000000").Fails(t, "out of bounds")
	Seqwire(t, "release", s.Direct, "t_id_seq", "--last-value", "900").OK(t)
	WantEqual(t, "next", Value[int](t, s.DB, "INSERT INTO t DEFAULT VALUES RETURNING id"), 901)
	WantText(t, Seqwire(t, "release", s.Direct, "busy_id_seq", "--last-value", "3").OK(t), "busy_id_seq at 7")
	WantEqual(t, "next, after too low a value", nextKey(t, s.DB, "busy"), 8)
}

func TestAdoptInADatabaseThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	pg := SharedPostgres(t)
	Must(t, pg.Exec("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'"))
	n, direct := StartNode(t), pg.DatabaseURL("latin")
	db := Connect(t, direct+"&client_encoding=UTF8")
	MustExec(t, db, "CREATE TABLE café (id serial)")
	Seqwire(t, "install", direct, "--admin-url", n.URL(), "--app", "l'été $$").OK(t)
	Seqwire(t, "adopt", direct, "--admin-url", n.URL(), "--all").OK(t)
	WantEqual(t, "a key", nextKey(t, db, "café"), 1)
	WantEqual(t, "its name in seqwire", Value[string](t, Connect(t, n.URL()), "SELECT schemaname || '.' || sequencename FROM pg_sequences"), "l'été $$.café_id_seq")
}

var manySequences = flag.Int("sequences", 30, "how many TestAdoptMany adopts")

func TestAdoptMany(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "SELECT")
	for i := range *manySequences {
		MustExec(t, s.DB, fmt.Sprintf("CREATE TABLE t%d (id serial)", i))
	}
	s.Run(t, "install").OK(t)
	for _, step := range [][]string{{"adopt", "adopted public.", "--all"}, {"release", "released public.", "--all"}} {
		began := time.Now()
		out := s.Run(t, step[0], step[2:]...).OK(t)
		t.Logf("%s took %s", step[0], time.Since(began))
		WantEqual(t, "a line for each", strings.Count(out, step[1]) >= *manySequences, true)
	}
	WantEqual(t, "a key", nextKey(t, s.DB, "t9"), 1)
}
