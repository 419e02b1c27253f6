package installed

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// A pg_dump records each fence as a position: the last value there is. Taken at
// its word, it would use up the sequence for every database that shares it.
func TestARestoredFenceIsNotAPosition(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "CREATE TABLE dumped (id serial); CREATE TABLE copied (id serial); CREATE TABLE partial (id serial); CREATE SEQUENCE imported")
	s.Run(t, "install").OK(t)
	s.Run(t, "adopt", "--all").OK(t)
	dump := func(args ...string) string {
		return WriteFile(t, "dump.sql", RunProgram(t, "", testenv.Need(t, "pg_dump"), append(args, s.Direct)...).OK(t))
	}
	// This one has the tables and not the list of what is adopted.
	bare := ShardBehind(t, s.Node, "SELECT")
	bare.Run(t, "install").OK(t)
	Psql(t, bare.Direct, "-f", dump("-t", "partial", "-t", "imported")).OK(t)

	t.Run("adopt", func(t *testing.T) {
		bare.Run(t, "adopt", "partial_id_seq").Fails(t, "last possible value", "setval")
		WantEqual(t, "next", Value[int](t, s.DB, "INSERT INTO partial DEFAULT VALUES RETURNING id"), 1)
		MustExec(t, bare.DB, "SELECT setval('partial_id_seq', 40)")
		bare.Run(t, "adopt", "partial_id_seq").OK(t)
		WantEqual(t, "next", Value[int](t, bare.DB, "INSERT INTO partial DEFAULT VALUES RETURNING id"), 41)
	})
	t.Run("import", func(t *testing.T) {
		Seqwire(t, "import", s.Node.URL(), "--from", bare.Direct, "--only", "imported").Fails(t, "last possible value")
		WantEqual(t, "next", Value[int](t, s.Store, "SELECT nextval('imported')"), 1)
	})
	t.Run("setval", func(t *testing.T) {
		conn := Connect(t, s.Proxied)
		MustExec(t, conn, "SELECT setval('copied_id_seq', last_value) FROM copied_id_seq")
		WantEqual(t, "next", Value[int](t, conn, "INSERT INTO copied DEFAULT VALUES RETURNING id"), 1)
	})
	t.Run("a restore through the proxy", func(t *testing.T) {
		restored := s.Node.Via(SharedPostgres(t).NewDatabase(t))
		Psql(t, restored, "-f", dump()).OK(t)
		Psql(t, s.Proxied, "-f", dump("--data-only", "-t", "dumped")).OK(t)
		for i, address := range []string{restored, s.Proxied} {
			WantEqual(t, "next", Value[int](t, Connect(t, address), "INSERT INTO dumped DEFAULT VALUES RETURNING id"), 1+i)
		}
	})
}

