package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// A pg_dump records each fence as a position: the last value there is. Taken at
// its word, it would use up the sequence for every database that shares it.
func TestARestoredFenceIsNotAPosition(t *testing.T) {
	t.Parallel()
	s := newShard(t, "CREATE TABLE dumped (id serial); CREATE TABLE copied (id serial); CREATE TABLE partial (id serial); CREATE SEQUENCE imported")
	s.run(t, "install").ok(t)
	s.run(t, "adopt", "--all").ok(t)
	dump := func(args ...string) string {
		return writeFile(t, "dump.sql", runProgram(t, "", testenv.Need(t, "pg_dump"), append(args, s.direct)...).ok(t))
	}
	// This one has the tables and not the list of what is adopted.
	bare := shardBehind(t, s.node, "SELECT")
	bare.run(t, "install").ok(t)
	psql(t, bare.direct, "-f", dump("-t", "partial", "-t", "imported")).ok(t)

	t.Run("adopt", func(t *testing.T) {
		bare.run(t, "adopt", "partial_id_seq").fails(t, "last possible value", "setval")
		wantEqual(t, "next", value[int](t, s.db, "INSERT INTO partial DEFAULT VALUES RETURNING id"), 1)
		mustExec(t, bare.db, "SELECT setval('partial_id_seq', 40)")
		bare.run(t, "adopt", "partial_id_seq").ok(t)
		wantEqual(t, "next", value[int](t, bare.db, "INSERT INTO partial DEFAULT VALUES RETURNING id"), 41)
	})
	t.Run("import", func(t *testing.T) {
		seqwire(t, "import", s.node.URL(), "--from", bare.direct, "--only", "imported").fails(t, "last possible value")
		wantEqual(t, "next", value[int](t, s.store, "SELECT nextval('imported')"), 1)
	})
	t.Run("setval", func(t *testing.T) {
		conn := connect(t, s.proxied)
		mustExec(t, conn, "SELECT setval('copied_id_seq', last_value) FROM copied_id_seq")
		wantEqual(t, "next", value[int](t, conn, "INSERT INTO copied DEFAULT VALUES RETURNING id"), 1)
	})
	t.Run("a restore through the proxy", func(t *testing.T) {
		restored := s.node.via(sharedPostgres(t).NewDatabase(t))
		psql(t, restored, "-f", dump()).ok(t)
		psql(t, s.proxied, "-f", dump("--data-only", "-t", "dumped")).ok(t)
		for i, address := range []string{restored, s.proxied} {
			wantEqual(t, "next", value[int](t, connect(t, address), "INSERT INTO dumped DEFAULT VALUES RETURNING id"), 1+i)
		}
	})
}

