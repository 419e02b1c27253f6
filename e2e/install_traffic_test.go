package e2e

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/database/install"
)

const trafficSchema = `
	CREATE TABLE serials (id bigserial PRIMARY KEY, x int);
	ALTER SEQUENCE serials_id_seq CACHE 50;
	CREATE TABLE identities (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, x int);`

// traffic inserts into both tables by every path until it is stopped. The
// primary keys turn a duplicate into a failure.
type traffic struct {
	t       *testing.T
	stopped atomic.Bool
	rounds  []*atomic.Int64
	workers sync.WaitGroup
}

func startTraffic(t *testing.T, s *shard) *traffic {
	tr := &traffic{t: t}
	t.Cleanup(tr.stop)
	for _, address := range []string{s.direct, s.proxied} {
		tr.repeat(address, "INSERT INTO serials (x) VALUES (1), (2)")
		tr.repeat(address, "INSERT INTO identities (x) VALUES (1)", "INSERT INTO identities (x) SELECT generate_series(1, 2)")
		tr.repeat(address, "BEGIN ISOLATION LEVEL REPEATABLE READ", "INSERT INTO serials (x) VALUES (3)", "SELECT pg_sleep(0.01)",
			"INSERT INTO identities (x) VALUES (3)", "COMMIT")
	}
	tr.repeat(s.proxied, "BEGIN", "SELECT nextval('serials_id_seq')", "INSERT INTO serials (id) SELECT currval('serials_id_seq')", "COMMIT")
	tr.repeat(s.proxied, "SELECT nextval('identities_id_seq')")
	return tr
}

func (tr *traffic) repeat(address string, statements ...string) {
	conn, rounds := connect(tr.t, address), new(atomic.Int64)
	tr.t.Cleanup(tr.stop) // before the connection closes
	tr.rounds = append(tr.rounds, rounds)
	tr.workers.Go(func() {
		for ; !tr.stopped.Load(); time.Sleep(5 * time.Millisecond) {
			for _, sql := range statements {
				rows, _ := conn.Query(context.Background(), sql) // unlike Exec, this prepares it once
				rows.Close()
				if rows.Err() != nil {
					tr.t.Errorf("%s on %s: %v", sql, address, rows.Err())
					tr.stopped.Store(true)
					_ = conn.Close(context.Background())
					return
				}
			}
			rounds.Add(1)
		}
	})
}

// flow waits until every worker has done some more rounds.
func (tr *traffic) flow() {
	tr.t.Helper()
	for _, rounds := range tr.rounds {
		rounds.Store(0)
	}
	eventually(tr.t, func() error {
		for _, rounds := range tr.rounds {
			if rounds.Load() < 10 && !tr.stopped.Load() {
				return errors.New("a worker is stuck")
			}
		}
		return nil
	})
	if tr.stopped.Load() {
		tr.t.FailNow()
	}
}

func (tr *traffic) stop() {
	tr.stopped.Store(true)
	tr.workers.Wait()
}

func TestAdoptAndReleaseUnderTraffic(t *testing.T) {
	t.Parallel()
	s := newShard(t, trafficSchema)
	tr := startTraffic(t, s)
	tr.flow()
	s.run(t, "install").ok(t)
	// Past the proxy, so that it learns of them only as another proxy would.
	for _, command := range []string{"adopt", "release"} {
		tr.flow()
		time.Sleep(install.Lease) // for it to learn of the last change
		seqwire(t, command, s.direct, "--all", "--admin-url", s.node.URL()).ok(t)
	}
	tr.flow()
	s.run(t, "adopt", "--all").ok(t)
	tr.flow()
	tr.stop()
	for _, table := range []string{"serials", "identities"} {
		if top, last := value[int64](t, s.db, "SELECT max(id) FROM "+table), value[int64](t, s.store, "SELECT last_value FROM "+table+"_id_seq"); top > last {
			t.Errorf("%s has ID %d, and the store is at %d", table, top, last)
		}
	}
}

// An open transaction holds each command at the step that changes the owner,
// and there the command is killed.
func TestAdoptAndReleaseSurviveAKill(t *testing.T) {
	t.Parallel()
	s := newShard(t, "CREATE TABLE t (id bigserial PRIMARY KEY); ALTER SEQUENCE t_id_seq CACHE 100")
	s.run(t, "install").ok(t)
	holder, app := connect(t, s.direct), connect(t, s.proxied)
	insert := func(conns ...*pgx.Conn) {
		for _, conn := range conns {
			mustExec(t, conn, "INSERT INTO t DEFAULT VALUES")
		}
	}
	for _, command := range []string{"adopt", "release"} {
		mustExec(t, holder, "BEGIN; SELECT seqwire.nextval('t_id_seq')")
		cmd := exec.CommandContext(t.Context(), binary(t), command, s.proxied, "--all")
		must(t, cmd.Start())
		eventually(t, func() error {
			if value[int](t, s.db, "SELECT count(*) FROM pg_locks WHERE relation = 't_id_seq'::regclass AND NOT granted") == 0 {
				return fmt.Errorf("%s is not waiting", command)
			}
			return nil
		})
		must(t, cmd.Process.Kill())
		_ = cmd.Wait()
		insert(holder, s.db, app)
		mustExec(t, holder, "COMMIT")
		insert(holder, s.db, app)
		wantText(t, s.run(t, command, "--all").ok(t), "public.t_id_seq at")
		insert(holder, s.db, app)
	}
	// Values that a session cached before the adoption are not used after it.
	ids := column[int64](t, s.db, "SELECT id FROM t ORDER BY ctid")
	if ids[6] < max(ids[3], ids[4], ids[5]) {
		t.Fatalf("IDs in order of insertion: %v", ids)
	}
}

func TestShardsAdoptOneNameAtOnce(t *testing.T) {
	t.Parallel()
	const schema = "CREATE SCHEMA shop; CREATE TABLE shop.t (id bigserial); INSERT INTO shop.t SELECT FROM generate_series(1, %d)"
	a := newShard(t, fmt.Sprintf(schema, 10))
	b := shardBehind(t, a.node, fmt.Sprintf(schema, 500))
	var commands []*exec.Cmd
	for _, s := range []*shard{a, b} {
		s.run(t, "install").ok(t)
		commands = append(commands, exec.CommandContext(t.Context(), binary(t), "adopt", s.proxied, "shop.t_id_seq"))
	}
	for _, cmd := range commands {
		cmd.Stderr = t.Output()
		must(t, cmd.Start())
	}
	must(t, errors.Join(commands[0].Wait(), commands[1].Wait()))
	for i, address := range []string{a.direct, b.proxied, a.proxied, b.direct} {
		wantEqual(t, "ID", value[int](t, connect(t, address), "INSERT INTO shop.t DEFAULT VALUES RETURNING id"), 501+i)
	}
}

func TestAdoptAnIdentityWhoseSequenceIsLockedFirst(t *testing.T) {
	t.Parallel()
	s := newShard(t, trafficSchema)
	s.run(t, "install").ok(t)
	tr := &traffic{t: t}
	for range 8 {
		tr.repeat(s.direct, "BEGIN", "SELECT seqwire.nextval('identities_id_seq'::regclass)", "SELECT pg_sleep(0.02 + random() / 50)",
			"INSERT INTO identities (x) VALUES (1)", "SELECT pg_sleep(0.02)", "COMMIT")
	}
	s.run(t, "adopt", "identities_id_seq").ok(t)
	tr.flow()
}
