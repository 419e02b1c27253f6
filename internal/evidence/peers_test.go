package evidence

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/evidence/recovery"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

func started(t *testing.T, records *faultstore.Store, address string) *machine {
	m := newMachine(t.TempDir(), address)
	must(t, m.start(records.Client(), 0))
	t.Cleanup(m.stop)
	return m
}

// draw takes more than one range.
func draw(t *testing.T, m *machine) []int64 {
	t.Helper()
	must(t, m.Registry.Refresh(ctx))
	values, err := m.draw(m.find("s"), 50)
	must(t, err)
	return values
}

func TestNodesThatLeaveAreNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		records := faultstore.New()
		stays := started(t, records, "stays")
		must(t, stays.create("s", kind.Spec{}, false))
		var backup faultstore.Snapshot
		var last int64
		for i := range fromEnv(t, "SEQWIRE_SIM_PODS", 10) {
			pod := started(t, records, fmt.Sprint("pod", i))
			if last = slices.Max(draw(t, pod)); i == 0 {
				backup = records.Snapshot()
			}
			pod.stop()
		}
		time.Sleep(2 * checkInterval)
		left, err := records.List(ctx, "evidence/")
		if must(t, err); len(left) != 2 {
			t.Errorf("the store has %d records; want those of one node and of the departures", len(left))
		}

		records.Restore(backup)
		report, err := stays.node.Recover(ctx, recovery.Request{})
		if must(t, err); !report.Done || len(report.Nodes) != 1 {
			t.Fatalf("%+v", report)
		}
		if v := draw(t, stays)[0]; v <= last {
			t.Fatalf("a pod issued %d, and the next value is %d", last, v)
		}
	})
}

func TestANodeThatLeftLongAgoStopsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		records := faultstore.New()
		stays, away := started(t, records, "stays"), started(t, records, "away")
		away.stop()
		time.Sleep(2 * checkInterval)
		others := make([]departure, maxDepartures)
		for i := range others {
			others[i].ID = fmt.Sprint(i)
		}
		must(t, stays.witness.depart(ctx, true, others...))
		must(t, away.start(records.Client(), 0))
		must(t, away.Registry.Stopped())
	})
}
