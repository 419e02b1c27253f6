package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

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