// Without the event triggers, a dropped sequence leaves its row in seqwire.adopted. A
// dump has that row as a bare OID, which the restore may give to another sequence.
func TestADroppedSequenceIsNotTakenForAnother(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	service := newService(t, pg)
	production := service.adopted(t, "CREATE TABLE a (id serial); CREATE TABLE b (id serial); CREATE TABLE kept (id serial); CREATE TABLE renamed (id serial)")
	heirs := map[string]string{}
	for dropped, heir := range map[string]string{"a_id_seq": "kept_id_seq", "b_id_seq": "native"} {
		heirs[value[string](t, production.db, "SELECT $1::text::regclass::oid::text", dropped)] = heir
	}
	mustExec(t, production.db, `DROP TABLE a, b; CREATE SEQUENCE native START 500; ALTER SEQUENCE renamed_id_seq RENAME TO other_name;
		INSERT INTO renamed DEFAULT VALUES`)
	// In a string of several statements, another test's commit would drop a batch and leave a gap.
	mustExec(t, production.db, "INSERT INTO kept SELECT FROM generate_series(1, 7)")
	dump := func(section string) string {
		return runProgram(t, "", testenv.Need(t, "pg_dump"), "--section", section, pg.DatabaseURL(production.db.Config().Database)).ok(t)
	}
	before, data, after := dump("pre-data"), dump("data"), dump("post-data")
	restore := func() *shard {
		s, data := service.database(t, "SELECT"), data
		superuser := pg.DatabaseURL(s.db.Config().Database)
		runProgram(t, before, testenv.Need(t, "psql"), "-Xq", superuser).ok(t)
		// This stands in for the chance that the OIDs are the same.
		for old, heir := range heirs {
			oid := value[string](t, s.db, "SELECT $1::text::regclass::oid::text", heir)
			for _, helper := range column[string](t, s.db, "SELECT relname FROM pg_class WHERE relname ~ $1", "^(last|mark)_"+old+"_") {
				mustExec(t, s.db, "ALTER SEQUENCE seqwire."+helper+" RENAME TO "+strings.Replace(helper, old, oid, 1))
			}
			data = strings.NewReplacer("\n"+old+"\t", "\n"+oid+"\t", "_"+old+"_", "_"+oid+"_").Replace(data)
		}
		wantText(t, runProgram(t, data+after, testenv.Need(t, "psql"), "-Xq", superuser).err, "adopted_pkey")
		return s
	}
	rows := func(s *shard) string {
		return fmt.Sprint(column[string](t, s.db, "SELECT store_name FROM seqwire.adopted ORDER BY 1"),
			value[int](t, s.db, "SELECT count(*) FROM pg_class WHERE relname ~ '^(last|mark)_[0-9]'"))
	}
	const left = "[kept_id_seq renamed_id_seq] 4"

	laptop := restore()
	seqwire(t, "detach", laptop.direct).ok(t)
	wantEqual(t, "detached", fmt.Sprint(nextKey(t, laptop.db, "kept"), value[int](t, laptop.db, "SELECT nextval('native')")), "8 500")

	staging := restore()
	proxied := connect(t, staging.proxied)
	for i := range 2 {
		for j, conn := range []*pgx.Conn{staging.db, proxied} {
			wantEqual(t, "keys", fmt.Sprint(nextKey(t, conn, "kept"), nextKey(t, conn, "renamed")), fmt.Sprint(8+2*i+j, 2+2*i+j))
		}
		wantEqual(t, "a sequence that was never adopted", value[int](t, proxied, "SELECT nextval('native')"), 500+i)
		staging.run(t, "install").ok(t)
	}
	wantEqual(t, "after install", rows(staging), left)
	staging.run(t, "adopt", "--all").ok(t)

	production.run(t, "adopt", "kept_id_seq").ok(t)
	wantEqual(t, "after adopt", rows(production), left)
}

// A managed service is often given a dump without comments, as it refuses those on extensions.
func TestADumpWithoutCommentsIsStillAnInstallation(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	service := newService(t, pg)
	production := service.adopted(t, `CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY); INSERT INTO t DEFAULT VALUES;
		CREATE FUNCTION nextlabel(text, text) RETURNS text LANGUAGE sql AS 'SELECT $1'`)
	dump := writeFile(t, "dump.sql", runProgram(t, "", testenv.Need(t, "pg_dump"), "--no-comments", pg.DatabaseURL(production.db.Config().Database)).ok(t))
	restore := func() *shard {
		s := service.database(t, "SELECT")
		psql(t, pg.DatabaseURL(s.db.Config().Database), "-f", dump).ok(t)
		return s
	}
	laptop, staging := restore(), restore()
	seqwire(t, "detach", laptop.direct).ok(t)
	wantEqual(t, "a detached key", nextKey(t, laptop.db, "t"), 2)
	seqwire(t, "uninstall", laptop.direct).ok(t)
	wantEqual(t, "functions left", fmt.Sprint(column[string](t, laptop.db, "SELECT oid::regprocedure::text FROM pg_proc WHERE oid > 16383 AND proname ~ '^(snowflake|next)'")),
		"[nextlabel(text,text)]")

	staging.run(t, "install").ok(t)
	staging.run(t, "adopt", "--all").ok(t)
	wantEqual(t, "a shared key", nextKey(t, staging.db, "t"), 2)
	staging.status(t, service).ok(t)
}

