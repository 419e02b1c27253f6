package web

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/database/findings"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestAlertRules(t *testing.T) {
	t.Parallel()
	RunProgram(t, "", testenv.Need(t, "promtool"), "test", "rules", "../../deploy/alerts_test.yml").OK(t)
	rules, err := os.ReadFile("../../deploy/alerts.yml")
	Must(t, err)
	manual, err := os.ReadFile("../../docs/status.md")
	Must(t, err)
	var critical []string
	for _, kind := range findings.Kinds {
		WantText(t, string(manual), fmt.Sprintf("| `%s` |", kind))
		if kind.Critical() {
			critical = append(critical, string(kind))
		}
	}
	WantText(t, string(rules), `kind=~"`+strings.Join(critical, "|")+`"`)
}

// wantAllInView checks that at the window's width nothing is cut off or needs a sideways scroll.
func wantAllInView(t *testing.T, b *Browser) {
	t.Helper()
	WantEqual(t, "what is out of view", b.Eval(`[...document.querySelectorAll('td, pre, button, #health')].filter(e => e.checkVisibility() &&
		(e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1)).map(e => e.innerText).join(' | ')`), "")
}

// Its screenshot named status-page is the one in the manual.
func TestPageOfAFleet(t *testing.T) {
	t.Parallel()
	const schema = "CREATE TABLE orders (id bigserial PRIMARY KEY); CREATE SEQUENCE visits; CREATE TABLE log (id int DEFAULT nextval('visits'));"
	b, store := StartBrowser(t), PostgresStore(t)
	east, west := NewOwnedDatabase(t, schema+"SELECT setval('visits', 2100000000)"), NewOwnedDatabase(t, schema)
	link := testenv.NewLink(t, SharedPostgres(t).Addr)
	westURL, westAddress := link.Via(west.URL), link.Via(west.Address())

	// With no manager, the store tells of the ranges.
	plain := StartSite(t, "--store", store)
	Seqwire(t, "delegate", plain.URL(), "--database", east.URL, "--database", westURL, "--all").OK(t)
	conn := Connect(t, plain.URL())
	MustExec(t, conn, "COMMENT ON SEQUENCE orders_id_seq IS 'Keys of the shop''s orders'; CREATE SEQUENCE receipts USING scrambled")
	b.Open(plain.Base)
	b.Sees("#databases", east.Address(), westAddress, "not managed")
	b.Sees("#ranges", "orders_id_seq", "1,000,000,001 to 2,000,000,000", "as seen")
	b.Sees("#findings", "public.visits", "98% used (a column of type integer in 127.0.0.1")
	b.Sees("#sequences tr", "visits", "97.8%")
	b.Enter("#search", "shop's")
	b.Sees("#ranges-shown", "2 of 4")
	b.Sees("#ranges", "orders_id_seq")

	// A database idles, and then draws 2,000,000 values a second of the 1,000,000,000 that it has.
	s := StartSite(t, "--store", store, "--manage", east.URL, "--manage", westURL)
	b.Open(s.Base)
	b.Sees("#nodes", s.Addr, plain.Addr)
	b.Sees("#findings", "ALTER TABLE public.log ALTER id TYPE bigint")
	b.Sees("#ranges", "idle")
	conn = Connect(t, s.URL())
	time.Sleep(5 * time.Second)
	began, first := time.Now(), east.Bounds("orders_id_seq").Min
	Eventually(t, func() error {
		east.Do(fmt.Sprintf("SELECT setval('orders_id_seq', %d)", first+2*time.Since(began).Microseconds()))
		MustExec(t, conn, "SELECT nextval('receipts'), snowflake_id() FROM generate_series(1, 30)")
		if time.Since(began) < 3*time.Second {
			return errors.New("it has only just begun")
		}
		lasts := s.Scrape()[fmt.Sprintf(`seqwire_range_remaining_seconds{database=%q,schema="public",sequence="orders_id_seq"}`, east.Address())]
		if lasts > 550 && time.Since(began) > 30*time.Second { // an average since the start would be right only after 45 s
			t.Fatalf("a range that lasts 500 s is said to last %.0f s", lasts)
		}
		row := b.Eval("[...document.querySelectorAll('#sequences tr')].find(r => r.innerText.includes('orders_id_seq')).innerText")
		if !strings.Contains(row, "M/s in databases") || strings.Contains(row, "idle") || lasts > 550 {
			return errors.New("the sequence's row is " + strconv.Quote(row))
		}
		return nil
	})
	b.Enter("#id", "https://shop.example/orders/1541815603606036480")
	b.Sees("#decoded", "2022-06-28")
	b.Screenshot("status-page")

	// Every node tells of what the manager finds.
	east.Insert("orders")
	west.Do(fmt.Sprint("INSERT INTO orders VALUES (", east.Number("SELECT max(id) FROM orders"), ")"))
	plain.WaitForStatus("/metrics", http.StatusOK, `seqwire_findings{kind="keys-overlap"} 1`)
	WantText(t, Seqwire(t, "status", plain.URL()).Out, "[keys-overlap]")
	west.Do("DELETE FROM orders")

	link.Cut()
	east.Do("BEGIN")
	east.Spend("orders_id_seq")
	b.Sees("#findings li", east.Address(), "has run out, so inserts fail", "open transaction", "pg_stat_activity")
	b.Sees("#findings", westAddress+": it cannot be managed, so inserts fail", "seqwire status postgres://"+s.Addr, "sslmode=disable")
	b.Sees("#databases tr", westAddress, "failing")
	b.Sees("#ranges", "run out", "as seen")
	WantEqual(t, "the badge", b.Eval("document.querySelector('#health').className"), "badge bad")
	WantEqual(t, "the worst finding is in view", b.InView("#findings li"), true)
	WantEqual(t, "green bars of a database that is down",
		b.Eval("[...document.querySelectorAll('#ranges tr')].filter(r => r.innerText.includes('"+link.Addr+"') && !r.querySelector('.old')).length"), "0")
	blocker := Column[int32](t, Connect(t, east.URL), "SELECT pid FROM ("+b.Eval("document.querySelector('#findings pre').innerText")+") q")
	WantEqual(t, "the command to copy names the open transaction", fmt.Sprint(blocker), fmt.Sprint([]uint32{east.PgConn().PID()}))
	wantAllInView(t, b)
	b.Screenshot("trouble-wide")
	b.Resize(390)
	wantAllInView(t, b)
	b.Screenshot("trouble-narrow")

	link.Heal()
	east.Do("COMMIT")
	b.Sees("#health", "2 problems")
	WantEqual(t, "the browser's complaints", strings.Join(b.Complaints, "\n"), "")
}

