// Package mysql keeps records in an InnoDB table, seqwire_records, of MySQL or
// MariaDB.
//
// Each write is one autocommitted statement, on a connection that found the
// server writable and flushing at every commit. Keys are binary strings, so no
// collation folds their case or pads them.
package mysql

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/seqwire/seqwire/internal/backend/storekit"
	"github.com/seqwire/seqwire/store"
)

type table struct {
	db        *sql.DB
	namespace string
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

func (t *table) Get(ctx context.Context, key string) (rec store.Record, err error) {
	err = t.db.QueryRowContext(ctx, getSQL, t.namespace, key).Scan(&rec.Key, &rec.Value, &rec.Version)
	if errors.Is(err, sql.ErrNoRows) {
		err = store.ErrNotFound
	}
	return rec, err
}

func (t *table) List(ctx context.Context, prefix string) ([]store.Record, error) {
	end := hex.EncodeToString([]byte(storekit.PrefixEnd(prefix))) // it is not UTF-8
	return storekit.Pages(func(after string) (page []store.Record, err error) {
		rows, err := t.db.QueryContext(ctx, listSQL, t.namespace, prefix, after, end, storekit.PageRecords)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		for rows.Next() {
			var rec store.Record
			if err := rows.Scan(&rec.Key, &rec.Value, &rec.Version); err != nil {
				return nil, err
			}
			page = append(page, rec)
		}
		return page, rows.Err()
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

// write runs a statement that changes one row or none. database/sql repeats a
// statement only when the driver knows that it did not run.
func (t *table) write(ctx context.Context, statement string, args ...any) error {
	for {
		result, err := t.db.ExecContext(ctx, statement, args...)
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
