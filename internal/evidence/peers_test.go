package evidence

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/evidence/recovery"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/store"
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

// The node that draws from the old record has not read the newer one. Its own note
// takes the place of the only one that shows the loss.
func TestARecordPutBackIsCaughtAfterItsNoteIsReplaced(t *testing.T) {
	for _, leavesFirst := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			records := faultstore.New()
			stays, pod := started(t, records, "stays"), started(t, records, "pod")
			must(t, stays.create("s", kind.Spec{}, false))
			old, err := records.Get(ctx, stays.find("s").Counter())
			must(t, err)
			draw(t, pod)
			last := slices.Max(draw(t, pod))
			if leavesFirst {
				pod.stop()
			}
			putBack(t, records, old)
			for range 4 {
				draw(t, stays)
			}
			pod.stop()
			wantCaught(t, stays, last)
		})
	}
}

// A node with a large catalog reads a counter only when it is first used.
func TestARecordPutBackIsCaughtBeforeItsFirstUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		records := faultstore.New()
		m := started(t, records, "large")
		must(t, m.ddl(func(v *registry.View) (err error) {
			schema, _ := v.Schema("public")
			for i := 0; i < 1000 && err == nil; i++ {
				_, err = v.Create(ctx, registry.Blueprint{Schema: schema, Name: fmt.Sprint(i), Options: registry.DefaultOptions(), First: 1})
			}
			return err
		}))
		must(t, m.create("s", kind.Spec{}, false))
		old, err := records.Get(ctx, m.find("s").Counter())
		must(t, err)
		values, err := m.draw(m.find("s"), 500)
		must(t, err)
		m.stop()
		must(t, m.start(records.Client(), 0))
		time.Sleep(time.Second)
		putBack(t, records, old)
		draw(t, m)
		wantCaught(t, m, slices.Max(values))
	})
}

func putBack(t *testing.T, records *faultstore.Store, old store.Record) {
	t.Helper()
	current, err := records.Get(ctx, old.Key)
	must(t, err)
	_, err = storekit.Put(ctx, records, old.Key, old.Value, current.Version)
	must(t, err)
}

func wantCaught(t *testing.T, m *machine, last int64) {
	t.Helper()
	if time.Sleep(2 * auditInterval); m.Registry.Stopped() == nil {
		t.Fatal("nothing has stopped")
	}
	_, err := m.node.Recover(ctx, recovery.Request{Force: true})
	must(t, err)
	if v := draw(t, m)[0]; v <= last {
		t.Fatalf("%d was issued, and the next value is %d", last, v)
	}
}
