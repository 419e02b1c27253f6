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
	"github.com/seqwire/seqwire/internal/database/catalog"
)

// marker is the comment by which Install and Uninstall know their own objects.
const marker = "Managed by seqwire install."

// ourSchema is true of the row of pg_namespace for a schema seqwire that Install
// made, given the marker as $1. A dump made with --no-comments has lost the marker.
const ourSchema = `coalesce(pg_catalog.obj_description(pg_namespace.oid, 'pg_namespace') = $1,
	EXISTS (SELECT FROM pg_catalog.pg_proc WHERE pronamespace = pg_namespace.oid AND proname = 'shadow_name'))`

// commandLock is the advisory lock that keeps the steps of two commands
// apart: "seqwire" in ASCII.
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

// Database is an application's database, held for one command. All its work is
// done in transactions that leave nothing in the session, so a pooler may give
// each to another server connection.
type Database struct {
	conn        *pgx.Conn
	opts        Options
	version     int           // server_version_num
	maxLockWait time.Duration // half of deadlock_timeout, so that we give way first
	searchPath  string        // the user's own, for the names they give
	published   bool          // a publication is FOR ALL TABLES
	*output
}

// Open connects to a database, through the proxy or not.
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
	d := &Database{conn: conn, opts: opts, output: &output{to: opts.Out, spoke: time.Now()}}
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
		pg_catalog.current_setting('search_path'), setting::bigint, EXISTS (SELECT FROM pg_catalog.pg_publication WHERE puballtables)
		FROM pg_catalog.pg_settings WHERE name = 'deadlock_timeout'`).Scan(&d.version, &d.searchPath, &deadlockMillis, &d.published)
	if err != nil {
		return err
	}
	if d.version < 120000 {
		return errors.New("the database must be PostgreSQL 12 or newer")
	}
	d.maxLockWait = max(time.Millisecond, min(time.Duration(deadlockMillis)*time.Millisecond/2, 2*time.Second))
	return nil
}

// Close closes the connection.
func (d *Database) Close(ctx context.Context) { d.conn.Close(ctx) }

func (d *Database) exec(ctx context.Context, statements ...string) error {
	_, err := d.conn.Exec(ctx, strings.Join(statements, ";\n"))
	return err
}

func (d *Database) strings(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, _ := d.conn.Query(ctx, query, args...) // CollectRows has the error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// begin opens a transaction. With this search_path the catalog's functions print
// every name in full. seqwire.moving keeps the event triggers out of our own changes.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = pg_catalog, pg_temp;
	SET LOCAL standard_conforming_strings = on; SET LOCAL quote_all_identifiers = off;
	SET LOCAL statement_timeout = 0; SET LOCAL jit = off; SET LOCAL seqwire.moving = on`

// tidy ends what no rollback does: the callback's connections, and each currval.
const tidy = `DISCARD SEQUENCES; DO $$ DECLARE dblink regnamespace; BEGIN
	SELECT pronamespace INTO dblink FROM pg_proc WHERE proname = 'dblink_get_connections' AND probin = '$libdir/dblink'
		AND has_schema_privilege(pronamespace, 'USAGE') AND has_function_privilege(oid, 'EXECUTE');
	IF FOUND THEN
		EXECUTE format('SELECT %s.dblink_disconnect(l) FROM unnest(%1$s.dblink_get_connections()) l WHERE l ~ %L', dblink, '^seqwire_');
	END IF; END $$`

// step runs work in a transaction, while no other command's step runs. Another
// command may run between two steps, so each checks what it relies on. In a dry
// run the transaction is rolled back.
func (d *Database) step(ctx context.Context, what string, work func() error) error {
	return d.transact(ctx, what, fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", commandLock), work)
}

// stepOn is step for work on one sequence, beside which others may be worked on.
// It fails if another command has taken the sequence the other way.
func (d *Database) stepOn(ctx context.Context, n *native, what string, work func() error) error {
	locks := fmt.Sprintf("SELECT pg_advisory_xact_lock_shared(%d), pg_advisory_xact_lock(hashtextextended(%s, %[1]d))", commandLock, n.Name.Literal())
	return d.transact(ctx, what, locks, func() error {
		if err := d.stillOurs(ctx, n); err != nil {
			return err
		}
		return work()
	})
}

// look is step for work that only reads, and need not wait for other commands.
func (d *Database) look(ctx context.Context, what string, work func() error) error {
	return d.transact(ctx, what, "", work)
}

// transact runs work again and again until it gets its locks. It never queues
// for long, because the application's statements queue behind it.
func (d *Database) transact(ctx context.Context, what, first string, work func() error) error {
	end := "COMMIT"
	if d.opts.DryRun {
		end = "ROLLBACK"
	}
	deadline := time.Now().Add(d.opts.LockWait)
	for wait := firstLockWait; ; wait += wait / 2 {
		wait = min(wait, d.maxLockWait)
		err := d.exec(ctx, begin, fmt.Sprintf("SET LOCAL lock_timeout = %d", wait.Milliseconds()), first)
		if err == nil {
			err = work()
		}
		if err == nil {
			return d.exec(ctx, "SET LOCAL search_path = pg_catalog, pg_temp", tidy, end)
		}
		// One message reaches one server connection. The error to report is the first.
		_ = d.exec(ctx, "ROLLBACK", begin, tidy, "ROLLBACK")
		switch {
		case !catalog.Busy(err):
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
	err = d.conn.QueryRow(ctx, `SELECT nspowner::regrole::text, `+ourSchema+`,
		pg_catalog.pg_has_role(nspowner, 'USAGE') FROM pg_catalog.pg_namespace WHERE nspname = 'seqwire'`, marker).Scan(&owner, &ours, &member)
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
