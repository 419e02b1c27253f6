package standalone

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// setval(s, n, false) asks for n or a later value next, wherever n lies.
func TestForwardOnlySetvalThatIsNotCalled(t *testing.T) {
	conn := Connect(t, StartNode(t).URL())
	MustExec(t, conn, "SET seqwire.forward_only = on")
	for _, c := range []struct {
		options, to string
		want        int64
	}{
		{"", "1", 1},
		{"", "7", 7},
		{"START 9", "7", 9},
		{"START 9", "-5", 9},
		{"INCREMENT 50 START 30", "30", 30},
		{"INCREMENT 50", "101", 101},
		{"INCREMENT 50", "30", 80},             // no value can come before 30
		{"INCREMENT 50 START 100", "120", 170}, // 100 is after 70, and still before 120
		{"INCREMENT -50", "-30", -80},
		{"MINVALUE -9223372036854775808 INCREMENT 50", "-9223372036854775800", -9223372036854775750},
		{"USING daily", "2999010100001", 2999010100002},
		{"USING daily", "2999010100500", 2999010100501},
	} {
		MustExec(t, conn, "DROP SEQUENCE IF EXISTS s; CREATE SEQUENCE s "+c.options)
		MustExec(t, conn, "SELECT setval('s', '"+c.to+"', false)")
		if got := Value[int64](t, conn, "SELECT nextval('s')"); got != c.want {
			t.Errorf("%q set to %s: the next value is %d, want %d", c.options, c.to, got, c.want)
		}
	}
	MustExec(t, conn, "CREATE SEQUENCE small MAXVALUE 100")
	WantError(t, conn, "22003", "SELECT setval('small', 500, false)")
}

func TestForwardMeansForward(t *testing.T) {
	t.Parallel()
	peers := StartPeers(t, 2, PostgresStore(t))
	a, b := peers[0], peers[1]
	a.Exec("CREATE SEQUENCE s; CREATE SEQUENCE today USING daily")
	all := Issued{}
	for _, move := range []string{
		"SELECT setval('s', %d)", "SELECT setval('s', %d, false)", "ALTER SEQUENCE s RESTART %d",
		"BEGIN; ALTER SEQUENCE s RESTART %d; COMMIT",
	} {
		all.Draw(a, 1, "nextval('s')")
		all.Draw(b, 3000, "nextval('s')")
		moved := Psql(t, a.URL(), "-c", fmt.Sprintf(move, a.Get("nextval('s')")+1000))
		moved.OK(t)
		WantText(t, moved.Err, "NOTICE", "was moved forward")
		all.Draw(a, 3000, "nextval('s')")
	}
	all.WantDistinct(t)

	for _, target := range []int64{1_000_000, 5} {
		moved := Psql(t, a.URL(), "-c", fmt.Sprintf("SELECT setval('s', %d)", target))
		WantEqual(t, "notices", moved.Err, "")
		WantEqual(t, "after an exact setval", b.Get("nextval('s')"), target+1)
	}

	a.Exec("SELECT setval('today', nextval('today') + 100)")
	WantEqual(t, "warnings about today", len(a.Warnings), 0)
	a.Exec("SELECT setval('today', 9999010100001)")
	WantText(t, strings.Join(a.Warnings, "\n"), "9999-01-01", "ahead")
}
