package e2e

import (
	"database/sql"
	"fmt"
	"net/url"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// movedSequences is also what testdata/pg_dump18.sql was dumped from.
const movedSequences = `
	CREATE SCHEMA "Odd's";
	CREATE SEQUENCE "Odd's"."a.b" AS integer INCREMENT -3 CACHE 20;
	CREATE UNLOGGED SEQUENCE ring AS smallint MAXVALUE 9 CYCLE;
	CREATE SEQUENCE unused START 500 INCREMENT 50;
	CREATE SEQUENCE orders;
	COMMENT ON SEQUENCE orders IS E'it''s a \\ and\na line';
	GRANT USAGE ON SEQUENCE orders TO PUBLIC;
	SELECT setval('"Odd''s"."a.b"', -10), setval('ring', 4), setval('orders', 42);`

// wantMoved checks the definitions of movedSequences, and draws from each.
func wantMoved(t *testing.T, conn *pgx.Conn, next string) {
	t.Helper()
	wantEqual(t, "definitions", strings.Join(column[string](t, conn, `
		SELECT sequencename || ' ' || data_type::text || ' ' || start_value || ' ' || increment_by || ' ' || max_value || ' ' || cache_size || ' ' || cycle
		FROM pg_sequences ORDER BY sequencename`), "; "),
		"a.b integer -1 -3 -1 20 false; orders bigint 1 1 9223372036854775807 1 false; "+
			"ring smallint 1 1 9 1 true; unused bigint 500 50 9223372036854775807 1 false")
	wantEqual(t, "comment", value[string](t, conn, "SELECT obj_description('orders'::regclass, 'pg_class')"), "it's a \\ and\na line")
	wantEqual(t, "next values", value[string](t, conn,
		`SELECT nextval('"Odd''s"."a.b"') || ' ' || nextval('orders') || ' ' || nextval('ring') || ' ' || nextval('unused')`), next)
}

func TestRestorePgDump(t *testing.T) {
	t.Parallel()
	source := sharedPostgres(t).NewDatabase(t)
	mustExec(t, connect(t, source), movedSequences)
	fresh := writeFile(t, "dump.sql", runProgram(t, "", testenv.Need(t, "pg_dump"), source).ok(t))
	for _, script := range []string{fresh, "testdata/pg_dump18.sql"} {
		n := startNode(t)
		psql(t, n.URL(), "-f", script).ok(t)
		wantMoved(t, connect(t, n.URL()), "-13 43 5 500")
	}
}

func TestDumpRestoresAndNeverLowers(t *testing.T) {
	t.Parallel()
	source := startNode(t)
	mustExec(t, connect(t, source.URL()), movedSequences+"SELECT nextval('orders') FROM generate_series(1, 8)")
	script := writeFile(t, "dump.sql", seqwire(t, "dump", source.URL()).ok(t))
	ahead := writeFile(t, "ahead.sql", seqwire(t, "dump", source.URL(), "--gap", "100").ok(t))
	for _, target := range []string{startNode(t).URL(), sharedPostgres(t).NewDatabase(t)} {
		wantEqual(t, "warnings", psql(t, target, "-f", script).err, "")
		conn := connect(t, target)
		wantMoved(t, conn, "-13 51 5 500")
		mustExec(t, conn, `SELECT setval('"Odd''s"."a.b"', -100)`)
		psql(t, target, "-f", script).ok(t)
		wantMoved(t, conn, "-103 52 6 550")
		psql(t, target, "-f", ahead).ok(t)
		wantMoved(t, conn, "-313 151 7 5500")
	}
}

func TestDumpKinds(t *testing.T) {
	t.Parallel()
	source := startNode(t, "--admin-users", "boss", "--auth-file", writeFile(t, "users", "\"boss\" \"b\"\n\"app\" \"a\"\n"))
	boss := withLogin(t, source.URL(), url.UserPassword("boss", "b"))
	from := connect(t, boss)
	mustExec(t, from, `CREATE SEQUENCE ordered START 7 INCREMENT 2 USING ordered; CREATE SEQUENCE snowflake USING snowflake;
		CREATE SEQUENCE daily USING daily WITH (digits = 4, timezone = 'Asia/Tokyo'); CREATE SEQUENCE scrambled USING scrambled WITH (bits = 10);
		CREATE SEQUENCE new_daily USING daily; CREATE SEQUENCE new_scrambled USING scrambled`)
	draw := func(conn *pgx.Conn, name string) []int64 {
		return column[int64](t, conn, "SELECT nextval('"+name+"') FROM generate_series(1, 300)")
	}
	issued := map[string][]int64{}
	for _, name := range []string{"ordered", "snowflake", "daily", "scrambled"} {
		issued[name] = draw(from, name)
	}
	denied := seqwire(t, "dump", withLogin(t, source.URL(), url.UserPassword("app", "a")))
	denied.fails(t, "only an admin")
	wantEqual(t, "what a refused dump wrote", denied.out, "")

	script := writeFile(t, "dump.sql", seqwire(t, "dump", boss).ok(t))
	restored, imported, pg := startNode(t).URL(), startNode(t).URL(), sharedPostgres(t).NewDatabase(t)
	psql(t, restored, "-f", script).ok(t)
	psql(t, restored, "-f", script).ok(t)
	seqwire(t, "import", imported, "--from", boss, "--gap", "0").ok(t)
	seqwire(t, "import", startNode(t).URL(), "--from", boss, "--gap", "1000000").ok(t)
	psql(t, pg, "-f", script).fails(t, "USING")
	psql(t, pg, "-f", writeFile(t, "plain.sql", seqwire(t, "dump", boss, "--plain").ok(t))).ok(t)

	following := fmt.Sprint(draw(from, "scrambled"))
	for _, target := range []string{restored, imported, pg} {
		to := connect(t, target)
		for name, before := range issued {
			after := draw(to, name)
			switch {
			case name == "scrambled" && target == pg:
				wantEqual(t, "the first plain value", after[0], 1024)
			case name == "scrambled":
				wantEqual(t, "scrambled values", fmt.Sprint(after), following)
			case after[0] <= before[len(before)-1]:
				t.Errorf("%s gave %d after %d", name, after[0], before[len(before)-1])
			}
		}
	}

	mustExec(t, from, "SELECT nextval('new_scrambled')")
	seqwire(t, "dump", boss, "--plain").fails(t, "new_scrambled", "no plain sequence")
	mustExec(t, connect(t, imported), "DROP SEQUENCE scrambled; CREATE SEQUENCE scrambled USING scrambled WITH (bits = 10)")
	seqwire(t, "import", imported, "--from", boss).fails(t, "different parameters")
}

func TestImportFromPostgres(t *testing.T) {
	t.Parallel()
	source, target := sharedPostgres(t).NewDatabase(t), startNode(t).URL()
	from, to := connect(t, source), connect(t, target)
	mustExec(t, from, movedSequences+"CREATE TEMP SEQUENCE fleeting")
	wantText(t, seqwire(t, "import", target, "--from", source, "--dry-run").ok(t), "would create public.orders to go on after 1042")
	seqwire(t, "import", target, "--from", source, "--only", "orders", "--only", "nothing*").fails(t, `"nothing*"`)
	seqwire(t, "import", target, "--from", withLogin(t, source, url.User(plainRole(t, from)))).fails(t, "permission denied")
	seqwire(t, "import", source, "--from", target).fails(t, "seqwire")
	mustExec(t, to, "CREATE SEQUENCE unused")
	seqwire(t, "import", target, "--from", source).fails(t, "increment 50 in the source and 1")
	mustExec(t, to, "DROP SEQUENCE unused")
	wantEqual(t, "sequences so far", value[int](t, to, "SELECT count(*) FROM pg_sequences"), 0)

	wantText(t, seqwire(t, "import", target, "--from", source).ok(t), "the gap is only 2")
	wantMoved(t, to, "-3013 1043 7 50500")
	mustExec(t, from, "SELECT setval('orders', 5000)")
	wantText(t, seqwire(t, "import", target, "--from", source, "--gap", "10").ok(t), "advanced public.orders", "kept public.unused")
	wantMoved(t, to, "-3016 5011 8 50550")
}

func TestImportFromLeaf(t *testing.T) {
	t.Parallel()
	maria := testenv.Start(t, testenv.StartMariaDB, testenv.Options{Password: "leaf"})
	leaf, err := sql.Open("mysql", "seqwire:leaf@tcp("+maria.Addr+")/seqwire?multiStatements=true")
	must(t, err)
	defer leaf.Close()
	_, err = leaf.ExecContext(t.Context(), `
		CREATE TABLE leaf_alloc (biz_tag varchar(128) PRIMARY KEY, max_id bigint NOT NULL, step int NOT NULL, description varchar(256)) CHARSET utf8mb4;
		INSERT INTO leaf_alloc VALUES ('Order-Tag', 4001, 2000, '订单'), ('a.b', 1, 10, NULL), (REPEAT('x', 64), 1, 1, NULL)`)
	must(t, err)
	target := startNode(t).URL()
	seqwire(t, "import", target, "--from", maria.URL()).fails(t, "63 bytes")
	seqwire(t, "import", target, "--from", maria.URL(), "--table", "no`such").fails(t, "doesn't exist")
	seqwire(t, "import", target, "--from", maria.URL(), "--gap", "0", "--only", "*[^x]").ok(t)

	to := connect(t, target)
	wantEqual(t, "next values", value[string](t, to, `SELECT nextval('"Order-Tag"') || ' ' || nextval('"a.b"')`), "4001 1")
	wantEqual(t, "step and description", value[string](t, to,
		`SELECT seqcache || obj_description(seqrelid, 'pg_class') FROM pg_sequence WHERE seqrelid = '"Order-Tag"'::regclass`), "2000订单")
}

// In a cluster, last_value is ahead of the ranges that nodes hold.
func TestRestoreAndImportReachRangesThatNodesHold(t *testing.T) {
	t.Parallel()
	store := sharedPostgres(t).NewDatabase(t)
	link := testenv.NewLink(t, sharedPostgres(t).Addr)
	a, b, source := startNode(t, "--store", link.Via(store)), startNode(t, "--store", store), startNode(t)
	onA, from := connect(t, a.URL()), connect(t, source.URL())
	mustExec(t, onA, "CREATE SEQUENCE dumped CACHE 1000; CREATE SEQUENCE imported CACHE 1000")
	for _, conn := range []*pgx.Conn{onA, connect(t, b.URL())} {
		mustExec(t, conn, "SELECT nextval('dumped'), nextval('imported')")
	}
	mustExec(t, from, "CREATE SEQUENCE dumped; SELECT setval('dumped', 50)")
	psql(t, b.URL(), "-f", writeFile(t, "dump.sql", seqwire(t, "dump", source.URL()).ok(t))).ok(t)
	mustExec(t, from, "ALTER SEQUENCE dumped RENAME TO imported")
	seqwire(t, "import", b.URL(), "--from", source.URL(), "--gap", "0").ok(t)
	for _, name := range []string{"dumped", "imported"} {
		if next := value[int64](t, onA, "SELECT nextval('"+name+"')"); next <= 50 {
			t.Errorf("%s gave %d, which the source had issued", name, next)
		}
	}

	// A node that has not heard of the move could still issue those values.
	mustExec(t, from, "SELECT setval('imported', 100000)")
	link.Stall()
	seqwire(t, "import", b.URL(), "--from", source.URL()).fails(t, "run the command again")
	link.Heal()
}
