package standalone

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestCatalogInPsql(t *testing.T) {
	ours, theirs := CatalogTwins(t)
	program := testenv.Need(t, "psql")
	run := func(url, commands string) string {
		r := RunProgram(t, commands, program, "-X", "-e", "-d", url)
		return r.Out + r.Err
	}
	var script strings.Builder
	for _, command := range []string{
		`\ds`, `\d`, `\ds shop.*`, `\ds *.ord*`, `\d orders`, `\d+ shop.carts`, `\d "Mixed Case"`, `\d shop.*`, `\d missing`,
		`\dp`, `\dp shop.*`, `\ddp`, `\dn p?blic`, `\dn+ shop`, `\dt`, `\dt+`, `\di`, `\dv`, `\dm`, `\dE`, `\dP`, `\dT`, `\dT+`, `\dD`,
		`\dy`, `\des`, `\det`, `\dew`, `\deu`, `\dRp`, `\dX`, `\drds`, `\dl`, `\dc`, `\dO`, `\da`, `\dx hstore`, `\dd`,
		`SET search_path = shop, public;`, `\d`, `\d orders`,
		`BEGIN; ALTER SEQUENCE carts RENAME TO baskets; CREATE SEQUENCE gone;`, `\ds`, `ROLLBACK;`, `\ds`,
	} {
		fmt.Fprintf(&script, "\\echo %s\n%s\n", strings.NewReplacer(`\`, "", "'", "", `"`, "").Replace(command), command)
	}
	if got, want := run(ours, script.String()), run(theirs, script.String()); got != want || strings.Contains(want, "ERROR") {
		t.Errorf("seqwire:\n%s\nPostgreSQL:\n%s", got, want)
	}

	// These list what only seqwire has.
	for command, want := range map[string][]string{
		`\ds+`:              {"public|orders|sequence|postgres|permanent||it's for orders"},
		`\d+`:               {"public|Mixed Case|sequence|postgres|permanent|"},
		`\df`:               {"public|snowflake_id|bigint||func"},
		`\df+ nextval`:      {"pg_catalog|nextval|bigint|regclass|func|volatile"},
		`\dn+`:              {"public|pg_database_owner|", "shop|postgres||the shop"},
		`\du+`:              {"postgres|Superuser", "seqwire|Cannot login"},
		`\l+`:               {"|seqwire|UTF8|"},
		`\dS`:               {"pg_catalog|pg_class|table|seqwire"},
		`\d+ pg_namespace`:  {"nspname|name||not null"},
		`\d+ seqwire.nodes`: {"ceiling|timestamp with time zone"},
		`\dTS+ int8`:        {"pg_catalog|bigint|int8|8"},
		`\dconfig+ *path`:   {`search_path|"$user", public|string|user`},
		`\dx`:               nil,
	} {
		WantText(t, Psql(t, ours, "-c", command).OK(t), want...)
	}
}

func TestCatalogQueries(t *testing.T) {
	oursURL, theirsURL := CatalogTwins(t)
	ours, theirs := Connect(t, oursURL), Connect(t, theirsURL)
	compare := func(sql string, fails bool) {
		t.Helper()
		if got, want := CatalogAnswer(t, ours, sql), CatalogAnswer(t, theirs, sql); got != want || fails != strings.HasPrefix(want, "ERROR") {
			t.Errorf("%s\nseqwire:\n%.1500s\nPostgreSQL:\n%.1500s", sql, got, want)
		}
	}
	for _, table := range Column[string](t, ours, `SELECT table_schema || '.' || table_name FROM information_schema.tables WHERE table_schema <> 'seqwire'`) {
		compare("SELECT * FROM "+table+" LIMIT 0", false)
		MustExec(t, ours, "SELECT * FROM "+table)
	}
	for _, sql := range []string{
		`SELECT * FROM pg_sequences ORDER BY 1, 2`,
		`SELECT * FROM information_schema.sequences ORDER BY 2, 3`,
		`SELECT * FROM information_schema.schemata WHERE schema_name IN ('public', 'shop') ORDER BY 2`,
		`SELECT seqrelid::regclass::text, seqtypid, seqstart, seqincrement, seqmax, seqmin, seqcache, seqcycle FROM pg_sequence ORDER BY 1`,
		`SELECT relname, relnamespace::regnamespace::text, reltype, reloftype, relowner::regrole, relam, reltablespace, reltuples,
			reltoastrelid, relhasindex, relisshared, relpersistence, relnatts, relchecks, relispopulated, relreplident, relfrozenxid,
			relacl, reloptions, relpartbound, pg_table_is_visible(oid), obj_description(oid, 'pg_class'), pg_sequence_last_value(oid)
			FROM pg_class WHERE relkind = 'S' ORDER BY 2, 1`,
		`SELECT attname, atttypid, attstattarget, attlen, attnum, attndims, attcacheoff, atttypmod, attbyval, attalign, attstorage,
			attcompression, attnotnull, atthasdef, attidentity, attgenerated, attisdropped, attislocal, attcollation, attacl
			FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0 ORDER BY attnum`,
		`SELECT classoid::regclass, objsubid, description FROM pg_description WHERE objoid > 16383 ORDER BY 3`,
		`SELECT obj_description('shop'::regnamespace, 'pg_namespace'), obj_description('orders'::regclass), obj_description('orders'::regclass, 'pg_proc')`,
		`SELECT * FROM pg_type WHERE typtype IN ('b', 'r', 'm') AND oid < 2000 AND typname NOT LIKE '\_pg\_%' ORDER BY oid`,
		`SELECT * FROM pg_range ORDER BY 1`,
		`SELECT typname, typinput = 'pg_catalog.array_in'::regproc, p.proname, format_type(t.oid, NULL), pg_type_is_visible(t.oid)
			FROM pg_type t JOIN pg_proc p ON p.oid = typreceive WHERE typname IN ('int8', '_int8', 'tstzrange') ORDER BY 1`,
		`SELECT format_type(0, 0), format_type(NULL, 1), format_type(1, NULL), format_type(1042, NULL), format_type(1042, -1), format_type(1015, 14)`,
		`SELECT * FROM pg_get_keywords()`,
		`SELECT pg_encoding_to_char(n), pg_char_to_encoding(pg_encoding_to_char(n)) FROM generate_series(-1, 43) n`,
		`SELECT datname, encoding, datistemplate, datallowconn, datconnlimit FROM pg_database WHERE datname = current_database()`,
		`SELECT rolname, rolsuper, rolcanlogin, rolconnlimit, rolpassword, pg_get_userbyid(oid) FROM pg_roles WHERE rolname = current_user`,
		`SELECT usename, usesuper, passwd, valuntil FROM pg_user WHERE usename = current_user`,
		`SELECT name, setting FROM pg_settings WHERE name IN ('max_index_keys', 'standard_conforming_strings', 'statement_timeout') ORDER BY 1`,
		`SELECT pg_get_userbyid(1), pg_table_is_visible(1), pg_table_is_visible('pg_class'::regclass), pg_my_temp_schema(), pg_get_serial_sequence('orders', 'last_value')`,
		`SELECT has_sequence_privilege('orders', 'usage, UPDATE'), has_sequence_privilege(current_user, 'shop.carts'::regclass, 'select'),
			has_table_privilege(1, 'select'), has_schema_privilege('shop', 'create'), has_database_privilege(current_database(), 'connect'),
			has_function_privilege('nextval(regclass)', 'execute'), pg_has_role('postgres', 'member')`,
	} {
		compare(sql, false)
	}
	for _, sql := range []string{
		`SELECT has_sequence_privilege('orders', 'insert')`,
		`SELECT has_sequence_privilege('pg_class', 'usage')`,
		`SELECT has_sequence_privilege('missing', 'usage')`,
		`SELECT has_sequence_privilege('nobody', 'orders', 'usage')`,
		`SELECT has_schema_privilege('missing', 'usage')`,
		`SELECT pg_get_serial_sequence('missing', 'id')`,
		`SELECT pg_get_serial_sequence('orders', 'id')`,
		`SELECT pg_sequence_last_value('pg_class')`,
		`SELECT * FROM pg_catalog.pg_missing`,
	} {
		compare(sql, true)
	}
	for _, conn := range []*pgx.Conn{ours, theirs} {
		MustExec(t, conn, `PREPARE draw (regclass) AS SELECT nextval($1)`)
		MustExec(t, conn, `CREATE TEMP SEQUENCE orders`)
	}
	compare(`SELECT name, statement, parameter_types, from_sql FROM pg_prepared_statements WHERE name = 'draw'`, false)
	compare(`SELECT relpersistence, relnamespace = pg_my_temp_schema(), pg_table_is_visible(oid) FROM pg_class WHERE relname = 'orders' ORDER BY 1`, false)
	WantError(t, ours, "0A000", "SELECT * FROM pg_stat_wal")
}

func TestCatalogOfSeqwire(t *testing.T) {
	const key = "000102030405060708090a0b0c0d0e0f"
	n := StartNode(t, "--admin-users", "root", "--worker-id", "7")
	as := func(user string) *pgx.Conn {
		return Connect(t, (&url.URL{Scheme: "postgres", User: url.User(user), Host: n.Addr, Path: "/seqwire"}).String())
	}
	admin, user := as("root"), as("app")
	MustExec(t, admin, `CREATE SEQUENCE idle; CREATE SEQUENCE busy; COMMENT ON SEQUENCE busy IS 'in use';
		CREATE SEQUENCE secret USING scrambled WITH (bits = 53, key = '`+key+`');
		CREATE SEQUENCE dated USING daily WITH (digits = 4, timezone = 'Europe/Paris');
		ALTER SEQUENCE idle OWNER TO absent`)
	MustExec(t, user, `SELECT nextval('busy') FROM generate_series(1, 3)`)
	for _, c := range []struct {
		conn      *pgx.Conn
		sql, want string
	}{
		{user, `SELECT kind, description, last_value, issued, held_first, held_last - held, high_water >= held_last, step > 0, updated_at > '2020-01-01', error
			FROM seqwire.segments WHERE name = 'busy'`, "plain|in use|3|3|1|3|t|t|t|∅|"},
		{user, `SELECT high_water, last_value, is_called, held_first, held FROM seqwire.segments WHERE name = 'idle'`, "∅|1|f|∅|0|"},
		{user, `SELECT options FROM seqwire.segments WHERE name = 'dated'`, "digits = '4', timezone = 'Europe/Paris'|"},
		{user, `SELECT options FROM seqwire.segments WHERE name = 'secret'`, "bits = '53'|"},
		{admin, `SELECT options FROM seqwire.segments WHERE name = 'secret'`, "bits = '53', key = '" + key + "'|"},
		{user, `SELECT worker, workers, live, self, drifted FROM seqwire.nodes`, "7|{7}|t|t|f|"},
		{user, `SELECT rolname, rolcanlogin FROM pg_roles JOIN pg_class c ON relowner = pg_roles.oid WHERE relname = 'idle'`, "absent|f|"},
		{user, `SELECT has_sequence_privilege('busy', 'usage'), has_sequence_privilege('busy', 'update'), has_schema_privilege('public', 'create')`, "t|f|f|"},
	} {
		if _, got, _ := strings.Cut(CatalogAnswer(t, c.conn, c.sql), "\n"); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.sql, CatalogAnswer(t, c.conn, c.sql), c.want)
		}
	}
}
