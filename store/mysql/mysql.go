// Package mysql keeps records in an InnoDB table, seqwire_records, of MySQL or
// MariaDB.
//
// Each write is one autocommitted statement. A read or a write counts only if
// the server is still writable, and flushing at every commit, after it. Keys are
// binary strings, so no collation folds their case or pads them.
package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

type table struct {
	db        *sql.DB
	namespace string
	unsafe    bool
}

const (
	schemaSQL = `CREATE TABLE IF NOT EXISTS seqwire_records (
		namespace VARBINARY(63) NOT NULL,
		name      VARBINARY(512) NOT NULL,
		value     MEDIUMTEXT CHARACTER SET utf8mb4 NOT NULL,
		version   BIGINT NOT NULL,
		PRIMARY KEY (namespace, name)) ENGINE = InnoDB`

	selectSQL = `SELECT name, value, version FROM seqwire_records WHERE namespace = ? AND `
	getSQL    = selectSQL + `name = ?`
	listSQL   = selectSQL + `name >= ? AND name > ? AND name < UNHEX(?) ORDER BY name LIMIT ?`
	createSQL = `INSERT INTO seqwire_records (value, version, namespace, name) VALUES (?, ?, ?, ?)`
	swapSQL   = `UPDATE seqwire_records SET value = ?, version = ? WHERE namespace = ? AND name = ? AND version = ?`
	deleteSQL = `DELETE FROM seqwire_records WHERE namespace = ? AND name = ? AND version = ?`
)

// The server's error numbers.
const (
	tooManyConnections = 1040
	duplicateKey       = 1062
	noSuchTable        = 1146
	deadlock           = 1213
)

func errorNumber(err error) uint16 {
	if serverErr, ok := errors.AsType[*mysqldriver.MySQLError](err); ok {
		return serverErr.Number
	}
	return 0
}

func (t *table) Get(ctx context.Context, key string) (store.Record, error) {
	records, err := t.read(ctx, getSQL, t.namespace, key)
	if err != nil {
		return store.Record{}, err
	}
	if len(records) == 0 {
		return store.Record{}, store.ErrNotFound
	}
	return records[0], nil
}

func (t *table) List(ctx context.Context, prefix string) ([]store.Record, error) {
	end := hex.EncodeToString([]byte(storekit.PrefixEnd(prefix))) // it is not UTF-8
	return storekit.Pages(func(after string) ([]store.Record, error) {
		return t.read(ctx, listSQL, t.namespace, prefix, after, end, storekit.PageRecords)
	})
}

func (t *table) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	version := storekit.NewVersion()
	return version, t.write(ctx, createSQL, string(value), version, t.namespace, key)
}

func (t *table) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	version := storekit.NewVersion()
	return version, t.write(ctx, swapSQL, string(value), version, t.namespace, key, old)
}

func (t *table) Delete(ctx context.Context, key string, old store.Version) error {
	return t.write(ctx, deleteSQL, t.namespace, key, old)
}

func (t *table) Close() error { return t.db.Close() }

// withConn runs f on a connection, and again on another if f returns
// driver.ErrBadConn, which means that it changed nothing. After a failover every
// idle connection is bad.
func (t *table) withConn(ctx context.Context, f func(*sql.Conn) error) error {
	for try := 0; ; try++ {
		conn, err := t.db.Conn(ctx)
		if err != nil {
			return err
		}
		err = f(conn)
		conn.Close()
		if !errors.Is(err, driver.ErrBadConn) || try == storekit.MaxConnections {
			return err
		}
	}
}

// recheck drops a connection whose server is not fit for use, and returns driver.ErrBadConn.
func (t *table) recheck(ctx context.Context, conn *sql.Conn) error {
	return conn.Raw(func(raw any) error {
		if err := checkSettings(ctx, raw.(driver.Conn), t.unsafe); err != nil {
			return fmt.Errorf("%w: %w", driver.ErrBadConn, err)
		}
		return nil
	})
}

func (t *table) read(ctx context.Context, query string, args ...any) (records []store.Record, err error) {
	err = t.withConn(ctx, func(conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for records = nil; rows.Next(); {
			var rec store.Record
			if err := rows.Scan(&rec.Key, &rec.Value, &rec.Version); err != nil {
				return err
			}
			records = append(records, rec)
		}
		if err := rows.Err(); err != nil {
			return err
		}
		return t.recheck(ctx, conn)
	})
	return records, err
}

// write runs a statement that changes one row or none. The check afterwards proves
// that the server was still the primary. The check beforehand keeps the write off a
// demoted server, where it would make that differ from its new primary.
//
// The condition is not in the statement, because a replica that replays
// statements would test its own read_only and skip the write.
func (t *table) write(ctx context.Context, statement string, args ...any) error {
	return t.withConn(ctx, func(conn *sql.Conn) error {
		if err := t.recheck(ctx, conn); err != nil {
			return err
		}
		if err := change(ctx, conn, statement, args); err != nil {
			return err
		}
		if err := t.recheck(ctx, conn); err != nil {
			// The cause is not wrapped, since the write must not be sent again.
			return errors.New("the write may not last: " + err.Error())
		}
		return nil
	})
}

func change(ctx context.Context, conn *sql.Conn, statement string, args []any) error {
	for {
		result, err := conn.ExecContext(ctx, statement, args...)
		switch {
		case errorNumber(err) == deadlock:
			continue // inserts that race a delete deadlock, and the loser is rolled back
		case errorNumber(err) == duplicateKey:
			return store.ErrConflict
		case err != nil:
			return err
		}
		changed, err := result.RowsAffected()
		if err == nil && changed == 0 {
			return store.ErrConflict
		}
		return err
	}
}
