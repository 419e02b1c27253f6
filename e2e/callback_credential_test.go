package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

const ownersPassword = "the-0wners-own-password"

// service is a PostgreSQL as a managed service offers it, behind a node that asks
// for passwords. Its databases belong to a role that is no superuser.
type service struct {
	pg    *testenv.Postgres
	node  *node
	owner string
	login *url.Userinfo
	flags []string
	store *pgx.Conn // as the owner, who is seqwire's admin
}

func newService(t *testing.T, pg *testenv.Postgres, flags ...string) *service {
	t.Helper()
	s := &service{pg: pg, owner: plainRole(t, connect(t, pg.URL()))}
	s.login = url.UserPassword(s.owner, ownersPassword)
	users := writeFile(t, "users", fmt.Sprintf("%q %q\n\"viewer\" \"pw\"\n", s.owner, ownersPassword))
	s.flags = append(flags, "--upstream", "postgres://"+pg.Addr, "--auth-file", users, "--admin-users", s.owner)
	s.node = startNode(t, s.flags...)
	s.store = connect(t, withLogin(t, s.node.URL(), s.login))
	return s
}

// database makes one with the given contents. Its URLs and db are the owner's.
func (s *service) database(t *testing.T, schema string) *shard {
	t.Helper()
	direct := s.pg.NewDatabase(t)
	superuser := connect(t, direct)
	mustExec(t, superuser, fmt.Sprintf("ALTER DATABASE %s OWNER TO %[2]s; CREATE EXTENSION dblink; GRANT USAGE ON FOREIGN DATA WRAPPER dblink_fdw TO %[2]s",
		superuser.Config().Database, s.owner))
	must(t, superuser.Close(t.Context()))
	d := s.shard(t, direct)
	mustExec(t, d.db, schema)
	return d
}

func (s *service) shard(t *testing.T, direct string) *shard {
	t.Helper()
	direct = withLogin(t, direct, s.login)
	return &shard{node: s.node, direct: direct, proxied: s.node.via(direct), db: connect(t, direct), store: s.store}
}

// adopted is database, with seqwire installed and every sequence adopted.
func (s *service) adopted(t *testing.T, schema string) *shard {
	t.Helper()
	d := s.database(t, schema)
	d.run(t, "install").ok(t)
	d.run(t, "adopt", "--all").ok(t)
	return d
}

// credential returns what a shard's callback logs in with.
func (s *shard) credential(t *testing.T) (name, password string) {
	t.Helper()
	options := column[string](t, s.db, `SELECT option_value FROM pg_user_mappings, pg_options_to_table(umoptions)
		WHERE srvname = 'seqwire_draw' ORDER BY option_name DESC`)
	wantEqual(t, "options of the user mapping", len(options), 2)
	return options[0], options[1]
}

func TestNoPasswordReachesLogsOrStatistics(t *testing.T) {
	t.Parallel()
	pg := testenv.Start(t, testenv.StartPostgres, testenv.Options{Settings: map[string]string{
		"shared_preload_libraries": "pg_stat_statements", "log_statement": "all", "log_min_duration_statement": "0", "log_parameter_max_length_on_error": "-1",
	}})
	superuser := connect(t, pg.URL())
	mustExec(t, superuser, "CREATE EXTENSION pg_stat_statements")
	s := newService(t, pg)
	credentials := func() int { return value[int](t, s.store, "SELECT count(*) FROM seqwire.credentials") }
	d := s.database(t, "SELECT")
	closed, release, err := testenv.ReservePort()
	must(t, err)
	defer release()

	d.run(t, "install", "--dry-run").ok(t)
	d.run(t, "install", "--dry-run", "--callback", closed, "--callback-timeout", "100ms").fails(t, "cannot call seqwire back")
	d.run(t, "install", "--admin-url", s.node.urlAs("viewer:pw")).fails(t, "permission denied", "--admin-users")
	wantEqual(t, "credentials after a dry run and failures", credentials(), 0)

	said := d.run(t, "install").ok(t)
	name, password := d.credential(t)
	wantEqual(t, "the credential's database", value[string](t, s.store, "SELECT database FROM seqwire.credentials WHERE name = $1", name),
		s.node.Addr+"/"+d.db.Config().Database)
	wantEqual(t, "an ID by callback", value[int64](t, d.db, "SELECT snowflake_id()") > 0, true)
	said += d.run(t, "install").ok(t)
	wantEqual(t, "credentials after a second install", credentials(), 1)
	wantEqual(t, "the owner's password is in the dump", strings.Contains(d.definition(t), ownersPassword), false)

	// A password that --callback spells out is stored, and is kept out of sight too.
	spelt := s.database(t, "SELECT")
	said += spelt.run(t, "install", "--callback", withLogin(t, s.node.URL(), s.login)).ok(t)
	_, stored := spelt.credential(t)
	wantEqual(t, "the stored password", stored, ownersPassword)

	// Only a superuser can keep it from statistics that look inside functions.
	mustExec(t, superuser, "ALTER ROLE postgres SET pg_stat_statements.track = 'all'")
	third := s.node.via(pg.NewDatabase(t))
	said += seqwire(t, "install", third, "--admin-url", withLogin(t, s.node.URL(), s.login)).ok(t)
	_, superusers := (&shard{db: connect(t, third)}).credential(t)

	statistics := value[string](t, superuser, "SELECT string_agg(query, '\n') FROM pg_stat_statements")
	wantText(t, statistics, "CREATE USER MAPPING")
	wantText(t, pg.Log(), "CREATE USER MAPPING")
	for where, text := range map[string]string{"statistics": statistics, "PostgreSQL's log": pg.Log(), "seqwire's log": s.node.Log(), "the output": said} {
		for _, secret := range []string{ownersPassword, password, superusers} {
			if strings.Contains(text, secret) || strings.Contains(text, fmt.Sprintf("%x", secret)) {
				t.Errorf("a password shows in %s", where)
			}
		}
	}
	mustExec(t, superuser, "ALTER ROLE "+s.owner+" SET pg_stat_statements.track = 'all'")
	wantText(t, d.run(t, "install").ok(t), "pg_stat_statements.track is all")
}

