package installed

import (
	"errors"
	"fmt"
	"os/exec"
	"testing"

	"github.com/jackc/pgx/v5"

	"golang.org/x/sync/errgroup"

	. "github.com/seqwire/seqwire/e2e/harness"
)

const trafficSchema = `
	CREATE TABLE serials (id bigserial PRIMARY KEY, x int);
	ALTER SEQUENCE serials_id_seq CACHE 50;
	CREATE TABLE identities (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, x int);`

func startTraffic(t *testing.T, s *Shard) *Traffic {
	tr := &Traffic{T: t}
	t.Cleanup(tr.Stop)
	for _, address := range []string{s.Direct, s.Proxied} {
		tr.Repeat(address, "INSERT INTO serials (x) VALUES (1), (2)")
		tr.Repeat(address, "INSERT INTO identities (x) VALUES (1)", "INSERT INTO identities (x) SELECT generate_series(1, 2)")
		tr.Repeat(address, "BEGIN ISOLATION LEVEL REPEATABLE READ", "INSERT INTO serials (x) VALUES (3)", "SELECT pg_sleep(0.01)",
			"INSERT INTO identities (x) VALUES (3)", "COMMIT")
	}
	tr.Repeat(s.Proxied, "BEGIN", "SELECT nextval('serials_id_seq')", "INSERT INTO serials (id) SELECT currval('serials_id_seq')", "COMMIT")
	return tr
}

func TestAdoptAndReleaseUnderTraffic(t *testing.T) {
	t.Parallel()
	s := NewShard(t, trafficSchema)
	tr := startTraffic(t, s)
	tr.Flow()
	s.Run(t, "install").OK(t)
	// Past the proxy, so that it learns of them only as another proxy would.
	for _, command := range []string{"adopt", "release"} {
		Seqwire(t, command, s.Direct, "--all", "--admin-url", s.Node.URL()).OK(t)
		tr.Flow()
	}
	Seqwire(t, "uninstall", s.Direct).OK(t)
	tr.Flow()
	Seqwire(t, "install", s.Direct, "--admin-url", s.Node.URL()).OK(t)
	s.Run(t, "adopt", "--all").OK(t)
	tr.Flow()
	tr.Stop()
	for _, table := range []string{"serials", "identities"} {
		if top, last := Value[int64](t, s.DB, "SELECT max(id) FROM "+table), Value[int64](t, s.Store, "SELECT last_value FROM "+table+"_id_seq"); top > last {
			t.Errorf("%s has ID %d, and the store is at %d", table, top, last)
		}
	}
}

// An open transaction holds each command at the step that changes the owner,
// and there the command is killed.
func TestAdoptAndReleaseSurviveAKill(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "CREATE TABLE t (id bigserial PRIMARY KEY); ALTER SEQUENCE t_id_seq CACHE 100")
	s.Run(t, "install").OK(t)
	holder, app := Connect(t, s.Direct), Connect(t, s.Proxied)
	insert := func(conns ...*pgx.Conn) {
		for _, conn := range conns {
			MustExec(t, conn, "INSERT INTO t DEFAULT VALUES")
		}
	}
	for _, command := range []string{"adopt", "release"} {
		MustExec(t, holder, "BEGIN; SELECT seqwire.nextval('t_id_seq')")
		cmd := exec.CommandContext(t.Context(), Binary(t), command, s.Proxied, "--all")
		Must(t, cmd.Start())
		Eventually(t, func() error {
			if Value[int](t, s.DB, "SELECT count(*) FROM pg_locks WHERE relation = 't_id_seq'::regclass AND NOT granted") == 0 {
				return fmt.Errorf("%s is not waiting", command)
			}
			return nil
		})
		Must(t, cmd.Process.Kill())
		_ = cmd.Wait()
		insert(holder, s.DB, app)
		MustExec(t, holder, "COMMIT")
		insert(holder, s.DB, app)
		WantText(t, s.Run(t, command, "--all").OK(t), "public.t_id_seq at")
		insert(holder, s.DB, app)
	}
	// Values that a session cached before the adoption are not used after it.
	ids := Column[int64](t, s.DB, "SELECT id FROM t ORDER BY ctid")
	if ids[6] < max(ids[3], ids[4], ids[5]) {
		t.Fatalf("IDs in order of insertion: %v", ids)
	}
}

func TestShardsAdoptOneNameAtOnce(t *testing.T) {
	t.Parallel()
	const schema = "CREATE SCHEMA shop; CREATE TABLE shop.t (id bigserial); INSERT INTO shop.t SELECT FROM generate_series(1, %d)"
	a := NewShard(t, fmt.Sprintf(schema, 10))
	b := ShardBehind(t, a.Node, fmt.Sprintf(schema, 500))
	var commands []*exec.Cmd
	for _, s := range []*Shard{a, b} {
		s.Run(t, "install").OK(t)
		commands = append(commands, exec.CommandContext(t.Context(), Binary(t), "adopt", s.Proxied, "shop.t_id_seq"))
	}
	for _, cmd := range commands {
		cmd.Stderr = t.Output()
		Must(t, cmd.Start())
	}
	Must(t, errors.Join(commands[0].Wait(), commands[1].Wait()))
	for i, address := range []string{a.Direct, b.Proxied, a.Proxied, b.Direct} {
		WantEqual(t, "ID", Value[int](t, Connect(t, address), "INSERT INTO shop.t DEFAULT VALUES RETURNING id"), 501+i)
	}
}

func TestReleaseOfASharedSequenceDelegatesIt(t *testing.T) {
	t.Parallel()
	service := NewService(t, SharedPostgres(t))
	const schema = "CREATE TABLE t (id serial)"
	east, west := service.Adopted(t, schema), service.Adopted(t, schema)
	WantText(t, WantError(t, service.Store, "2BP01", "DROP SEQUENCE t_id_seq").Detail, east.DB.Config().Database, west.DB.Config().Database)
	tr := &Traffic{T: t}
	for _, s := range []*Shard{east, west} {
		tr.Repeat(s.Direct, "INSERT INTO t VALUES (DEFAULT), (DEFAULT)")
	}
	for _, s := range []*Shard{east, west} {
		tr.Flow()
		WantText(t, s.Run(t, "release", "--all").OK(t), "delegated public.t_id_seq, with the range")
	}
	tr.Flow()
	tr.Stop()
	keys := Column[int64](t, east.DB, "SELECT id FROM t")
	WantEqual(t, "keys that both have", Value[int](t, west.DB, "SELECT count(*) FROM t WHERE id = ANY ($1::int8[])", keys), 0)
	east.Run(t, "uninstall").OK(t)
	WantText(t, Seqwire(t, "delegate", "--all", east.Proxied, "--database", east.Direct, "--database", west.Direct).OK(t), "changed 0; 2 had enough")
}

func TestSeveralHostsAdoptAtOnce(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "CREATE TABLE a (id serial); CREATE TABLE b (id serial)")
	s.Run(t, "install").OK(t)
	var hosts errgroup.Group
	for range 3 {
		cmd := exec.CommandContext(t.Context(), Binary(t), "adopt", s.Proxied, "--all")
		cmd.Stderr = t.Output()
		hosts.Go(cmd.Run)
	}
	Must(t, hosts.Wait())
	WantEqual(t, "the first keys", nextKey(t, s.DB, "a")+nextKey(t, s.DB, "b"), 2)
	s.Checkup(t).OK(t)
}
