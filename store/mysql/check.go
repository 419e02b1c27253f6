package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/seqwire/seqwire/internal/storekit"
)

const (
	// settingsSQL reads what can change under an open connection.
	settingsSQL = `SELECT CONCAT_WS(' ', @@read_only, @@innodb_read_only, @@innodb_flush_log_at_trx_commit, @@log_bin, @@sync_binlog)`

	// storageSQL reads what is too slow to read for each call, or needs a restart to change.
	storageSQL = `SELECT CONCAT_WS(' ', COALESCE(@@innodb_flush_method, 'fsync'),
		COALESCE((SELECT COALESCE(engine, 'none') FROM information_schema.tables
			WHERE table_schema = DATABASE() AND table_name = 'seqwire_records'), 'InnoDB'))`
)

// checkSettings reports why the server is not fit for use at this moment. It
// cannot be left to the server, which lets a privileged user write despite read_only.
func checkSettings(ctx context.Context, conn driver.Conn, allowUnsafe bool) error {
	var readOnly, innodbReadOnly, flush, binlog, syncBinlog string
	if err := readWords(ctx, conn, settingsSQL, &readOnly, &innodbReadOnly, &flush, &binlog, &syncBinlog); err != nil {
		return err
	}
	switch {
	case !off(readOnly):
		return errors.New("read_only is on, and a replica's reads are stale; name the primary")
	case !off(innodbReadOnly):
		return errors.New("innodb_read_only is on, and a reader's reads are stale; name the writer")
	case allowUnsafe:
		return nil
	}
	var unsafe storekit.UnsafeError
	unsafe.Require("innodb_flush_log_at_trx_commit", flush, "1", "3") // MariaDB's 3 flushes more
	if !off(binlog) {
		// Crash recovery rolls back a commit that the binary log lacks.
		unsafe.Require("sync_binlog", syncBinlog, "1")
	}
	return unsafe.Err()
}

func checkStorage(ctx context.Context, conn driver.Conn) error {
	var method, engine string
	if err := readWords(ctx, conn, storageSQL, &method, &engine); err != nil {
		return err
	}
	var unsafe storekit.UnsafeError
	if method == "nosync" || method == "littlesync" {
		unsafe.Require("innodb_flush_method", method, "O_DIRECT or fsync")
	}
	unsafe.Require("the engine of table seqwire_records", engine, "InnoDB")
	return unsafe.Err()
}

// readWords runs a query whose one value has a word for each of words.
func readWords(ctx context.Context, conn driver.Conn, query string, words ...*string) error {
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx, query, nil)
	if err != nil {
		return fmt.Errorf("read the server's settings: %w", err)
	}
	defer rows.Close()
	row := make([]driver.Value, 1)
	if err := rows.Next(row); err != nil {
		return fmt.Errorf("read the server's settings: %w", err)
	}
	text, _ := row[0].([]byte)
	fields := strings.Fields(string(text))
	if len(fields) != len(words) {
		return fmt.Errorf("the server did not report its settings: got %q", text)
	}
	for i, word := range words {
		*word = fields[i]
	}
	return nil
}

func off(value string) bool { return value == "0" || strings.EqualFold(value, "off") }
