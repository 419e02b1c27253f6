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
