package installed

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// saboteur makes a share of the numberings fail after their draw, in a session
// that sets test.failures. One in five of those ends the session.
const saboteur = `CREATE FUNCTION sabotage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		IF random() < current_setting('test.failures', true)::float THEN
			IF random() < 0.2 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF;
			RAISE 'sabotage';
		END IF;
		RETURN NULL;
	END $$;
	CREATE TRIGGER sabotage AFTER UPDATE OF label ON invoices FOR EACH ROW EXECUTE FUNCTION sabotage()`

// TestTheInvoiceRecipe runs the SQL of docs/kinds.md in two shards.
func TestTheInvoiceRecipe(t *testing.T) {
	t.Parallel()
	_, section, _ := strings.Cut(string(ContentsOf(t, "../../docs/kinds.md")), "## keyed")
	blocks := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(section, -1)
	WantEqual(t, "blocks of SQL", len(blocks), 3)
	schema, example, sweep := blocks[0][1], blocks[1][1], blocks[2][1]

	a := NewShard(t, "")
	shards := []*Shard{a, ShardBehind(t, a.Node, "")}
	for _, s := range shards {
		s.Run(t, "install").OK(t)
		MustExec(t, s.DB, schema+saboteur)
		Psql(t, s.Direct, "-f", WriteFile(t, "example.sql", example)).OK(t)
	}
	wantSeries := func(tenant string, year int, elsewhere ...string) {
		t.Helper()
		labels := elsewhere
		for _, s := range shards {
			labels = append(labels, Column[string](t, s.DB,
				"SELECT coalesce(label, 'none') FROM invoices WHERE tenant = $1 AND date_part('year', issued) = $2", tenant, year)...)
		}
		slices.Sort(labels)
		WantEqual(t, tenant+" has invoices", len(labels) > 0, true)
		for i, label := range labels {
			if want := fmt.Sprintf("INV-%d-%06d", year, i+1); label != want {
				t.Fatalf("%s has %s in place of %s", tenant, label, want)
			}
		}
	}
	wantOrder := func(s *Shard, tenant string) {
		t.Helper()
		labels := Column[string](t, s.DB, "SELECT label FROM invoices WHERE tenant = $1 ORDER BY date_part('year', issued), id", tenant)
		WantEqual(t, tenant+" is numbered in order", slices.IsSorted(labels), true)
	}
	wantSeries("acme", Value[int](t, a.DB, "SELECT date_part('year', issued)::int FROM invoices"))

	// A large table, with statistics, whose rows are not stored in order.
	MustExec(t, a.DB, `INSERT INTO invoices (tenant, label) SELECT 'old', g FROM generate_series(1, 20000) g;
		INSERT INTO invoices (tenant, issued) SELECT 'large', '2025-12-31' FROM generate_series(1, 120);
		UPDATE invoices SET issued = issued WHERE tenant = 'large' AND id % 3 = 0; ANALYZE invoices`)
	MustExec(t, a.DB, sweep)
	wantSeries("large", 2025)
	wantOrder(a, "large")

	// A whole batch rolls back. Then older rows commit, and another service draws more than a key remembers.
	MustExec(t, a.DB, "INSERT INTO invoices (tenant, issued) SELECT 'late', '2025-01-01' FROM generate_series(1, 100)")
	MustExec(t, a.DB, `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'sabotage'; END $$;
		CREATE CONSTRAINT TRIGGER refuse AFTER UPDATE OF label ON invoices INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`)
	WantError(t, a.DB, "P0001", "CALL number_invoices('late')")
	MustExec(t, a.DB, "DROP FUNCTION refuse CASCADE; INSERT INTO invoices (id, tenant, issued) SELECT -g, 'late', '2025-01-01' FROM generate_series(1, 110) g")
	elsewhere := Column[string](t, a.Store, "SELECT nextlabel('invoice', 'late', g::text, '2025-01-01') FROM generate_series(1, 1300) g")
	MustExec(t, a.DB, sweep)
	wantSeries("late", 2025, elsewhere...)

	// In a transaction, which could take its row back, nothing is drawn.
	WantError(t, a.DB, "2D000", "INSERT INTO invoices (tenant, issued) VALUES ('busy', '2025-01-01'); CALL number_invoices('busy')")

	// Both shards number one tenant over two years, through failures and a crash of seqwire.
	var callers sync.WaitGroup
	for _, s := range shards {
		inserts := strings.Repeat(`INSERT INTO invoices (tenant, issued) VALUES ('busy', date '2024-12-31' + random()::int);
			CALL number_invoices('busy');`+"\n", 10)
		for _, script := range []string{inserts, strings.Repeat(sweep, 10)} {
			file := WriteFile(t, "load.sql", "SET test.failures = 0.1;\n"+script)
			callers.Go(func() {
				for range 3 {
					Psql(t, s.Direct, "-v", "ON_ERROR_STOP=0", "-f", file) // which may fail
				}
			})
		}
	}
	Eventually(t, func() error {
		var label string
		return a.DB.QueryRow(t.Context(), "SELECT label FROM invoices WHERE tenant = 'busy' AND label IS NOT NULL").Scan(&label)
	})
	a.Node.Restart()
	callers.Wait()
	for _, s := range shards {
		MustExec(t, s.DB, sweep)
		wantOrder(s, "busy")
	}
	wantSeries("busy", 2024)
	wantSeries("busy", 2025)
}