func TestACredentialReachesOnlyItsOwnSequences(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, pg *testenv.Postgres) {
		s := newService(t, pg)
		mustExec(t, s.store, "CREATE SEQUENCE everyones USING scrambled")
		production := s.adopted(t, "CREATE TABLE users (id serial)")
		other := s.adopted(t, "CREATE TABLE notes (id serial)")
		name, password := other.credential(t)
		wantEqual(t, "a wrong password", sqlstate(tryConnect(t, s.node.urlAs(name+":guess"))), "28P01")
		conn := connect(t, s.node.urlAs(name+":"+password))

		mustExec(t, conn, `SELECT nextval('notes_id_seq'), nextval('everyones'), snowflake_id(), seqwire.advance('notes_id_seq', 10);
			ALTER SEQUENCE notes_id_seq AS bigint`)
		users := value[uint32](t, s.store, "SELECT 'users_id_seq'::regclass::oid")
		for sql, code := range map[string]string{
			"SELECT nextval('users_id_seq')":                        "42P01",
			"SELECT last_value FROM users_id_seq":                   "42P01",
			"SELECT seqwire.advance('users_id_seq', 99)":            "42P01",
			"ALTER SEQUENCE users_id_seq AS bigint":                 "42P01",
			fmt.Sprintf("SELECT nextval(%d::oid::regclass)", users): "XX000",
			"SELECT setval('notes_id_seq', 1)":                      "42501",
			"ALTER SEQUENCE notes_id_seq RESTART":                   "42501",
			"ALTER SEQUENCE notes_id_seq MAXVALUE 50":               "42501",
			"ALTER SEQUENCE notes_id_seq RENAME TO mine":            "42501",
			"DROP SEQUENCE notes_id_seq CASCADE":                    "42501",
			"CREATE SEQUENCE more":                                  "42501",
			"SELECT seqwire.advance('everyones', 99)":               "42501",
			"SELECT seqwire.key('everyones')":                       "42501",
			"SELECT seqwire.reserve('notes_id_seq', 9)":             "42501",
			"SELECT seqwire.revoke_credential(current_user::text)":  "42501",
			"SELECT seqwire.forget_database('1/1')":                 "42501",
		} {
			wantError(t, conn, code, sql)
		}
		for _, list := range []string{"sequencename FROM pg_sequences", "name FROM seqwire.segments"} {
			wantEqual(t, list, fmt.Sprint(column[string](t, conn, "SELECT "+list+" ORDER BY 1")), "[everyones notes_id_seq]")
		}
		wantEqual(t, "credentials that it sees", value[int](t, conn, "SELECT count(*) FROM seqwire.credentials"), 0)
		drawing := connect(t, s.node.urlAs(name+":"+password)+"?options=-c%20seqwire.draw_only%3Don")
		wantError(t, drawing, "42501", "SELECT seqwire.advance('notes_id_seq', 20)")

		// A role with no grants gets what it would from PostgreSQL.
		stranger := url.User(plainRole(t, connect(t, pg.URL())))
		wantError(t, connect(t, withLogin(t, production.direct, stranger)), "42501", "SELECT seqwire.nextval('users_id_seq')")
		wantError(t, connect(t, withLogin(t, other.direct, stranger)), "42P01", "SELECT seqwire.nextval('users_id_seq')")
		mustExec(t, connect(t, withLogin(t, other.direct, stranger)), "SELECT seqwire.nextval('everyones')")
		wantEqual(t, "production's first ID", value[int](t, production.db, "INSERT INTO users DEFAULT VALUES RETURNING id"), 1)
	})
}