// Without the event triggers, a dropped sequence leaves its row in seqwire.adopted. A
// dump has that row as a bare OID, which the restore may give to another sequence.
func TestADroppedSequenceIsNotTakenForAnother(t *testing.T) {
	t.Parallel()
	pg := SharedPostgres(t)
	service := NewService(t, pg)
	production := service.Adopted(t, "CREATE TABLE a (id serial); CREATE TABLE b (id serial); CREATE TABLE kept (id serial); CREATE TABLE renamed (id serial)")
	heirs := map[string]string{}
	for dropped, heir := range map[string]string{"a_id_seq": "kept_id_seq", "b_id_seq": "native"} {
		heirs[Value[string](t, production.DB, "SELECT $1::text::regclass::oid::text", dropped)] = heir
	}
	MustExec(t, production.DB, `DROP TABLE a, b; CREATE SEQUENCE native START 500; ALTER SEQUENCE renamed_id_seq RENAME TO other_name;
		INSERT INTO renamed DEFAULT VALUES`)
	// In a string of several statements, another test's commit would drop a batch and leave a gap.
	MustExec(t, production.DB, "INSERT INTO kept SELECT FROM generate_series(1, 7)")
	dump := func(section string) string {
		return RunProgram(t, "", testenv.Need(t, "pg_dump"), "--section", section, pg.DatabaseURL(production.DB.Config().Database)).OK(t)
	}
	before, data, after := dump("pre-data"), dump("data"), dump("post-data")
	restore := func() *Shard {
		s, data := service.Database(t, "SELECT"), data
		superuser := pg.DatabaseURL(s.DB.Config().Database)
		RunProgram(t, before, testenv.Need(t, "psql"), "-Xq", superuser).OK(t)
		// This stands in for the chance that the OIDs are the same.
		for old, heir := range heirs {
			oid := Value[string](t, s.DB, "SELECT $1::text::regclass::oid::text", heir)
			for _, helper := range Column[string](t, s.DB, "SELECT relname FROM pg_class WHERE relname ~ $1", "^(last|mark)_"+old+"_") {
				MustExec(t, s.DB, "ALTER SEQUENCE seqwire."+helper+" RENAME TO "+strings.Replace(helper, old, oid, 1))
			}
			data = strings.NewReplacer("\n"+old+"\t", "\n"+oid+"\t", "_"+old+"_", "_"+oid+"_").Replace(data)
		}
		WantText(t, RunProgram(t, data+after, testenv.Need(t, "psql"), "-Xq", superuser).Err, "adopted_pkey")
		return s
	}
	rows := func(s *Shard) string {
		return fmt.Sprint(Column[string](t, s.DB, "SELECT store_name FROM seqwire.adopted ORDER BY 1"),
			Value[int](t, s.DB, "SELECT count(*) FROM pg_class WHERE relname ~ '^(last|mark)_[0-9]'"))
	}
	const left = "[kept_id_seq renamed_id_seq] 4"

	laptop := restore()
	Seqwire(t, "detach", laptop.Direct).OK(t)
	WantEqual(t, "detached", fmt.Sprint(nextKey(t, laptop.DB, "kept"), Value[int](t, laptop.DB, "SELECT nextval('native')")), "8 500")

	staging := restore()
	proxied := Connect(t, staging.Proxied)
	for i := range 2 {
		for j, conn := range []*pgx.Conn{staging.DB, proxied} {
			WantEqual(t, "keys", fmt.Sprint(nextKey(t, conn, "kept"), nextKey(t, conn, "renamed")), fmt.Sprint(8+2*i+j, 2+2*i+j))
		}
		WantEqual(t, "a sequence that was never adopted", Value[int](t, proxied, "SELECT nextval('native')"), 500+i)
		staging.Run(t, "install").OK(t)
	}
	WantEqual(t, "after install", rows(staging), left)
	staging.Run(t, "adopt", "--all").OK(t)

	production.Run(t, "adopt", "kept_id_seq").OK(t)
	WantEqual(t, "after adopt", rows(production), left)
}

// A managed service is often given a dump without comments, as it refuses those on extensions.
func TestADumpWithoutCommentsIsStillAnInstallation(t *testing.T) {
	t.Parallel()
	pg := SharedPostgres(t)
	service := NewService(t, pg)
	production := service.Adopted(t, `CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY); INSERT INTO t DEFAULT VALUES;
		CREATE FUNCTION nextlabel(text, text) RETURNS text LANGUAGE sql AS 'SELECT $1'`)
	dump := WriteFile(t, "dump.sql", RunProgram(t, "", testenv.Need(t, "pg_dump"), "--no-comments", pg.DatabaseURL(production.DB.Config().Database)).OK(t))
	restore := func() *Shard {
		s := service.Database(t, "SELECT")
		Psql(t, pg.DatabaseURL(s.DB.Config().Database), "-f", dump).OK(t)
		return s
	}
	laptop, staging := restore(), restore()
	Seqwire(t, "detach", laptop.Direct).OK(t)
	WantEqual(t, "a detached key", nextKey(t, laptop.DB, "t"), 2)
	Seqwire(t, "uninstall", laptop.Direct).OK(t)
	WantEqual(t, "functions left", fmt.Sprint(Column[string](t, laptop.DB, "SELECT oid::regprocedure::text FROM pg_proc WHERE oid > 16383 AND proname ~ '^(snowflake|next)'")),
		"[nextlabel(text,text)]")

	staging.Run(t, "install").OK(t)
	staging.Run(t, "adopt", "--all").OK(t)
	WantEqual(t, "a shared key", nextKey(t, staging.DB, "t"), 2)
	staging.Status(t, service).OK(t)
}