func TestPageOfAStoreInTrouble(t *testing.T) {
	t.Parallel()
	b, store, link := StartBrowser(t), PostgresStore(t), testenv.NewLink(t, SharedPostgres(t).Addr)
	s := StartSite(t, "--store", link.Via(store))
	conn, zone := Connect(t, s.URL()), "UTC"
	if time.Now().UTC().Hour() == 23 { // the day must outlast the test
		zone = "Asia/Tokyo"
	}
	MustExec(t, conn, "CREATE SEQUENCE invoices USING keyed; CREATE SEQUENCE s; CREATE SEQUENCE tickets USING daily WITH (digits = 1, timezone = '"+zone+"')")
	MustExec(t, conn, "CREATE SEQUENCE few MAXVALUE 20")
	MustExec(t, conn, "SELECT nextval('tickets') FROM generate_series(1, 9); SELECT setval('few', 19)")
	restore := BackUp(t, store)
	for range 2 {
		s.Get("/api/keyed/get/invoices?key=acme&token=once", http.StatusOK)
	}
	WantSamples(t, s.Scrape(), map[string]float64{`seqwire_ids_issued_total{kind="keyed"}`: 1, `seqwire_findings{kind="sick-node"}`: 0})
	b.Open(s.Base)
	b.Sees("#findings", "public.tickets: today's values are used up", "starts again at midnight", "has 1 value left")

	link.Cut()
	s.Get("/api/keyed/get/invoices?key=acme", http.StatusServiceUnavailable)
	b.Sees("#findings", "public.invoices: it cannot issue", "the store does not answer")
	link.Heal()
	s.WaitForStatus("/api/segment/get/s", http.StatusOK, "")

	s.Kill()
	restore()
	s.Restart()
	b.Sees("#findings li", "the store has lost writes", "Start every node first", "seqwire recover postgres://"+s.Addr+"/seqwire")
	b.Sees("#nodes", "stopped")
	b.Screenshot("restored")
	Seqwire(t, strings.Fields(b.Eval("document.querySelector('#findings pre').innerText"))[1:]...).OK(t)
	b.Sees("#nodes", "live")
}

