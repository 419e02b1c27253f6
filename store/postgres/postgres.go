// Package postgres keeps records in a PostgreSQL table, seqwire_store.records.
//
// A write is acknowledged only after a synchronous commit that drew no warning.
// Each call is one transaction and leaves nothing in the session, so a pooler
// in transaction mode may stand in between.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

type table struct {
	pool      *pgxpool.Pool
	namespace string
	unsafe    bool
}

const (
	selectSQL = `SELECT key, value, version FROM seqwire_store.records WHERE namespace = $1 AND `
	getSQL    = selectSQL + `key = $2`
	listSQL   = selectSQL + `key >= $2 AND key > $3 AND starts_with(key, $2) ORDER BY key LIMIT $4`
	createSQL = `INSERT INTO seqwire_store.records (namespace, key, value, version) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`
	swapSQL   = `UPDATE seqwire_store.records SET value = $3, version = $4 WHERE namespace = $1 AND key = $2 AND version = $5`
	deleteSQL = `DELETE FROM seqwire_store.records WHERE namespace = $1 AND key = $2 AND version = $3`

	// The server, the database or the role may default to an asynchronous commit,
	// or hide the warning that write looks for.
	durableSQL = `SELECT set_config('client_min_messages', 'warning', true), set_config('synchronous_commit',
		CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true)`
)

func (t *table) Get(ctx context.Context, key string) (store.Record, error) {
	records, err := t.read(ctx, getSQL, key)
	if err != nil {
		return store.Record{}, err
	}
	if len(records) == 0 {
		return store.Record{}, store.ErrNotFound
	}
	return records[0], nil
}

func (t *table) List(ctx context.Context, prefix string) ([]store.Record, error) {
	return storekit.Pages(func(after string) ([]store.Record, error) {
		return t.read(ctx, listSQL, prefix, after, strconv.Itoa(storekit.PageRecords))
	})
}

func (t *table) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	version := storekit.NewVersion()
	return version, t.write(ctx, createSQL, key, string(value), decimal(version))
}

func (t *table) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	version := storekit.NewVersion()
	return version, t.write(ctx, swapSQL, key, string(value), decimal(version), decimal(old))
}

func (t *table) Delete(ctx context.Context, key string, old store.Version) error {
	return t.write(ctx, deleteSQL, key, decimal(old))
}

func (t *table) Close() error {
	t.pool.Close()
	return nil
}

func decimal(v store.Version) string { return strconv.FormatInt(int64(v), 10) }

func (t *table) params(args []string) [][]byte {
	params := [][]byte{[]byte(t.namespace)}
	for _, arg := range args {
		params = append(params, []byte(arg))
	}
	return params
}

func (t *table) withConn(ctx context.Context, f func(*pgconn.PgConn) error) error {
	return t.pool.AcquireFunc(ctx, func(pooled *pgxpool.Conn) error {
		conn := pooled.Conn().PgConn()
		err := f(conn)
		if conn.IsClosed() && ctx.Err() == nil {
			t.pool.Reset() // the server has probably dropped the idle ones too
		}
		return err
	})
}

func (t *table) read(ctx context.Context, sql string, args ...string) (records []store.Record, err error) {
	err = t.withConn(ctx, func(conn *pgconn.PgConn) error {
		result := conn.ExecParams(ctx, sql, t.params(args), nil, nil, nil).Read()
		for _, row := range result.Rows {
			version, err := strconv.ParseInt(string(row[2]), 10, 64)
			if err != nil {
				return fmt.Errorf("record %q has a damaged version: %w", row[0], err)
			}
			records = append(records, store.Record{Key: string(row[0]), Value: row[1], Version: store.Version(version)})
		}
		return result.Err
	})
	return records, err
}

// write runs a statement that changes one row or none, in one round trip.
func (t *table) write(ctx context.Context, sql string, args ...string) error {
	var batch pgconn.Batch
	for _, setup := range []string{"BEGIN ISOLATION LEVEL READ COMMITTED", durableSQL, safetySQL} {
		batch.ExecParams(setup, nil, nil, nil, nil)
	}
	batch.ExecParams(sql, t.params(args), nil, nil, nil)
	batch.ExecParams("COMMIT", nil, nil, nil, nil)

	return t.withConn(ctx, func(conn *pgconn.PgConn) error {
		delete(conn.CustomData(), warningKey)
		results, err := conn.ExecBatch(ctx, &batch).ReadAll()
		if err != nil {
			if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == readOnlyTransaction {
				conn.Close(ctx) // another host may be the primary now
			}
			return err
		}
		safety, change := results[2], results[3]
		if change.CommandTag.RowsAffected() == 0 {
			return store.ErrConflict
		}
		// A commit that is cancelled while it waits for a standby succeeds, with
		// a warning whose text depends on the server's language.
		if warning, ok := conn.CustomData()[warningKey].(string); ok {
			return fmt.Errorf("the commit may not have reached a standby: %s", warning)
		}
		if err := t.checkSafety(safety); err != nil {
			conn.Close(ctx) // the next connection is refused before it can write
			return err
		}
		return nil
	})
}

const warningKey = "warning"

func noteWarning(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.SeverityUnlocalized == "WARNING" {
		conn.CustomData()[warningKey] = notice.Message
	}
}