func TestProxySuppliesOnlyWhatIsDue(t *testing.T) {
	t.Parallel()
	s := NewShard(t, `CREATE TABLE t (id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, x text);
		CREATE TABLE guarded (id int GENERATED BY DEFAULT AS IDENTITY);
		CREATE TABLE pair (a bigint DEFAULT nextval('t_id_seq'), b bigint DEFAULT nextval('t_id_seq'), c bigint GENERATED ALWAYS AS (-a) STORED);
		CREATE FUNCTION twice(text) RETURNS SETOF text LANGUAGE sql AS 'VALUES ($1), ($1)';
		CREATE FUNCTION `+strings.Repeat("f", 63)+`() RETURNS SETOF text LANGUAGE sql AS 'SELECT twice(''x'')';
		CREATE FUNCTION "coalesce"(text) RETURNS SETOF text LANGUAGE sql AS 'SELECT twice($1)'`)
	s.Run(t, "install").OK(t)
	s.Run(t, "adopt", "--all").OK(t)

	t.Run("a refused INSERT takes no value", func(t *testing.T) {
		stranger := Connect(t, WithLogin(t, s.Proxied, url.User(PlainRole(t, s.DB))))
		for _, sql := range []string{"INSERT INTO guarded VALUES (DEFAULT), (DEFAULT)", "INSERT INTO guarded DEFAULT VALUES"} {
			WantError(t, stranger, "42501", sql)
		}
		WantEqual(t, "next", Value[int](t, s.DB, "INSERT INTO guarded DEFAULT VALUES RETURNING id"), 1)
	})

	conn := Connect(t, s.Proxied)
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
		MustExec(t, conn, `CREATE OPERATOR ## (RIGHTARG = text, FUNCTION = twice); CREATE FUNCTION twice(int, int) RETURNS SETOF int LANGUAGE sql AS 'VALUES (1), (2)';
			CREATE OPERATOR public.~~ (LEFTARG = int, RIGHTARG = int, FUNCTION = twice)`)
		twoRows(t, `## 'x'`, `OPERATOR(public.##) 'x'`, `1 LIKE 2`, `1::int LIKE 2`)
	})
	t.Run("new generations under traffic", func(t *testing.T) {
		tr := &Traffic{T: t}
		tr.Repeat(s.Node.URL(), "SELECT seqwire.advance('t_id_seq', 1)")
		tr.Repeat(s.Proxied, "SELECT nextval('t_id_seq') FROM generate_series(1, 5000)", "INSERT INTO t (x) VALUES ('a'), ('b')")
		tr.Repeat(s.Proxied+"&default_query_exec_mode=simple_protocol", "SELECT nextval('t_id_seq') FROM generate_series(1, 5000)",
			"INSERT INTO t (id) SELECT currval('t_id_seq')")
		for range 5 {
			tr.Flow()
		}
		tr.Stop()
	})
	t.Run("two columns on one sequence", func(t *testing.T) {
		MustExec(t, conn, `INSERT INTO pair DEFAULT VALUES; INSERT INTO pair VALUES (DEFAULT), (nextval('t_id_seq'));
			INSERT INTO pair VALUES (DEFAULT, DEFAULT, DEFAULT), (DEFAULT, DEFAULT, DEFAULT);
			WITH w AS (INSERT INTO pair DEFAULT VALUES) INSERT INTO pair DEFAULT VALUES;
			MERGE INTO pair USING generate_series(1, 2) g ON false WHEN NOT MATCHED THEN INSERT VALUES (nextval('t_id_seq'), DEFAULT)`)
		WantEqual(t, "distinct IDs", Value[int](t, conn, "SELECT count(DISTINCT id) FROM pair, unnest(ARRAY[a, b]) id"), 18)
	})
}

func TestAdoptInADatabaseThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "SELECT")
	name := s.DB.Config().Database
	MustExec(t, s.DB, "CREATE DATABASE "+name+"_latin TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'")
	s.Direct = strings.Replace(s.Direct, "/"+name, "/"+name+"_latin", 1) + "&client_encoding=UTF8"
	s.Proxied = s.Node.Via(s.Direct)
	MustExec(t, Connect(t, s.Direct), "CREATE TABLE café (id serial)")
	s.Run(t, "install").OK(t)
	s.Run(t, "adopt", "--all").OK(t)
	for i, address := range []string{s.Direct, s.Proxied} {
		WantEqual(t, "next", Value[int](t, Connect(t, address), "INSERT INTO café DEFAULT VALUES RETURNING id"), 1+i)
	}
}
