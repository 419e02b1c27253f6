package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func manageFlags(databases ...*ownedDatabase) (flags []string) {
	for _, db := range databases {
		flags = append(flags, "--manage", db.url)
	}
	return flags
}

// awaitBounds waits until a sequence's bounds are as wanted, and returns them.
func (d *ownedDatabase) awaitBounds(sequence string, wanted func(bounds) bool) (b bounds) {
	d.t.Helper()
	eventually(d.t, func() error {
		b = d.bounds(sequence)
		if !wanted(b) {
			return fmt.Errorf("%s has %v in %s", sequence, b, d.address())
		}
		return nil
	})
	return b
}

func isRange(b bounds) bool { return b.max < 1<<31-1 }

func TestManage(t *testing.T) {
	t.Parallel()
	const schema = usersTable + "CREATE TABLE audit (id serial); CREATE SEQUENCE wheel CYCLE;"
	a, b := newOwnedDatabase(t, schema+fill("users", 10)), newOwnedDatabase(t, schema+fill("users", 700))
	s := startSite(t, append(manageFlags(a, b), "--range=1000", "--manage-exclude=audit_*")...)
	a.awaitBounds("users_id_seq", isRange)
	b.awaitBounds("users_id_seq", isRange)
	wantApart(t, "users_id_seq", a, b)
	eventually(t, func() error {
		if key := a.insert("users"); key <= 700 {
			return fmt.Errorf("key %d is in both databases", key)
		}
		return nil
	})

	a.do("CREATE TABLE later (id int GENERATED ALWAYS AS IDENTITY)")
	wantEqual(t, "a new table's range", a.awaitBounds("later_id_seq", isRange), bounds{1, 1000})
	a.do("ALTER SEQUENCE later_id_seq NO MAXVALUE")
	wantEqual(t, "bounds that were put back", a.awaitBounds("later_id_seq", isRange), bounds{1, 1000})
	a.do(fill("later", 800))
	a.awaitBounds("later_id_seq", func(b bounds) bool { return b.max == 2000 })
	wantEqual(t, "the key after a top-up", a.insert("later"), 801)
	wantEqual(t, "a sequence that was left out", a.bounds("audit_id_seq").max, 1<<31-1)
	s.waitForLog("skipped a sequence, as it cycles")

	// A migration that holds one sequence delays no other.
	migration := a.at("", "")
	migration.do("BEGIN; LOCK users; ALTER SEQUENCE users_id_seq CACHE 2")
	a.do("CREATE TABLE during (id serial)")
	a.awaitBounds("during_id_seq", isRange)
	migration.do("COMMIT")

	labels := fmt.Sprintf(`{database=%q,schema="public",sequence="later_id_seq"}`, a.address())
	s.waitForStatus("/metrics", http.StatusOK, "seqwire_range_remaining_values"+labels+" 1199\n")
	samples := s.scrape()
	wantSamples(t, samples, map[string]float64{
		"seqwire_range_max_value" + labels: 2000, "seqwire_connections": 0,
		fmt.Sprintf("seqwire_managed_database_up{database=%q}", b.address()):       1,
		fmt.Sprintf("seqwire_managed_sequences_failing{database=%q}", b.address()): 0,
	})
	if seconds := samples["seqwire_range_remaining_seconds"+labels]; seconds <= 0 || seconds > 1e6 {
		t.Errorf("a range that is in use lasts %v s", seconds)
	}

	// The databases do not need seqwire.
	s.Stop()
	wantText(t, s.Log(), "stopped")
	wantEqual(t, "a key with seqwire stopped", a.insert("later"), 802)
}

func TestManageMovesAClone(t *testing.T) {
	t.Parallel()
	a := newOwnedDatabase(t, usersTable)
	name := a.Config().Database
	f := newFleet(t).of(a)
	f.delegate("--all", "--range=1000")
	must(t, a.Close(t.Context()))
	must(t, sharedPostgres(t).Exec(fmt.Sprintf("CREATE DATABASE clone_of_%s TEMPLATE %[1]s", name)))
	a = a.at("", "")
	clone := a.at("/"+name, "/clone_of_"+name)

	f.node.SetFlags("--range=1000", "--manage", a.url+","+clone.url)
	f.node.restart()
	clone.awaitBounds("users_id_seq", func(b bounds) bool { return b.min > 1000 })
	wantEqual(t, "the original's range", a.bounds("users_id_seq"), bounds{1, 1000})
}