func TestRevokingACredential(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	storeURL := pg.NewDatabase(t)
	s := newService(t, pg, "--store", storeURL)
	link := testenv.NewLink(t, pg.Addr)
	second := startNode(t, append([]string{"--store", link.Via(storeURL)}, s.flags[2:]...)...)
	d := s.database(t, "CREATE TABLE t (id serial)")
	d.run(t, "install", "--callback", second.Addr).ok(t)
	d.run(t, "adopt", "--all").ok(t)
	const insert = "INSERT INTO t DEFAULT VALUES"
	mustExec(t, d.db, insert)

	link.Cut()
	mustExec(t, connect(t, d.direct), insert) // a new callback logs in during an outage
	link.Heal()

	name, _ := d.credential(t)
	mustExec(t, s.store, "SELECT seqwire.revoke_credential('"+name+"')")
	eventually(t, func() error {
		if _, err := d.db.Exec(t.Context(), insert); sqlstate(err) != "55000" {
			return fmt.Errorf("the open session's insert gives %w", err)
		}
		return nil
	})
	wantText(t, wantError(t, connect(t, d.direct), "55000", "SELECT snowflake_id()").Message, "revoked", "seqwire install")
	wantError(t, s.store, "42704", "SELECT seqwire.revoke_credential('"+name+"')")

	d.run(t, "install", "--callback", second.Addr).ok(t)
	mustExec(t, d.db, insert)

	wantError(t, s.store, "2BP01", "DROP SEQUENCE t_id_seq")
	wantEqual(t, "what was forgotten", value[int](t, s.store, "SELECT seqwire.forget_database(database_id) FROM seqwire.credentials"), 2)
	mustExec(t, s.store, "DROP SEQUENCE t_id_seq")
}

func TestACredentialUnderEnforcedGrants(t *testing.T) {
	t.Parallel()
	s := newService(t, sharedPostgres(t), "--enforce-grants")
	mustExec(t, s.store, "CREATE SEQUENCE private; CREATE SEQUENCE open; GRANT USAGE ON SEQUENCE open TO PUBLIC")
	d := s.adopted(t, "CREATE SCHEMA billing; CREATE TABLE billing.t (id serial)")
	mustExec(t, d.db, "INSERT INTO billing.t DEFAULT VALUES; SELECT seqwire.setval('billing.t_id_seq', 50), seqwire.nextval('open')")
	wantError(t, d.db, "42501", "SELECT seqwire.nextval('private')")

	conn := connect(t, d.proxied)
	wantEqual(t, "a deposit", nextKey(t, conn, "billing.t"), 51)
	wantEqual(t, "local answers", value[int](t, conn, "SELECT nextval('billing.t_id_seq')")+value[int](t, conn, "SELECT nextval('open')"), 52+2)
	wantEqual(t, "a deposit for a call", value[int](t, conn, "INSERT INTO billing.t VALUES (nextval('open')) RETURNING id"), 3)
	mustExec(t, conn, "SELECT snowflake_id()")
	wantEqual(t, "the callback was used", value[bool](t, conn, "SELECT dblink_get_connections() IS NOT NULL"), false)
	refused := func(name string) {
		wantError(t, conn, "42501", "SELECT nextval('"+name+"')")
		wantError(t, conn, "42501", "INSERT INTO billing.t VALUES (nextval('"+name+"'))")
	}
	refused("private")
	mustExec(t, d.store, "REVOKE USAGE ON SEQUENCE open FROM PUBLIC")
	refused("open")
	mustExec(t, conn, "INSERT INTO billing.t SELECT FROM generate_series(1, 9)")
	d.checkup(t).ok(t)
	d.run(t, "release", "--all").ok(t)
}
