package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestKeyedInAnInstalledDatabase(t *testing.T) {
	t.Parallel()
	// The table has the sequence's name.
	s := newShard(t, `CREATE TABLE invoice (id bigserial PRIMARY KEY, tenant varchar NOT NULL, label text, UNIQUE (tenant, label));
		CREATE TABLE ticket (queue text, number bigint);
		CREATE FUNCTION number_ticket() RETURNS trigger LANGUAGE plpgsql AS $$
			BEGIN NEW.number := nextval('ticket', NEW.queue); RETURN NEW; END $$;
		CREATE TRIGGER number BEFORE INSERT ON ticket FOR EACH ROW EXECUTE FUNCTION number_ticket();
		GRANT ALL ON invoice, invoice_id_seq, ticket TO PUBLIC`)
	before := s.definition(t)
	link := testenv.NewLink(t, s.node.Addr)
	s.run(t, "install", "--callback", "postgres://"+link.Addr).ok(t)
	mustExec(t, s.store, "CREATE SEQUENCE invoice USING keyed WITH (format = '{key}/{number:2}'); CREATE SEQUENCE ticket USING keyed")
	role := url.User(plainRole(t, s.db))

	pooler := testenv.Start(t, testenv.StartPgBouncer, testenv.PgBouncerOptions{Upstream: sharedPostgres(t).Addr, User: role.Username()})
	pooled, err := url.Parse(s.direct)
	must(t, err)
	pooled.Host, pooled.RawQuery = pooler.Addr, "default_query_exec_mode=exec"

	for way, address := range map[string]string{"direct": s.direct, "proxied": s.proxied, "pooled": pooled.String()} {
		conn, tenant := connect(t, withLogin(t, address, role)), way+oddKey
		const number = "UPDATE invoice SET label = nextlabel('invoice', tenant, id::text) WHERE label IS NULL"
		_, err := conn.Exec(t.Context(), "INSERT INTO invoice (tenant) VALUES ($1), ($1)", tenant)
		must(t, err)
		mustExec(t, conn, "BEGIN; "+number+"; ROLLBACK")
		mustExec(t, conn, number)
		wantEqual(t, way, joined(t, conn, "SELECT label FROM invoice WHERE tenant = $1 ORDER BY id", tenant), tenant+"/01 "+tenant+"/02")
		wantEqual(t, way, value[int64](t, conn, "SELECT nextval('invoice', $1)", tenant), 3)
		wantEqual(t, way, value[string](t, conn, "SELECT seqwire.nextlabel('public.invoice', $1)", tenant), tenant+"/04")
		wantEqual(t, way, value[int64](t, conn, fmt.Sprintf("SELECT nextval('invoice', '%s', 't')", way)), 1)

		insert := fmt.Sprintf("INSERT INTO ticket VALUES ('%s'), ('%[1]s') RETURNING number::text", way)
		wantEqual(t, way+", by a trigger", joined(t, conn, insert), "1 2")
		lost := link.Lost()
		link.LoseReplyTo("'ticket'")
		wantEqual(t, way+", after a lost reply", joined(t, conn, insert), "3 4")
		wantEqual(t, "replies lost", link.Lost(), lost+1)

		wantError(t, conn, "42P01", "SELECT nextval('absent', 'k')")
		wantError(t, conn, "22023", "SELECT nextval('ticket', '')")
		wantError(t, conn, "25006", "SET TRANSACTION READ ONLY; SELECT nextlabel('ticket', 'k')")
		wantError(t, conn, "42501", "SELECT seqwire.ask_texts('SELECT 1', false)")
	}

	restored := sharedPostgres(t).NewDatabase(t)
	psql(t, restored, "-f", writeFile(t, "dump.sql", runProgram(t, "", testenv.Need(t, "pg_dump"), s.direct).ok(t))).ok(t)
	wantText(t, wantError(t, connect(t, restored), "42501", "INSERT INTO ticket VALUES ('direct')").Message, "a copy")

	s.run(t, "uninstall").fails(t, "number_ticket() calls nextval")
	s.run(t, "uninstall", "--force").ok(t)
	wantDefinition(t, "after uninstall", s.definition(t), before)
}

func TestInstallLeavesADatabasesOwnKeyedFunctions(t *testing.T) {
	t.Parallel()
	s := newShard(t, "CREATE FUNCTION nextval(text, text) RETURNS integer LANGUAGE sql AS 'SELECT -1'")
	before := s.definition(t)
	wantText(t, s.run(t, "install").ok(t), "seqwire.nextval")
	mustExec(t, s.store, "CREATE SEQUENCE s USING keyed")
	wantEqual(t, "its own and ours", strings.TrimSpace(psql(t, s.direct, "-c", "SELECT nextval('s', 'k'), seqwire.nextval('s', 'k')").ok(t)), "-1|1")
	s.run(t, "uninstall").ok(t)
	wantDefinition(t, "after uninstall", s.definition(t), before)
}