func TestManageKeepsClearOfARangeSetByHand(t *testing.T) {
	t.Parallel()
	byHand, fresh := newOwnedDatabase(t, "SELECT"), newOwnedDatabase(t, "SELECT")
	mustExec(t, connect(t, byHand.superURL), "CREATE SEQUENCE users_id_seq MINVALUE 5001 MAXVALUE 9000")
	startNode(t, append(manageFlags(byHand, fresh), "--range=1000")...).waitForLog("belongs to role postgres")
	fresh.do(usersTable)
	wantEqual(t, "the new shard's range", fresh.awaitBounds("users_id_seq", isRange), bounds{9001, 10000})
}

func TestManageBesideDatabasesThatFail(t *testing.T) {
	t.Parallel()
	const secret = "s3cret-word"
	healthy, slow, readOnly := newOwnedDatabase(t, usersTable), newOwnedDatabase(t, usersTable), newOwnedDatabase(t, usersTable)
	mustExec(t, connect(t, healthy.superURL), `CREATE SEQUENCE "<b>not mine"`)
	link := testenv.NewLink(t, sharedPostgres(t).Addr)
	link.Stall()
	down, release, err := testenv.ReservePort()
	must(t, err)
	defer release()
	s := startSite(t, "--range=1000", "--manage", link.Via(slow.url), "--manage", "postgres://app:"+secret+"@"+down+"/gone",
		"--manage", readOnly.url+"&default_transaction_read_only=on",
		"--manage", withLogin(t, healthy.url, url.UserPassword(healthy.Config().User, secret)))

	healthy.awaitBounds("users_id_seq", isRange)
	wantAbove(t, "a draw", value[int64](t, connect(t, s.URL()), "SELECT nextval('users_id_seq')"), 1000)
	s.waitForLog("it is read-only")
	s.waitForStatus("/metrics", http.StatusOK, fmt.Sprintf("seqwire_managed_sequences_failing{database=%q} 1", healthy.address()))
	wantSamples(t, s.scrape(), map[string]float64{fmt.Sprintf("seqwire_managed_database_up{database=%q}", down+"/gone"): 0, "seqwire_ready": 1})

	b := startBrowser(t)
	b.open(s.base)
	b.sees("#ranges", "users_id_seq", healthy.address(), "1 to 1,000", "1,000 of 1,000", "idle", "<b>not mine", "belongs to role postgres")
	b.sees("#databases", down+"/gone is not being managed", "read-only")
	b.screenshot("ranges")

	link.Heal()
	slow.awaitBounds("users_id_seq", isRange)
	wantApart(t, "users_id_seq", healthy, slow)
	for _, text := range []string{s.Log(), s.get("/metrics", http.StatusOK), s.get("/api/status", http.StatusOK)} {
		wantEqual(t, "a password is shown", strings.Contains(text, secret), false)
	}
}

func TestManageWithAPasswordFromElsewhere(t *testing.T) {
	t.Parallel()
	const secret = "s3cret-word"
	server := testenv.Start(t, testenv.StartPostgres, testenv.Options{Password: secret})
	for variable, setting := range map[string]string{"PGPASSWORD": secret, "PGPASSFILE": writeFile(t, "pgpass", "*:*:*:postgres:"+secret+"\n")} {
		db := &ownedDatabase{t: t, url: server.NewDatabase(t)}
		db.Conn = connect(t, db.url)
		db.do(usersTable)
		node := exec.CommandContext(t.Context(), binary(t), "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0")
		node.Env = []string{variable + "=" + setting, "SEQWIRE_MANAGE=" + withLogin(t, db.url, url.User("postgres"))}
		must(t, node.Start())
		db.awaitBounds("users_id_seq", isRange)
		must(t, node.Process.Signal(os.Interrupt))
		must(t, node.Wait())
	}
}

func TestManageMistakes(t *testing.T) {
	t.Parallel()
	serve := func(flags ...string) result {
		return seqwire(t, append([]string{"serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0"}, flags...)...)
	}
	db := sharedPostgres(t).URL()
	serve("--manage-exclude=x").fails(t, "need --manage")
	serve("--manage", db, "--manage-include=[").fails(t, "pattern")
	serve("--manage", db, "--manage", db).fails(t, "listed twice")
	serve("--manage", db, "--range=0").fails(t, "at least 2")
	for _, bad := range []string{"postgres://app:hun/ter2@127.0.0.1/x", db + "&password=hunter2&port=x", "password = hunter2 port=x"} {
		r := serve("--manage", bad)
		r.fails(t, "--manage")
		wantEqual(t, "the password is in "+r.err, strings.Contains(r.err, "hun"), false)
	}
}
