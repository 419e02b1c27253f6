package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/storeurl"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// createMany makes the sequences s0001, s0002 and so on, each of which has issued its own number.
func createMany(t *testing.T, conn *pgx.Conn, count int) {
	t.Helper()
	for first := 1; first <= count; first += 50 {
		var sql strings.Builder
		for i := first; i < first+50; i++ {
			fmt.Fprintf(&sql, "CREATE SEQUENCE s%04d; SELECT setval('s%04[1]d', %[1]d);", i)
		}
		mustExec(t, conn, sql.String())
	}
}

// wantManyAt checks that so many sequences of createMany stand gap past their numbers.
func wantManyAt(t *testing.T, url string, count, gap int) {
	t.Helper()
	wantEqual(t, "sequences in position", value[int](t, connect(t, url),
		fmt.Sprintf("SELECT count(*) FROM pg_sequences WHERE last_value = substr(sequencename, 2)::int + %d", gap)), count)
}

// With the least query memory, a few thousand sequences are too many to sort or join.
func TestDumpAsksNoMoreForManySequencesThanForNone(t *testing.T) {
	t.Parallel()
	n := startNode(t, "--query-memory", "1")
	link := testenv.NewLink(t, n.Addr)
	seqwire(t, "dump", link.Via(n.URL())).ok(t)
	forNone := link.Sent()

	createMany(t, connect(t, n.URL()), 3000)
	wantText(t, seqwire(t, "dump", link.Via(n.URL())).ok(t), "('public.s3000', '3000')")
	wantEqual(t, "bytes of queries", link.Sent()-forNone, forNone)
}

// announcements returns how often a cluster's nodes have had to wait for each other.
func announcements(t *testing.T, store string) int {
	t.Helper()
	s, err := storeurl.Open(t.Context(), store, storeurl.Options{})
	must(t, err)
	defer s.Close()
	record, err := s.Get(t.Context(), "cluster/board")
	must(t, err)
	var board struct{ Changes []struct{ Number int } }
	must(t, json.Unmarshal(record.Value, &board))
	return board.Changes[len(board.Changes)-1].Number
}

func TestImportAndRestoreTellAClusterOnceForEachBatch(t *testing.T) {
	t.Parallel()
	source, store := startNode(t), postgresStore(t)
	nodes := startPeers(t, 2, store)
	createMany(t, connect(t, source.URL()), 300)
	first := seqwire(t, "import", nodes[0].URL(), "--from", source.URL(), "--gap", "0")
	wantText(t, first.ok(t), "created public.s0300 to go on after 300")
	wantEqual(t, "progress", first.err, "imported 250 of 300 sequences\nimported 300 of 300 sequences\n")
	wantManyAt(t, nodes[1].URL(), 300, 0)
	nodes[1].exec("SELECT nextval('s0001'), nextval('s0300')") // it now holds ranges

	before := announcements(t, store)
	seqwire(t, "import", nodes[0].URL(), "--from", source.URL(), "--gap", "100000").ok(t)
	wantManyAt(t, nodes[1].URL(), 300, 100000)
	script := writeFile(t, "dump.sql", seqwire(t, "dump", source.URL(), "--gap", "200000").ok(t))
	wantEqual(t, "progress", psql(t, nodes[0].URL(), "-f", script).ok(t), "restored 250 of 300 sequences\nrestored 300 of 300 sequences\n")
	wantEqual(t, "announcements", announcements(t, store)-before, 4)
	wantManyAt(t, nodes[1].URL(), 300, 200000)
	wantEqual(t, "the other node's next value", nodes[1].get("nextval('s0300')"), 200301)
}

func TestAnErrorInABatchNamesItsSequenceAndStops(t *testing.T) {
	t.Parallel()
	source, target := startNode(t), startNode(t).URL()
	createMany(t, connect(t, source.URL()), 300)
	mustExec(t, connect(t, target), "CREATE SEQUENCE s0100 USING scrambled")
	script := writeFile(t, "dump.sql", seqwire(t, "dump", source.URL()).ok(t))
	// Even without ON_ERROR_STOP, since the error has undone the rest of its batch.
	restore := runProgram(t, "", testenv.Need(t, "psql"), "-X", "-f", script, target)
	restore.fails(t, "s0100", "is scrambled")
	wantEqual(t, "claims of progress", strings.Contains(restore.out, "restored"), false)

	database := sharedPostgres(t).NewDatabase(t)
	mustExec(t, connect(t, database), "CREATE SEQUENCE a; CREATE SEQUENCE wordy; COMMENT ON SEQUENCE wordy IS '"+strings.Repeat("x", 5000)+"'")
	seqwire(t, "import", target, "--from", database).fails(t, "creating public.wordy", "comment is too long")
}

func TestDumpKeepsTheOwnerOfANameThatLooksLikeSQL(t *testing.T) {
	t.Parallel()
	source, target := startNode(t, enforcingFlags(t)...), startNode(t, enforcingFlags(t)...)
	from, to := asUser(t, source.URL(), "g_boss"), asUser(t, target.URL(), "g_boss")
	const name = "\"a;\n\\echo \"\" :seqwire;\""
	mustExec(t, connect(t, from), "CREATE SEQUENCE "+name+"; ALTER SEQUENCE "+name+" OWNER TO g_one; SELECT nextval('"+name+"')")
	psql(t, to, "-f", writeFile(t, "dump.sql", seqwire(t, "dump", from).ok(t))).ok(t)
	wantEqual(t, "the restored sequence", value[string](t, connect(t, to), "SELECT sequencename || sequenceowner || last_value FROM pg_sequences"),
		"a;\n\\echo \" :seqwire;g_one1")
}
