package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// startDelegate begins the command, and returns a function that waits for its output.
func startDelegate(t *testing.T, args ...string) (wait func() (string, error)) {
	t.Helper()
	var out strings.Builder
	cmd := exec.CommandContext(t.Context(), binary(t), append([]string{"delegate", "--all", "--range=1000"}, args...)...)
	cmd.Stdout, cmd.Stderr = &out, &out
	must(t, cmd.Start())
	return func() (string, error) {
		err := cmd.Wait()
		return out.String(), err
	}
}

// Each step takes effect, and the command never hears that it did.
func TestDelegateAfterALostReply(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable, usersTable)
	a, b := f.databases[0], f.databases[1]
	f.delegate("--all", "--range=1000")
	toSeqwire, toDatabase := testenv.NewLink(t, f.node.Addr), testenv.NewLink(t, sharedPostgres(t).Addr)
	for _, step := range []struct {
		link   *testenv.Link
		marker string
		next   int64
	}{
		{toSeqwire, "seqwire.reserve", 4001},     // 2001 to 3000 are a gap
		{toSeqwire, "seqwire.set_sharing", 5001}, // the offer is completed
		{toDatabase, "MINVALUE", 7001},           // the offer is found in place
	} {
		a.spend("users_id_seq")
		b.spend("users_id_seq")
		step.link.LoseReplyTo(step.marker)
		seqwire(t, "delegate", toSeqwire.Via(f.node.URL()), "--database", toDatabase.Via(a.url), "--all", "--range=1000").fails(t, "users_id_seq")
		f.of(b).delegate("--all", "--range=1000")
		f.of(a).delegate("--all", "--range=1000")
		wantApart(t, "users_id_seq", a, b)
		wantEqual(t, "the key after the reply to "+step.marker+" was lost", a.insert("users"), step.next)
		f.status()
	}
}

// The command has planned for a block of values 50 apart, and is given values 1 apart.
func TestDelegateWhileTheSharedIncrementChanges(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "CREATE SEQUENCE s INCREMENT 50")
	a, own := f.databases[0], connect(t, f.node.URL())
	link := testenv.NewLink(t, f.node.Addr)
	held, release := link.HoldRequest("seqwire.reserve")
	wait := startDelegate(t, link.Via(f.node.URL()), "--database", a.url)
	<-held
	mustExec(t, own, "ALTER SEQUENCE s INCREMENT 1")
	release()
	if out, err := wait(); err != nil {
		t.Fatal(out)
	}
	wantAbove(t, "seqwire's own next value", value[int64](t, own, "SELECT nextval('s')"), a.bounds("s").max)
}

func TestDelegateAfterAFailoverThatLostAMove(t *testing.T) {
	t.Parallel()
	primary := testenv.Start(t, testenv.StartPostgres, testenv.Options{})
	a, b := ownedDatabaseOn(t, primary, usersTable), newOwnedDatabase(t, usersTable)
	f := newFleet(t).of(a, b)
	f.delegate("--all", "--range=1000")
	a.do(fill("users", 900))
	standby, err := primary.Copy(false) // it has replayed this much, and gets no more
	must(t, err)
	t.Cleanup(standby.Close)

	// The primary takes its next range, and fails before the store hears of that.
	link := testenv.NewLink(t, primary.Addr)
	link.LoseReplyTo("MINVALUE")
	seqwire(t, "delegate", f.node.URL(), "--database", link.Via(a.url), "--all", "--range=1000").fails(t, "users_id_seq")
	wantEqual(t, "the primary's last key", a.insert("users"), 2001)
	primary.Stop()

	promoted := a.at(primary.Addr, standby.Addr)
	f.of(promoted, b).delegate("--all", "--range=1000")
	wantEqual(t, "the standby's first key", promoted.insert("users"), 3001)
}

func TestDelegateShowsProgress(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable+"CREATE TABLE other (id serial)")
	long := f.databases[0].at("", "")
	long.do("BEGIN; INSERT INTO users DEFAULT VALUES")
	cmd := exec.CommandContext(t.Context(), binary(t), "delegate", f.node.URL(), "--database", long.url, "--all", "--lock-wait=1h")
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	for lines := bufio.NewScanner(out); lines.Scan() && lines.Text() != "1 of 2 sequences done"; {
	}
	must(t, cmd.Process.Signal(os.Interrupt))
	wantEqual(t, "the interrupted command succeeded", cmd.Wait() == nil, false)
	wantText(t, complaint.String(), "run the command again")
	long.do("COMMIT")
	wantText(t, f.delegate("--all"), "changed 1; 1 had")
}

// pg_dump reads the bounds from its snapshot, and the position as it is later.
func TestDelegateADumpTakenAcrossAMove(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable, usersTable)
	a, restored := f.databases[0], newOwnedDatabase(t, "SELECT")
	f.delegate("--all", "--range=1000")
	a.do(fill("users", 900))
	dumper := a.at("", "")
	dumper.do("BEGIN ISOLATION LEVEL REPEATABLE READ")
	snapshot := value[string](t, dumper.Conn, "SELECT pg_export_snapshot()")
	f.delegate("--all", "--range=1000")
	dump := runProgram(t, "", "pg_dump", "--no-owner", "--snapshot", snapshot, a.url).ok(t)

	wantText(t, runProgram(t, dump, "psql", "-Xq", restored.url).err, "out of bounds")
	f.of(restored).delegate("--all", "--range=1000")
	wantEqual(t, "the copy's first key", restored.insert("users"), 3001)
}
