package e2e

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
)

type statusReport struct {
	Sequences []struct {
		Database, Sequence, State string
		Checked                   bool
		Max                       int64 `json:"range_max"`
	}
	Findings []struct{ Kind, Database, Sequence, Problem, Remedy string }
}

// status runs the command, and checks the kinds of its findings and its exit status.
func (f fleet) status(kinds ...string) (report statusReport) {
	f.t.Helper()
	r := f.run("status", "--json")
	must(f.t, json.Unmarshal([]byte(r.out), &report))
	var got []string
	for _, finding := range report.Findings {
		got = append(got, finding.Kind)
	}
	if !slices.Equal(slices.Compact(got), kinds) || r.status != min(1, len(kinds)) {
		f.t.Fatalf("want findings %q, and got exit status %d with:\n%s%s", kinds, r.status, r.out, r.err)
	}
	return report
}

// cure runs what the first finding says to, in a shell.
func (f fleet) cure(report statusReport) {
	f.t.Helper()
	command, ok := strings.CutPrefix(report.Findings[0].Remedy, "run seqwire")
	if !ok {
		f.t.Fatalf("the remedy is %q", report.Findings[0].Remedy)
	}
	runProgram(f.t, "", "/bin/sh", "-c", binary(f.t)+command+" --range=1000").ok(f.t)
}

func TestStatus(t *testing.T) {
	t.Parallel()
	const schema = `CREATE TABLE "it's" (id serial PRIMARY KEY);`
	const table, sequence = `"it's"`, `"it's_id_seq"`
	f := newFleet(t, schema+fill(table, 5), schema)
	a, b := f.databases[0], f.databases[1]
	f.status()
	f.of(a).delegate("--all", "--range=1000")
	f.cure(f.status("not-shared"))
	wantText(t, f.run("status").ok(t), "SEQUENCE", a.address(), "delegated", "6 to 1005", "1006 to 2005")

	remembered := f.of().status().Sequences
	wantEqual(t, "databases that the store remembers", len(remembered), 2)
	wantEqual(t, "the end of their ranges", max(remembered[0].Max, remembered[1].Max), 2005)

	for _, step := range []struct{ sql, kind string }{
		{fill(table, 800), "range-low"},
		{"ALTER SEQUENCE " + sequence + " NO MAXVALUE", "bounds-lifted"},
		{"INSERT INTO " + table + " VALUES (2100)", "key-ahead"},  // in its own range
		{"INSERT INTO " + table + " VALUES (1100)", "key-ahead"},  // in the other's
		{"INSERT INTO " + table + " VALUES (50000)", "key-ahead"}, // in none yet
	} {
		a.do(step.sql)
		f.cure(f.status(step.kind))
		f.status()
	}

	// A restored dump has the same range and the same keys.
	restored := newOwnedDatabase(t, "SELECT")
	runProgram(t, runProgram(t, "", "pg_dump", "--no-owner", a.url).ok(t), "psql", "-Xq", restored.url).ok(t)
	all := f.of(a, b, restored)
	report := all.status("ranges-overlap", "keys-overlap")
	wantText(t, report.Findings[0].Problem, "overlaps that of "+a.address())
	all.cure(report)
	all.status("keys-overlap")
	all.run("status", "--ignore=keys-overlap").ok(t)
	all.run("status", "--ignore=nothing").fails(t, "none of")

	mustExec(t, connect(t, f.node.URL()), `SELECT setval('"it''s_id_seq"', 2000000000)`)
	wantText(t, f.status("type-near-end").Findings[0].Remedy, "bigint")
	f.of().status("type-near-end")
	b.do("ALTER SEQUENCE " + sequence + " CYCLE")
	f.status("type-near-end", "cycles")

	b.url = withLogin(t, b.url, url.UserPassword("nobody", "hunter2"))
	r := f.run("status")
	wantText(t, r.out, "[unreadable] "+b.address())
	wantEqual(t, "the password is shown", strings.Contains(r.out+r.err, "hunter2"), false)
	f.node.Stop()
	f.of(a).status("sick-node")
}

func TestStatusOfATableThatAMigrationAdded(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable, usersTable)
	f.delegate("--all")
	for _, db := range f.databases {
		f.status()
		db.do("CREATE TABLE later (id serial)")
	}
	f.run("status", "--exclude=later_*").ok(t)
	f.cure(f.status("not-shared"))
	f.status()
}

func TestStatusOfANativeSequenceBehindItsKeys(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable+"INSERT INTO users VALUES (7)")
	remedy, _ := strings.CutPrefix(f.status("key-ahead").Findings[0].Remedy, "run ")
	f.databases[0].do(remedy)
	f.status()
}

func TestStatusOfASilentNode(t *testing.T) {
	t.Parallel()
	peers := startPeers(t, 2, postgresStore(t))
	seqwire(t, "status", peers[0].URL()).ok(t)
	peers[1].signal(syscall.SIGKILL)
	peers[0].awaitTrue("SELECT NOT bool_and(live) FROM seqwire.nodes")
	wantText(t, fleet{t: t, node: peers[0].node}.status("sick-node").Findings[0].Problem, peers[1].Addr)
}

// What is left would be plenty for a range of the size now asked for.
func TestStatusOfALargeRangeThatIsLow(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable)
	f.delegate("--all", "--range=1000000")
	f.databases[0].do("SELECT setval('users_id_seq', 800000)")
	f.cure(f.status("range-low"))
	f.status()
}