func TestPageOfDatabaseWorkers(t *testing.T) {
	t.Parallel()
	b, s, db := StartBrowser(t), StartSite(t), NewOwnedDatabase(t, UsersTable)
	Seqwire(t, "install", db.URL, "--admin-url", s.URL(), "--no-dblink").OK(t)
	db.Do("CREATE TABLE events (id bigint DEFAULT snowflake_id())")
	f := Fleet{T: t, Node: s.Node, Databases: []*OwnedDatabase{db}}
	WantText(t, f.Status("worker-low").Findings[0].Problem, "no snowflake worker", "inserts that need a snowflake fail")

	s.SetFlags("--http", s.HTTPAddr, "--manage", db.URL+"&seqwire_delegate=off")
	s.Stop()
	s.Restart()
	worker := db.Insert("events") >> 12 & 1023
	s.WaitForStatus("/metrics", http.StatusOK, fmt.Sprintf("seqwire_database_worker{database=%q} %d\n", db.Address(), worker))
	if lasts := s.Scrape()[fmt.Sprintf("seqwire_database_worker_remaining_seconds{database=%q}", db.Address())]; lasts < 10 || lasts > 600 {
		t.Errorf("a new worker lasts %v s", lasts)
	}
	for _, fleet := range []Fleet{f, f.Of()} {
		WantText(t, strings.Join(strings.Fields(fleet.Run("status").OK(t)), " "), fmt.Sprintf("WORKER LASTS %s %d ", db.Address(), worker))
	}
	b.Open(s.Base)
	b.Sees("#databases", db.Address(), "managed", fmt.Sprintf("%d, for ", worker))
	WantEqual(t, "the bounds of a sequence that is not to be delegated", db.Bounds("users_id_seq").Max, 1<<63-1)

	// A node with another store cannot renew it.
	other := StartSite(t, "--manage", db.URL+"&seqwire_delegate=off")
	s.Stop()
	other.WaitForStatus("/metrics", http.StatusOK, `seqwire_findings{kind="worker-low"} 1`)
}

func TestMetricsOfAServedSequenceInANarrowColumn(t *testing.T) {
	t.Parallel()
	s := StartSite(t, "--upstream", "postgres://"+SharedPostgres(t).Addr)
	shard := ShardBehind(t, s.Node, "CREATE TABLE t (id serial); SELECT setval('t_id_seq', 2100000000)")
	shard.Run(t, "install").OK(t)
	shard.Run(t, "adopt", "--all").OK(t)
	s.WaitForStatus("/api/status", http.StatusOK, "98% used (a column of type integer")
	s.WaitForStatus("/metrics", http.StatusOK, `seqwire_findings{kind="type-near-end"} 1`)
	MustExec(t, shard.DB, "ALTER TABLE t ALTER id TYPE bigint")
	shard.Run(t, "install").OK(t)
	s.WaitForStatus("/metrics", http.StatusOK, `seqwire_findings{kind="type-near-end"} 0`)
}
