package clients

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/lib/pq"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// goBasics prints basicSteps. The query function returns a column as text.
func goBasics(ping error, query func(sql string, args ...any) []string) string {
	return fmt.Sprintln("healthy", ping == nil) +
		fmt.Sprintln("one", strings.Join(query("SELECT nextval('orders')"), " ")) +
		fmt.Sprintln("bound", strings.Join(query("SELECT nextval($1)", "orders"), " ")) +
		fmt.Sprintln("batch", strings.Join(query("SELECT nextval($1) FROM generate_series(1, $2)", "orders", 3), " ")) +
		fmt.Sprintln("list", strings.Join(query("SELECT sequencename FROM pg_sequences WHERE schemaname = $1 ORDER BY 1", "public"), " "))
}

func TestClientPgx(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, address string) {
		ctx := t.Context()
		pool, err := pgxpool.New(ctx, address)
		Must(t, err)
		defer pool.Close()
		WantSteps(t, goBasics(pool.Ping(ctx), func(sql string, args ...any) []string {
			rows, _ := pool.Query(ctx, sql, args...) // CollectRows reports the error
			values, err := pgx.CollectRows(rows, pgx.RowTo[string])
			Must(t, err)
			return values
		}), basicSteps)

		var one, set int64
		var array []int64
		var batch pgx.Batch
		batch.Queue("SELECT nextval($1)", "orders").QueryRow(func(r pgx.Row) error { return r.Scan(&one) })
		batch.Queue("SELECT setval($1, $2, $3)", "orders", 100, true).QueryRow(func(r pgx.Row) error { return r.Scan(&set) })
		batch.Queue("SELECT array_agg(nextval('orders')) FROM generate_series(1, 2)").QueryRow(func(r pgx.Row) error { return r.Scan(&array) })
		Must(t, pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			return pgx.BeginFunc(ctx, tx, func(savepoint pgx.Tx) error { return savepoint.SendBatch(ctx, &batch).Close() })
		}))
		WantEqual(t, "the pipeline", fmt.Sprint(one, set, array), "6 100 [101 102]")
	}
	openAndSecure(t, "&channel_binding=require", test)
	for _, mode := range []string{"cache_describe", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			_, address := openNode(t)
			test(t, address+"?default_query_exec_mode="+mode)
		})
	}
}

func TestClientLibPq(t *testing.T) {
	t.Parallel()
	openAndSecure(t, "", func(t *testing.T, address string) {
		if !strings.Contains(address, "sslmode") {
			address += "?sslmode=disable" // lib/pq's default is require
		}
		ctx := t.Context()
		db, err := sql.Open("postgres", address)
		Must(t, err)
		defer db.Close()
		WantSteps(t, goBasics(db.PingContext(ctx), func(sql string, args ...any) (values []string) {
			rows, err := db.QueryContext(ctx, sql, args...)
			Must(t, err)
			defer rows.Close()
			for rows.Next() {
				values = append(values, "")
				Must(t, rows.Scan(&values[len(values)-1]))
			}
			Must(t, rows.Err())
			return values
		}), basicSteps)

		draw, err := db.PrepareContext(ctx, "SELECT nextval($1::regclass)")
		Must(t, err)
		var id int64
		Must(t, draw.QueryRowContext(ctx, "orders").Scan(&id))
		WantEqual(t, "a prepared draw", id, 6)
		tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
		Must(t, err)
		err = tx.StmtContext(ctx, draw).QueryRowContext(ctx, "orders").Scan(&id)
		if e, ok := errors.AsType[*pq.Error](err); !ok || e.Code != "25006" {
			t.Errorf("a draw in a read-only transaction: got %v, want SQLSTATE 25006", err)
		}
		Must(t, tx.Rollback())
	})
}

func openGORM(t *testing.T, address string) (*gorm.DB, *sql.DB) {
	t.Helper()
	db, err := gorm.Open(postgres.Open(address), &gorm.Config{Logger: logger.Discard})
	Must(t, err)
	pool, err := db.DB()
	Must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return db, pool
}

func TestClientGORM(t *testing.T) {
	t.Parallel()
	_, address := openNode(t)
	db, pool := openGORM(t, address)
	placeholders := strings.NewReplacer("$1", "?", "$2", "?")
	WantSteps(t, goBasics(pool.PingContext(t.Context()), func(sql string, args ...any) (values []string) {
		Must(t, db.Raw(placeholders.Replace(sql), args...).Scan(&values).Error)
		return values
	}), basicSteps)
}
