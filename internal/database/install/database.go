package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
)

// marker is the comment by which Install and Uninstall know their own objects.
const marker = "Managed by seqwire install."

// commandLock is the advisory lock that lets one command at a time work on a
// database: "seqwire" in ASCII.
const commandLock = 0x73657177697265

const (
	// firstLockWait is how long a step first queues for a lock, and so how long
	// it may hold up the statements that queue behind it.
	firstLockWait = 50 * time.Millisecond
	// leaseWait also covers a statement sent as its proxy's lease ended.
	leaseWait = Lease + 250*time.Millisecond
)

// Options apply to every command.
type Options struct {
	DryRun   bool
	LockWait time.Duration // how long one step keeps trying for its locks; default a minute
	Out      io.Writer     // gets a line for each thing done; may be nil
}

// Database is an application's database, held for one command.
type Database struct {
	conn        *pgx.Conn
	opts        Options
	version     int           // server_version_num
	maxLockWait time.Duration // half of deadlock_timeout, so that we give way first
	searchPath  string        // the user's own, for the names they give
}

// Open connects to a database, through the proxy or not, and waits for any
// other command on it to finish.
func Open(ctx context.Context, cfg *pgx.ConnConfig, opts Options) (*Database, error) {
	if opts.LockWait <= 0 {
		opts.LockWait = time.Minute
	}
	if opts.Out == nil {
		opts.Out = io.Discard
	}
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if err != nil {
		return nil, err
	}
	d := &Database{conn: conn, opts: opts}
	if err := d.prepare(ctx); err != nil {
		conn.Close(ctx)
		return nil, err
	}
	return d, nil
}

func (d *Database) prepare(ctx context.Context) error {
	standalone, err := sqlclient.IsSeqwire(ctx, d.conn)
	if err != nil {
		return err
	}
	if standalone {
		return errors.New("seqwire itself answers at this URL; name the application's database, on a seqwire started with --upstream")
	}
	var deadlockMillis int64
	err = d.conn.QueryRow(ctx, `SELECT pg_catalog.current_setting('server_version_num')::int,
		pg_catalog.current_setting('search_path'), setting::bigint
		FROM pg_catalog.pg_settings WHERE name = 'deadlock_timeout'`).Scan(&d.version, &d.searchPath, &deadlockMillis)
	if err != nil {
		return err
	}
	if d.version < 120000 {
		return errors.New("the database must be PostgreSQL 12 or newer")
	}
	d.maxLockWait = max(time.Millisecond, min(time.Duration(deadlockMillis)*time.Millisecond/2, 2*time.Second))
	// With this search_path the catalog's functions print every name in full.
	// seqwire.moving keeps the event triggers out of our own changes.
	_, err = d.conn.Exec(ctx, fmt.Sprintf(`SET search_path = pg_catalog, pg_temp; SET standard_conforming_strings = on;
		SET quote_all_identifiers = off; SET default_transaction_isolation = 'read committed';
		SET statement_timeout = 0; SET seqwire.moving = on; SET lock_timeout = %d; SELECT pg_advisory_lock(%d)`,
		d.opts.LockWait.Milliseconds(), commandLock))
	if hasCode(err, codes.LockNotAvailable) {
		return errors.New("another seqwire command is still working on this database")
	}
	return err
}

// Close closes the connection.
func (d *Database) Close(ctx context.Context) { d.conn.Close(ctx) }

func (d *Database) say(format string, args ...any) { fmt.Fprintf(d.opts.Out, format+"\n", args...) }

func (d *Database) exec(ctx context.Context, statements ...string) error {
	_, err := d.conn.Exec(ctx, strings.Join(statements, ";\n"))
	return err
}

func (d *Database) strings(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, _ := d.conn.Query(ctx, query, args...) // CollectRows has the error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// step runs work in a transaction, again and again until it gets its locks. It
// never queues for long, because the application's statements queue behind it.
// In a dry run the transaction is rolled back.
func (d *Database) step(ctx context.Context, what string, work func() error) error {
	deadline := time.Now().Add(d.opts.LockWait)
	for wait := firstLockWait; ; wait += wait / 2 {
		wait = min(wait, d.maxLockWait)
		err := d.exec(ctx, "BEGIN", fmt.Sprintf("SET LOCAL lock_timeout = %d", wait.Milliseconds()))
		if err == nil {
			err = work()
		}
		if err == nil && !d.opts.DryRun {
			return d.exec(ctx, "COMMIT")
		}
		rollback := d.exec(ctx, "ROLLBACK")
		switch {
		case err == nil:
			return rollback
		case !hasCode(err, codes.LockNotAvailable) && !hasCode(err, codes.DeadlockDetected):
			return fmt.Errorf("%s: %w", what, explain(err))
		case time.Now().After(deadline):
			return fmt.Errorf("%s: other transactions held their locks for all of %s; end long transactions or raise --lock-wait, and run the command again",
				what, d.opts.LockWait)
		}
		if err := sleep(ctx, rand.N(wait)); err != nil {
			return err
		}
	}
}

// hurry follows a step's first lock. To wait for a second while holding it could
// make one of the application's transactions the victim of a deadlock.
const hurry = "SET LOCAL lock_timeout = 2"

// installedBy returns the owner of schema seqwire, or "" if there is no such
// schema. It fails unless the schema is ours and the current role can act as its owner.
func (d *Database) installedBy(ctx context.Context) (owner string, err error) {
	var ours, member bool
	err = d.conn.QueryRow(ctx, `SELECT nspowner::regrole::text, obj_description(oid, 'pg_namespace') IS NOT DISTINCT FROM $1,
		pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = 'seqwire'`, marker).Scan(&owner, &ours, &member)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return "", nil
	case err != nil:
		return "", err
	case !ours:
		return "", errors.New(`the database has a schema "seqwire" that seqwire install did not make; rename it`)
	case !member:
		return "", fmt.Errorf("role %s installed seqwire in this database; connect as that role", owner)
	}
	return owner, nil
}

func hasCode(err error, code codes.Code) bool {
	var pgErr *pgconn.PgError
	return errors.As(err, &pgErr) && pgErr.Code == string(code)
}

// explain adds the detail that pgx leaves out of a server's error.
func explain(err error) error {
	var pgErr *pgconn.PgError
	if errors.As(err, &pgErr) && pgErr.Detail != "" {
		return fmt.Errorf("%w\n%s", err, pgErr.Detail)
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
