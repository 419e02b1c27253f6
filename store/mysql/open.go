package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// Options configure Open. The zero value is ready to use.
type Options struct {
	Namespace string // keeps clusters that share a database apart; empty means "default"
	Unsafe    bool   // accept a server that can lose acknowledged writes
}

// Open connects to mysql://user:password@host:3306/database, and creates the
// table if it is missing. Of several hosts it uses the one that is writable.
func Open(ctx context.Context, url string, opts Options) (store.Store, error) {
	namespace, err := storekit.Namespace(opts.Namespace)
	if err != nil {
		return nil, err
	}
	target, err := storekit.ParseTarget(url, "3306", "mysql", "mariadb")
	if err != nil {
		return nil, err
	}
	if target.Path == "" {
		return nil, errors.New("store URL names no database, as in mysql://user@host/database")
	}
	c := &connector{target: target, unsafe: opts.Unsafe}
	t := &table{db: sql.OpenDB(c), namespace: namespace, unsafe: opts.Unsafe}
	t.db.SetMaxOpenConns(storekit.MaxConnections)
	t.db.SetMaxIdleConns(storekit.MaxConnections)
	t.db.SetConnMaxLifetime(storekit.RecheckEvery)
	return storekit.Start(ctx, target, t, func(ctx context.Context) error {
		// Look first, so that a user who may not create tables can use this one.
		_, err := t.Get(ctx, "")
		if errorNumber(err) == noSuchTable {
			_, err = t.db.ExecContext(ctx, schemaSQL)
			if err != nil {
				return fmt.Errorf("create table seqwire_records: %w", err)
			}
		}
		switch {
		case errors.Is(err, store.ErrNotFound):
			return nil
		case errors.Is(err, mysqldriver.ErrInvalidConn), errors.Is(err, driver.ErrBadConn), errorNumber(err) == tooManyConnections:
			return storekit.Down(err)
		}
		return err
	})
}

// connector hands database/sql only connections to a server that is fit for use.
type connector struct {
	target *storekit.Target
	unsafe bool
	last   atomic.Int32 // the host that last was fit, which is tried first
}

func (c *connector) Driver() driver.Driver { return mysqldriver.MySQLDriver{} }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	addrs, last := c.target.Addrs, c.last.Load()
	return storekit.FirstHost(ctx, slices.Concat(addrs[last:], addrs[:last]), c.connect)
}

func (c *connector) connect(ctx context.Context, addr string) (driver.Conn, error) {
	config := mysqldriver.NewConfig()
	config.Net, config.Addr, config.TLS = "tcp", addr, c.target.TLS
	config.User, config.Passwd, config.DBName = c.target.User, c.target.Password, c.target.Path
	config.Logger = &mysqldriver.NopLogger{}
	config.InterpolateParams = true // one round trip to a statement
	config.RejectReadOnly = true    // leave a primary that has been demoted
	// The server's defaults must not hold a write back, replace InnoDB, or shorten a value.
	config.Params = map[string]string{"autocommit": "1", "sql_mode": "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'"}
	if err := config.Apply(mysqldriver.Charset("utf8mb4", "utf8mb4_bin")); err != nil {
		return nil, err
	}
	host, err := mysqldriver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	conn, err := host.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.check(ctx, conn); err != nil {
		conn.Close()
		return nil, err
	}
	c.last.Store(int32(slices.Index(c.target.Addrs, addr)))
	return conn, nil
}

func (c *connector) check(ctx context.Context, conn driver.Conn) error {
	// The server may default to reading what is not yet committed.
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", nil); err != nil {
		return err
	}
	if err := checkSettings(ctx, conn, c.unsafe); err != nil || c.unsafe {
		return err
	}
	return checkStorage(ctx, conn)
}
