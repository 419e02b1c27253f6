package server_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/server"
	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/store"
	"github.com/seqwire/seqwire/store/memory"
)

// start runs a node on a store, and returns it with a function that stops it.
func start(records store.Store) (*server.Server, func()) {
	dir, err := os.MkdirTemp("", "seqwire")
	if err != nil {
		log.Fatal(err)
	}
	s, err := server.New(server.Config{Listen: []string{"127.0.0.1:0"}, DataDir: dir, Backend: records})
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = s.Serve() }() // it returns what Shutdown does
	return s, func() {
		if err := s.Shutdown(context.Background()); err != nil {
			log.Fatal(err)
		}
		os.RemoveAll(dir)
	}
}

// run sends SQL to a node, as any client would.
func run(s *server.Server, sql string) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, "postgres://app@"+s.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, sql); err != nil {
		log.Fatal(err)
	}
}

// A node can run on any store.Store. Here a second node goes on where the first stopped.
func ExampleConfig_backend() {
	ctx := context.Background()
	records := memory.New() // a real back end must be durable
	defer records.Close()

	first, stop := start(records)
	run(first, "CREATE SEQUENCE orders; SELECT nextval('orders')")
	stop()

	second, stop := start(records)
	defer stop()
	orders, err := second.Sequence(ctx, "orders")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(orders.Next(ctx))
	// Output: 2 <nil>
}

func ExampleServer_Sequence() {
	ctx := context.Background()
	s, stop := start(memory.New())
	defer stop()
	run(s, `CREATE SCHEMA billing; CREATE SEQUENCE billing."Invoices" START 1000`)

	invoices, err := s.Sequence(ctx, `billing."Invoices"`)
	if err != nil {
		log.Fatal(err)
	}
	ids := make([]int64, 3)
	err = invoices.Fill(ctx, ids)
	fmt.Println(ids, err)

	run(s, `DROP SEQUENCE billing."Invoices"`)
	fmt.Println(invoices.Next(ctx))
	// Output:
	// [1000 1001 1002] <nil>
	// 0 relation "Invoices" does not exist
}

func ExampleServer_Snowflakes() {
	s, stop := start(memory.New())
	defer stop()

	id, err := s.Snowflakes().Next(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	parts, err := snowflake.DefaultLayout().Decompose(id)
	fmt.Println("made within the hour:", time.Since(parts.Time) < time.Hour, err)
	// Output: made within the hour: true <nil>
}
