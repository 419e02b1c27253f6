package e2e

import (
	"bufio"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// With every data directory gone, nothing stops the cluster, and only the tables
// tell what was issued.
func testRecoverFromKeys(t *testing.T) {
	store := postgresStore(t)
	s := newShard(t, `CREATE TABLE orders (id bigserial PRIMARY KEY); CREATE TABLE lines (id int GENERATED ALWAYS AS IDENTITY);
		CREATE TABLE refunds (id bigint DEFAULT nextval('orders_id_seq')); CREATE TABLE labels (id bigint DEFAULT nextval('orders_id_seq') * 1000)`, "--store", store)
	s.run(t, "install").ok(t)
	s.run(t, "adopt", "--all").ok(t)
	db := connect(t, s.proxied)
	mustExec(t, db, "ALTER SEQUENCE lines_id_seq RENAME TO renamed_seq")
	insert := func(table string, rows int) int64 {
		return slices.Max(column[int64](t, db, fmt.Sprintf("INSERT INTO %s SELECT FROM generate_series(1, %d) RETURNING id", table, rows)))
	}
	restore := backUp(t, store)
	insert("orders", 1500)
	line := insert("lines", 1500)
	// The refund is beyond all that the database has drawn. A label is no value of the sequence.
	const refund = 50_000
	mustExec(t, db, fmt.Sprintf("INSERT INTO refunds VALUES (%d); INSERT INTO labels VALUES (9000000)", refund))

	restore()
	s.node.waitForLog("the store has lost writes")
	db = connect(t, s.proxied)
	wantError(t, db, "XX001", "INSERT INTO orders DEFAULT VALUES")
	wantError(t, connect(t, s.direct), "XX001", "INSERT INTO orders DEFAULT VALUES")
	wantEqual(t, "a query that takes no ID", value[int](t, db, "SELECT count(*) FROM orders"), 1500)

	s.node.Kill()
	must(t, os.RemoveAll(s.node.DataDir))
	restore()
	s.node.restart()
	args := []string{"recover", s.node.URL(), "--database", s.direct, "--gap", "10"}
	wantText(t, seqwire(t, append(args, "--dry-run")...).ok(t), "not stopped", "would refuse", fmt.Sprint("to ", refund+10))
	seqwire(t, append(args, "--force")...).ok(t)
	db = connect(t, s.proxied)
	wantEqual(t, "the next order", insert("orders", 1), refund+11)
	wantAbove(t, "the next line", insert("lines", 1), line+10)
}

func testRecoverDelegatedRanges(t *testing.T) {
	store, shard := postgresStore(t), sharedPostgres(t).NewDatabase(t)
	db, p := connect(t, shard), startPeer(t, store)
	mustExec(t, db, "CREATE TABLE orders (id bigserial PRIMARY KEY)")
	p.exec("CREATE SEQUENCE orders_id_seq")
	restore := backUp(t, store)
	seqwire(t, "delegate", p.URL(), "--database", shard, "--all", "--range", "50000").ok(t)
	end := value[int64](t, db, "SELECT max_value FROM pg_sequences")

	p.Kill()
	restore()
	p.revive()
	p.wantStopped("seqwire.reserve('orders_id_seq', 10)")
	seqwire(t, "recover", p.URL()).ok(t)
	wantAbove(t, "by the evidence", p.get("nextval('orders_id_seq')"), end)
	wantText(t, wantError(t, p.conn, "55000", "SELECT setval('orders_id_seq', 1)").Message, "hold ranges")

	p.Stop()
	must(t, os.RemoveAll(p.DataDir))
	restore()
	p.revive()
	seqwire(t, "recover", p.URL(), "--force", "--database", shard).ok(t)
	wantEqual(t, "by the database's bounds", p.get("nextval('orders_id_seq')"), end+1)
}

// The role is no superuser, and comes through PgBouncer while a migration runs.
func testRecoverLostApplication(t *testing.T) {
	store, db := postgresStore(t), newOwnedDatabase(t, usersTable)
	mustExec(t, connect(t, db.superURL), "CREATE TABLE unreadable (id serial)")
	f := fleet{t, startNode(t, "--store", store), []*ownedDatabase{db}}
	mustExec(t, connect(t, f.node.URL()), "CREATE SCHEMA shop; CREATE SEQUENCE shop.users_id_seq")
	restore := backUp(t, store)
	f.delegate("users_id_seq", "--range=1000", "--app=shop")
	f.loseEvidence(restore, "--store", store)
	wantText(t, f.run("recover", "--force", "--dry-run").ok(t), "from 1 to 1000, and the store lacks public.users_id_seq", "seqwire_app", "has 0 of its 2")

	pooled, err := url.Parse(db.url)
	must(t, err)
	pooler := testenv.Start(t, testenv.StartPgBouncer, testenv.PgBouncerOptions{Upstream: sharedPostgres(t).Addr, User: pooled.User.Username()})
	pooled.Host, pooled.RawQuery = pooler.Addr, "seqwire_app=shop"
	db.do("BEGIN; ALTER TABLE users ADD note text")
	command := exec.CommandContext(t.Context(), binary(t), "recover", f.node.URL(), "--force", "--database", pooled.String())
	command.Stderr = t.Output()
	out, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	wantText(t, line, "Waiting for a transaction")
	db.do("COMMIT")
	must(t, command.Wait())
	wantEqual(t, "the value after the range", value[int64](t, connect(t, f.node.URL()), "SELECT nextval('shop.users_id_seq')"), 1001)
}

// A range that reaches the limit looks like bounds that a migration has lifted.
func testRecoverLastRange(t *testing.T) {
	f := newFleet(t, "CREATE SEQUENCE up MINVALUE 900 MAXVALUE 1000; CREATE SEQUENCE down INCREMENT -1 MINVALUE -500 MAXVALUE -400; CREATE SEQUENCE whole MAXVALUE 1000")
	conn := connect(t, f.node.URL())
	mustExec(t, conn, "CREATE SEQUENCE up MAXVALUE 1000; CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE whole MAXVALUE 1000")
	wantText(t, f.run("recover").ok(t), "If that is the last range of public.up")
	wantEqual(t, "after a descending range", value[int64](t, conn, "SELECT nextval('down')"), -501)
	wantEqual(t, "a limit is no range", value[int64](t, conn, "SELECT nextval('whole')"), 1)
}
