package e2e

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func testPinnedWorker(t *testing.T) {
	store, pin := postgresStore(t), []string{"--datacenter", "3", "--worker-id", "5"}
	a := startPeer(t, store, pin...)
	wantEqual(t, "worker", a.worker(), 3*32+5)
	refusedStart(t, append([]string{"--store", store}, pin...), "worker 101 is held")
	wantEqual(t, "nodes after the refusal", a.get("count(*) FROM seqwire.nodes"), 1)

	last := a.get("snowflake_id()")
	a.Stop()
	wantAbove(t, "the next holder's first ID", startPeer(t, store, pin...).get("snowflake_id()"), last)
}

func testFullPool(t *testing.T) {
	store, layout := postgresStore(t), []string{"--layout", "time=41,machine=1,sequence=12"}
	peers := startPeers(t, 2, store, layout...)
	refusedStart(t, append([]string{"--store", store}, layout...), "no snowflake worker ID is free", "pool of 2", "at the earliest")
	refusedStart(t, []string{"--store", store}, "layout and epoch cannot change")

	freed := peers[0].worker()
	peers[0].Stop()
	wantEqual(t, "the recycled worker", startPeer(t, store, layout...).worker(), freed)
}

func testWorkerTakeover(t *testing.T) {
	direct, linked, link := linkedStore(t)
	a := startPeer(t, linked, "--outage-budget", "3s")
	worker := a.await("snowflake_worker(snowflake_id())")
	before := a.await("snowflake_id()")
	link.Cut() // so that it wakes knowing nothing
	a.signal(syscall.SIGSTOP)

	b := startPeer(t, direct, "--avoid-workers", fmt.Sprint(worker))
	b.Stop()
	b.SetFlags("--store", direct, "--worker-id", fmt.Sprint(worker))
	eventually(t, func() error {
		time.Sleep(time.Second)
		return b.Restart()
	})
	b.reconnect()
	ids := b.draw("snowflake_id()", 10_000)
	wantAbove(t, "the new holder's first ID", ids[0], before)

	a.signal(syscall.SIGCONT)
	wantError(t, a.conn, "57P03", "SELECT snowflake_id()")
	link.Heal()
	after := a.await("snowflake_id()")
	if a.get(fmt.Sprintf("snowflake_worker(%d)", after)) == worker {
		t.Fatalf("both nodes use worker %d", worker)
	}
	wantAbove(t, "the old holder's next ID", after, before)
	wantEqual(t, "the new holder's worker", b.worker(), worker)
}

func testRestartOnCachedWorker(t *testing.T) {
	_, store, link := linkedStore(t)
	p := startPeer(t, store)
	p.exec("CREATE SEQUENCE s")
	worker, value, id := p.worker(), p.get("nextval('s')"), p.get("snowflake_id()")

	link.Cut()
	p.restart()
	p.reconnect()
	wantAbove(t, "the first ID after the crash", p.get("snowflake_id()"), id)
	wantEqual(t, "worker", p.worker(), worker)
	wantError(t, p.conn, "57P03", "SELECT nextval('s')")

	link.Heal()
	wantAbove(t, "the first value after the crash", p.await("nextval('s')"), value)
	wantEqual(t, "worker, with the store back", p.worker(), worker)
}

func testStartWithoutStore(t *testing.T) {
	_, store, link := linkedStore(t)
	link.Cut()
	refusedStart(t, []string{"--store", store}, link.Addr)
}

func testClockDrift(t *testing.T) {
	store, ntp := postgresStore(t), testenv.StartNTP(t, 2)
	a, b := startPeer(t, store, "--ntp-server", ntp.Addr), startPeer(t, store)
	a.exec("CREATE SEQUENCE s")

	ntp.SetOffset(time.Hour)
	ids, err := a.awaitError("57P03", "snowflake_id()")
	wantText(t, err.Error(), "behind NTP server "+ntp.Addr)
	err = tryConnect(t, a.URL())
	wantEqual(t, "a new connection", sqlstate(err), "57P03")
	wantFailover(t, a, b)
	wantEqual(t, "sequence values, over several ranges", slices.Max(a.draw("nextval('s')", 5000)), 5000)
	b.awaitTrue("SELECT drifted AND drift < interval '-59 minutes' FROM seqwire.nodes WHERE address = $1", a.Addr)
	b.get("snowflake_id()")

	ntp.SetOffset(0)
	wantAbove(t, "the first ID after the drift", a.await("snowflake_id()"), slices.Max(append(ids, 0)))
	must(t, tryConnect(t, a.URL()))
}
