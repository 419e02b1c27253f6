package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/seqwire/seqwire/internal/connstring"
	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// Options configure Open. The zero value is ready to use.
type Options struct {
	Namespace string // keeps clusters that share a database apart; empty means "default"
	Unsafe    bool   // accept a server that can lose acknowledged writes
}

// Open connects to the primary among the hosts of a postgres:// URL, as libpq
// reads one, and creates the table if it is missing.
func Open(ctx context.Context, url string, opts Options) (store.Store, error) {
	namespace, err := storekit.Namespace(opts.Namespace)
	if err != nil {
		return nil, err
	}
	u, err := storekit.ParseURL(url)
	if err != nil {
		return nil, err
	}
	config, err := poolConfig(url, u)
	if err != nil {
		return nil, err
	}
	t := &table{namespace: namespace, unsafe: opts.Unsafe}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, config.ConnConfig.ConnectTimeout)
		defer cancel()
		if encoding := conn.PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" && encoding != "SQL_ASCII" {
			return fmt.Errorf("the database's encoding is %s and must be UTF8", encoding)
		}
		return t.checkSafety(conn.PgConn().ExecParams(ctx, safetySQL, nil, nil, nil, nil).Read())
	}
	t.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	return storekit.Start(ctx, u, t, t.prepare)
}

func poolConfig(url string, u *connstring.URL) (*pgxpool.Config, error) {
	config, err := connstring.Pool(url)
	if err != nil {
		return nil, fmt.Errorf("store URL: %w", err)
	}
	if u.Params["pool_max_conns"] == "" {
		config.MaxConns = storekit.MaxConnections
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = storekit.ConnectTimeout
	}
	config.PingTimeout = conn.ConnectTimeout
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "seqwire"
	}
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite // a standby's reads are stale
	conn.OnNotice = noteWarning
	return config, nil
}

// safetySQL runs on each new connection and, because a reload can change its
// answer, in each write.
const safetySQL = `SELECT current_setting('fsync'), current_setting('full_page_writes'),
	(SELECT relkind::text || relpersistence::text FROM pg_catalog.pg_class WHERE oid = to_regclass('seqwire_store.records'))`

func (t *table) checkSafety(result *pgconn.Result) error {
	if result.Err != nil || t.unsafe {
		return result.Err
	}
	if len(result.Rows) != 1 || len(result.Rows[0]) != 3 {
		return errors.New("the server did not report its settings")
	}
	row := result.Rows[0]
	var unsafe storekit.UnsafeError
	unsafe.Require("fsync", string(row[0]), "on")
	unsafe.Require("full_page_writes", string(row[1]), "on")
	switch string(row[2]) {
	case "", "rp": // not made yet, or an ordinary and permanent table
	case "ru":
		unsafe.Require("table seqwire_store.records", "UNLOGGED", "LOGGED")
	default:
		unsafe.Add("seqwire_store.records must be an ordinary table, for what is behind it cannot be checked")
	}
	return unsafe.Err()
}

// The table has a schema of its own so that no search_path can give two nodes
// two tables. Creating a schema takes a privilege even with IF NOT EXISTS.
const schemaSQL = `DO $$ BEGIN
	IF to_regnamespace('seqwire_store') IS NULL THEN CREATE SCHEMA seqwire_store; END IF;
	CREATE TABLE seqwire_store.records (
		namespace text COLLATE "C" NOT NULL,
		key       text COLLATE "C" NOT NULL,
		value     text NOT NULL,
		version   bigint NOT NULL,
		PRIMARY KEY (namespace, key));
END $$`

const (
	readOnlyTransaction = "25006"
	undefinedTable      = "42P01"
	tooManyConnections  = "53300"
	shutdownClass       = "57P"
)

// lostRace holds the SQLSTATEs by which a node learns that another has just
// created the schema or the table.
var lostRace = []string{"23505", "42P06", "42P07", "42710"}

// maxSchemaTries ends the loop when something that is no table has the name.
const maxSchemaTries = 5

func (t *table) prepare(ctx context.Context) error {
	for try := 1; ; try++ {
		_, err := t.read(ctx, getSQL, "")
		if code := sqlState(err); code == tooManyConnections || strings.HasPrefix(code, shutdownClass) || errors.Is(err, pgconn.ErrConnClosed) {
			return storekit.Down(err)
		} else if code != undefinedTable {
			return err
		}
		err = t.withConn(ctx, func(conn *pgconn.PgConn) error { return conn.Exec(ctx, schemaSQL).Close() })
		if err != nil && (try == maxSchemaTries || !slices.Contains(lostRace, sqlState(err))) {
			return fmt.Errorf("create table seqwire_store.records: %w", err)
		}
	}
}

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
