package cluster

import (
	"sync"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestKeyedDrawsFailAtOnceOnAHungStore(t *testing.T) {
	t.Parallel()
	link := testenv.NewLink(t, SharedPostgres(t).Addr)
	p := StartPeer(t, link.Via(PostgresStore(t)))
	p.Exec("CREATE SEQUENCE s USING keyed; SELECT nextval('s', 'k')")
	link.Stall()
	var first sync.WaitGroup
	for range 3 {
		conn := Connect(t, p.URL())
		first.Go(func() { _, _ = conn.Exec(t.Context(), "SELECT nextval('s', 'k')") })
	}
	first.Wait()

	// A draw that waited for the store would be cancelled, with another code.
	p.Exec("SET statement_timeout = '2s'")
	for _, key := range []string{"k", "k", "new"} {
		WantError(t, p.Conn, "57P03", "SELECT nextval('s', '"+key+"')")
	}
	link.Heal()
	WantEqual(t, "the next number", p.Await("nextval('s', 'k', 'token')"), 2)
}

func TestRecoverPutsBackEveryPeriodOfAKey(t *testing.T) {
	t.Parallel()
	store := PostgresStore(t)
	a, b := StartPeer(t, store), StartPeer(t, store)
	draw := func(p *Peer, year string, count int) string {
		labels := Column[string](t, p.Conn, "SELECT nextlabel('s', 'k', gen_random_uuid()::text, ($1 || '-06-01')::date) FROM generate_series(1, $2::int)", year, count)
		return labels[count-1]
	}
	a.Exec("CREATE SEQUENCE s USING keyed WITH (reset = 'year')")
	draw(a, "2022", 100)
	draw(a, "2023", 5) // which archives the year before
	restore := BackUp(t, store)
	draw(b, "2022", 2)
	draw(a, "2024", 100)
	draw(b, "2024", 1)
	restore()

	a.WantStopped("nextval('s', 'k')")
	Seqwire(t, "recover", a.URL()).OK(t)
	WantEqual(t, "the next labels", draw(a, "2022", 1)+" "+draw(a, "2023", 1)+" "+draw(a, "2024", 1), "2022-103 2023-6 2024-102")
}
