package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func testOutage(t *testing.T, begin func(*testenv.Link)) {
	_, store, link := linkedStore(t)
	p := startPeer(t, store, "--max-step", "1000", "--outage-budget", "10s")
	p.exec("CREATE SEQUENCE s; CREATE SEQUENCE other; CREATE SEQUENCE strict USING ordered")
	p.draw("nextval('s')", 200)
	p.get("nextval('other')")
	p.awaitTrue("SELECT standby = 1000 FROM seqwire.segments WHERE name = 's'")

	begin(link)
	id := p.get("snowflake_id()")
	wantEqual(t, "the last value held", slices.Max(p.draw("nextval('s')", 1800)), 2000)

	// While these wait for the store, another connection logs in and is served.
	// A query that held it up would have to end first.
	blocked := []string{"SELECT nextval('s')", "SELECT nextval('strict')", "SELECT nextval('unheard_of')", "CREATE SEQUENCE IF NOT EXISTS late"}
	var waiting []*rawClient
	for range blocked {
		waiting = append(waiting, loginRaw(t, p.Addr, "seqwire"))
	}
	for i, c := range waiting {
		c.send(&pgproto3.Query{String: blocked[i]})
	}
	wantEqual(t, "on another connection", value[int64](t, connect(t, p.URL()), "SELECT nextval('other')"), 2)
	for _, c := range waiting {
		wantText(t, strings.Join(c.until("Ready"), "\n"), "57P03")
	}

	// A wait for the store would end in 57014.
	p.exec("SET statement_timeout = '2s'")
	wantError(t, p.conn, "57P03", "SELECT nextval('s')")
	p.exec("RESET statement_timeout")
	ids, _ := p.awaitError("57P03", "snowflake_id()")
	wantEqual(t, "from a range that is still held", p.get("nextval('other')"), 3)

	link.Heal()
	wantAbove(t, "after the outage", p.await("nextval('s')"), 2000)
	wantAbove(t, "after the outage", p.await("snowflake_id()"), slices.Max(append(ids, id)))
	p.await("nextval('strict')")
	p.exec("CREATE SEQUENCE IF NOT EXISTS late")
}

// awaitNewCeiling waits until the node has raised its ceiling in the store.
func (p *peer) awaitNewCeiling() {
	const ceiling = "SELECT ceiling FROM seqwire.nodes WHERE self"
	p.awaitTrue("SELECT ("+ceiling+") > $1", value[time.Time](p.t, p.conn, ceiling).Add(time.Second))
}

func testStorePutBack(t *testing.T) {
	store := postgresStore(t)
	admin, p := connect(t, store), startPeer(t, store, "--max-step", "1000")
	p.exec("CREATE SEQUENCE s")
	values := p.draw("nextval('s')", 1)
	wantEqual(t, "reserved", p.get("high_water FROM seqwire.segments"), 1000)
	mustExec(t, admin, "CREATE TABLE backup AS SELECT * FROM seqwire_store.records")
	values = append(values, p.draw("nextval('s')", 1099)...)
	p.awaitTrue("SELECT high_water >= 2000 FROM seqwire.segments")
	p.awaitNewCeiling()
	id := p.get("snowflake_id()")
	mustExec(t, admin, "TRUNCATE seqwire_store.records; INSERT INTO seqwire_store.records SELECT * FROM backup")

	// The node may serve what it holds until it next reads the record.
	for {
		v, err := p.try("nextval('s')")
		if err != nil {
			wantEqual(t, "SQLSTATE", sqlstate(err), "XX001")
			break
		}
		values = append(values, v)
		if len(values) > 3000 {
			t.Fatal("the node has reserved again from a store that went backward")
		}
	}
	wantSpaced(t, values, 1)
	e := wantError(t, p.conn, "XX001", "SELECT nextval('s')")
	wantText(t, e.Message+e.Hint, "went backward", "seqwire recover")
	wantError(t, p.conn, "XX001", "SELECT snowflake_id()")

	seqwire(t, "recover", p.URL()).ok(t)
	wantAbove(t, "after the recovery", p.get("nextval('s')"), slices.Max(values))
	wantAbove(t, "after the recovery", p.await("snowflake_id()"), id)
}

func testStoreWiped(t *testing.T) {
	store := postgresStore(t)
	p := startPeer(t, store)
	p.exec("CREATE SEQUENCE s")
	p.get("nextval('s')")
	id := p.get("snowflake_id()")
	mustExec(t, connect(t, store), "TRUNCATE seqwire_store.records")

	p.waitForLog("went backward or was wiped")
	_, _ = p.awaitError("XX001", "snowflake_id()")
	values, _ := p.awaitError("XX001", "nextval('s')")
	wantSpaced(t, append(values, 1), 1)
	wantText(t, wantError(t, p.conn, "XX001", "CREATE SEQUENCE t").Hint, "seqwire recover")

	// The node has put back what it knew, the store's ID included.
	seqwire(t, "recover", p.URL()).ok(t)
	p.restart()
	p.reconnect()
	wantAbove(t, "after the recovery", p.get("nextval('s')"), slices.Max(append(values, 1)))
	wantAbove(t, "after the recovery", p.await("snowflake_id()"), id)
}