func TestProxySuppliesOnlyWhatIsDue(t *testing.T) {
	t.Parallel()
	s := newShard(t, `CREATE TABLE t (id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, x text);
		CREATE TABLE guarded (id int GENERATED BY DEFAULT AS IDENTITY);
		CREATE TABLE pair (a bigint DEFAULT nextval('t_id_seq'), b bigint DEFAULT nextval('t_id_seq'), c bigint GENERATED ALWAYS AS (-a) STORED);
		CREATE FUNCTION twice(text) RETURNS SETOF text LANGUAGE sql AS 'VALUES ($1), ($1)';
		CREATE FUNCTION `+strings.Repeat("f", 63)+`() RETURNS SETOF text LANGUAGE sql AS 'SELECT twice(''x'')';
		CREATE FUNCTION "coalesce"(text) RETURNS SETOF text LANGUAGE sql AS 'SELECT twice($1)'`)
	s.run(t, "install").ok(t)
	s.run(t, "adopt", "--all").ok(t)

	t.Run("a refused INSERT takes no value", func(t *testing.T) {
		stranger := connect(t, withLogin(t, s.proxied, url.User(plainRole(t, s.db))))
		for _, sql := range []string{"INSERT INTO guarded VALUES (DEFAULT), (DEFAULT)", "INSERT INTO guarded DEFAULT VALUES"} {
			wantError(t, stranger, "42501", sql)
		}
		wantEqual(t, "next", value[int](t, s.db, "INSERT INTO guarded DEFAULT VALUES RETURNING id"), 1)
	})

	conn := connect(t, s.proxied)
	twoRows := func(t *testing.T, cells ...string) {
		for _, cell := range cells {
			for _, sql := range []string{"INSERT INTO t (x) VALUES (" + cell + ")", "INSERT INTO t VALUES (nextval('t_id_seq'), " + cell + ")"} {
				if tag, err := conn.Exec(t.Context(), sql); err != nil || tag.RowsAffected() != 2 {
					t.Errorf("%s: %v, %v", sql, tag, err)
				}
			}
		}
	}
	t.Run("however a set-returning function is written", func(t *testing.T) {
		twoRows(t, `TWICE /* c */ ('x')`, `public."twice"('x')`, `U&"tw\0069ce"('x')`, `U&"tw!0069ce" UESCAPE '!' ('x')`,
			strings.Repeat("f", 70)+"()", `"coalesce"('x')`, `ARRAY[twice('x')]`, `CAST(twice('x') AS text)`, `('x'::text).U&"tw\0069ce"`,
			`(ARRAY['a', 'b'])[generate_series(1, 2)]`, `ROW(1, unnest(ARRAY[1, 2]))`, `(json_each('{"a": 1, "b": 2}')).key`)
		mustExec(t, conn, `CREATE OPERATOR ## (RIGHTARG = text, FUNCTION = twice); CREATE FUNCTION twice(int, int) RETURNS SETOF int LANGUAGE sql AS 'VALUES (1), (2)';
			CREATE OPERATOR public.~~ (LEFTARG = int, RIGHTARG = int, FUNCTION = twice)`)
		twoRows(t, `## 'x'`, `OPERATOR(public.##) 'x'`, `1 LIKE 2`, `1::int LIKE 2`)
	})
	t.Run("new generations under traffic", func(t *testing.T) {
		tr := &traffic{t: t}
		tr.repeat(s.node.URL(), "SELECT seqwire.advance('t_id_seq', 1)")
		tr.repeat(s.proxied, "SELECT nextval('t_id_seq') FROM generate_series(1, 5000)", "INSERT INTO t (x) VALUES ('a'), ('b')")
		tr.repeat(s.proxied+"&default_query_exec_mode=simple_protocol", "SELECT nextval('t_id_seq') FROM generate_series(1, 5000)",
			"INSERT INTO t (id) SELECT currval('t_id_seq')")
		for range 5 {
			tr.flow()
		}
		tr.stop()
	})
	t.Run("two columns on one sequence", func(t *testing.T) {
		mustExec(t, conn, `INSERT INTO pair DEFAULT VALUES; INSERT INTO pair VALUES (DEFAULT), (nextval('t_id_seq'));
			INSERT INTO pair VALUES (DEFAULT, DEFAULT, DEFAULT), (DEFAULT, DEFAULT, DEFAULT);
			WITH w AS (INSERT INTO pair DEFAULT VALUES) INSERT INTO pair DEFAULT VALUES;
			MERGE INTO pair USING generate_series(1, 2) g ON false WHEN NOT MATCHED THEN INSERT VALUES (nextval('t_id_seq'), DEFAULT)`)
		wantEqual(t, "distinct IDs", value[int](t, conn, "SELECT count(DISTINCT id) FROM pair, unnest(ARRAY[a, b]) id"), 18)
	})
}

func TestAdoptInADatabaseThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	s := newShard(t, "SELECT")
	name := s.db.Config().Database
	mustExec(t, s.db, "CREATE DATABASE "+name+"_latin TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'")
	s.direct = strings.Replace(s.direct, "/"+name, "/"+name+"_latin", 1) + "&client_encoding=UTF8"
	s.proxied = s.node.via(s.direct)
	mustExec(t, connect(t, s.direct), "CREATE TABLE café (id serial)")
	s.run(t, "install").ok(t)
	s.run(t, "adopt", "--all").ok(t)
	for i, address := range []string{s.direct, s.proxied} {
		wantEqual(t, "next", value[int](t, connect(t, address), "INSERT INTO café DEFAULT VALUES RETURNING id"), 1+i)
	}
}
