package proxy

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func wantPeakMemory(t *testing.T, n *Node, megabytes int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	if err != nil {
		testenv.Skip(t, "no /proc to read the peak memory from")
	}
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	Must(t, err)
	t.Logf("peak memory %d MB", peak>>10)
	if peak > megabytes<<10 {
		t.Errorf("peak memory is %d MB, want under %d", peak>>10, megabytes)
	}
}

func TestProxyKeepsToTheMemoryBudget(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "", "--query-memory", "64")
	s.Run(t, "install").OK(t)
	// Upstream refuses each at its first token.
	for _, sql := range []string{") select " + strings.Repeat("nextval(", 1_900_000), ") select " + strings.Repeat("nextval(1),", 1_000_000)} {
		var clients sync.WaitGroup
		for range 10 {
			conn := Connect(t, s.Proxied)
			clients.Go(func() {
				if err := conn.PgConn().Exec(t.Context(), sql).Close(); SQLState(err) != "42601" {
					t.Errorf("got %v, want PostgreSQL's syntax error", err)
				}
			})
		}
		clients.Wait()
	}
	WantEqual(t, "an ID afterwards", Value[int64](t, Connect(t, s.Proxied), "SELECT snowflake_id()") > 0, true)
	limit := 256
	if testenv.Race() {
		limit *= 2 // for the race detector's copy of the heap
	}
	wantPeakMemory(t, s.Node, limit)
}
