package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

const createOrderNo = "SELECT seqwire.create_sequence('order_no', 'USING scrambled WITH (bits = 40)');"

// shop is an order service whose schema comes from its migrations alone.
type shop struct {
	node    *Node // nil if it runs with no seqwire
	url     string
	dir     string
	numbers []int64 // of the orders so far, which must differ for as long as there is a node
}

// withAndWithoutSeqwire runs a test on an empty database, once with a node and once with none.
func withAndWithoutSeqwire(t *testing.T, test func(t *testing.T, s *shop)) {
	t.Parallel()
	t.Run("with seqwire", func(t *testing.T) {
		t.Parallel()
		test(t, &shop{node: StartNode(t), url: SharedPostgres(t).NewDatabase(t)})
	})
	t.Run("with none", func(t *testing.T) {
		t.Parallel()
		test(t, &shop{url: SharedPostgres(t).NewDatabase(t) + "&options=-cseqwire.detached%3Don"})
	})
}

func (s *shop) tie(t *testing.T) {
	t.Helper()
	if s.node != nil {
		Seqwire(t, "install", s.url, "--admin-url", s.node.URL()).OK(t)
	}
}

// checkOut copies a Node project to a directory of its own.
func (s *shop) checkOut(t *testing.T, project string) {
	t.Helper()
	s.dir = t.TempDir()
	Must(t, os.CopyFS(s.dir, os.DirFS(filepath.Join(ClientDir, project))))
	Must(t, os.Symlink(testenv.Tool(t, "node/node_modules"), filepath.Join(s.dir, "node_modules")))
}

func (s *shop) write(t *testing.T, path, text string) {
	t.Helper()
	path = filepath.Join(s.dir, path)
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path, []byte(text), 0o600))
}

// run runs a script in the project. The last two variables keep Prisma off the network.
func (s *shop) run(t *testing.T, args ...string) string {
	t.Helper()
	env := []string{"-C", s.dir, "DATABASE_URL=" + s.url, "CHECKPOINT_DISABLE=1", "PRISMA_SCHEMA_ENGINE_BINARY=/usr/bin/false", testenv.Need(t, "node")}
	return RunProgram(t, "", "env", append(env, args...)...).OK(t)
}

// placeOrders runs the service on an empty table, and compares what it read back with what was stored.
func (s *shop) placeOrders(t *testing.T) {
	t.Helper()
	printed, db := s.run(t, "service.js"), Connect(t, s.url)
	WantSteps(t, printed, Column[string](t, db, "SELECT id || ' ' || number FROM orders ORDER BY id")...)
	if s.node == nil {
		s.numbers = nil
	}
	s.numbers = append(s.numbers, Column[int64](t, db, "SELECT number FROM orders")...)
	wantOrderNumbers(t, s.numbers)
}

// wantOrderNumbers checks that numbers differ, and are scrambled over 40 bits.
func wantOrderNumbers(t *testing.T, numbers []int64) {
	t.Helper()
	WantAscending(t, "order numbers, sorted", slices.Sorted(slices.Values(numbers)), len(numbers))
	if highest := slices.Max(numbers); highest < 1<<25 || highest >= 1<<40 {
		t.Errorf("order numbers %v are not spread over 40 bits", numbers)
	}
}

func installScript(t *testing.T) string {
	t.Helper()
	return Seqwire(t, "install", "--print").OK(t)
}

func TestORMPrisma(t *testing.T) {
	withAndWithoutSeqwire(t, func(t *testing.T, s *shop) {
		s.checkOut(t, "prisma")
		s.write(t, "migrations/0_seqwire/migration.sql", installScript(t))
		s.write(t, "migrations/1_order_no/migration.sql", createOrderNo)
		migrate := func(args ...string) string {
			return s.run(t, append([]string{"node_modules/prisma/build/index.js", "migrate"}, args...)...)
		}
		migrate("deploy")
		s.tie(t)
		WantText(t, migrate("dev", "--name", "orders"), "_orders/")
		WantText(t, migrate("dev", "--name", "again", "--skip-generate"), "Already in sync")
		s.placeOrders(t)
		migrate("reset", "--force", "--skip-generate")
		s.placeOrders(t)
	})
}

func TestORMDrizzle(t *testing.T) {
	withAndWithoutSeqwire(t, func(t *testing.T, s *shop) {
		s.checkOut(t, "drizzle")
		kit := func(args ...string) string {
			return s.run(t, append([]string{"node_modules/drizzle-kit/bin.cjs"}, args...)...)
		}
		kit("generate", "--custom", "--name", "seqwire")
		s.write(t, "migrations/0000_seqwire.sql", installScript(t)+"CREATE SCHEMA ids;"+strings.Replace(createOrderNo, "order_no", "ids.order_no", 1))
		kit("generate", "--name", "orders")
		kit("migrate")
		s.tie(t)
		WantText(t, kit("push", "--verbose"), "No changes detected")
		s.placeOrders(t)
	})
}

func TestParallelTestsOnTemplateCopies(t *testing.T) {
	const copies, orders = 4, 50
	withAndWithoutSeqwire(t, func(t *testing.T, s *shop) {
		template := Connect(t, s.url)
		MustExec(t, template, installScript(t))
		MustExec(t, template, createOrderNo)
		MustExec(t, template, `CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_id(), number bigint UNIQUE DEFAULT seqwire.nextval('order_no'));
			INSERT INTO orders (id, number) VALUES (1, 1)`)
		Must(t, template.Close(t.Context()))
		s.tie(t)

		name, admin := template.Config().Database, Connect(t, SharedPostgres(t).URL())
		var tests sync.WaitGroup
		var urls []string
		for i := range copies {
			copied := fmt.Sprint(name, "_", i)
			MustExec(t, admin, "CREATE DATABASE "+copied+" TEMPLATE "+name)
			urls = append(urls, strings.Replace(s.url, "/"+name, "/"+copied, 1))
			conn := Connect(t, urls[i])
			tests.Go(func() {
				for range orders {
					if _, err := conn.Exec(t.Context(), "INSERT INTO orders DEFAULT VALUES"); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		tests.Wait()

		var ids []int64
		for _, url := range urls {
			conn := Connect(t, url)
			numbers := Column[int64](t, conn, "SELECT number FROM orders WHERE id > 1")
			WantEqual(t, "orders in a copy", len(numbers), orders)
			wantOrderNumbers(t, numbers)
			ids, s.numbers = append(ids, Column[int64](t, conn, "SELECT id FROM orders WHERE id > 1")...), append(s.numbers, numbers...)
		}
		if s.node != nil { // then the copies share the sequence, and each holds a worker of its own
			wantOrderNumbers(t, s.numbers)
			WantAscending(t, "the IDs of all copies, sorted", slices.Sorted(slices.Values(ids)), copies*orders)
		}
	})
}
