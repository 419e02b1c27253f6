// Package worker reads and renews the snowflake worker that an installed database
// holds. The database's side, with the rules that keep its IDs unique, is
// install/sql/snowflake.sql.
package worker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/snowflake"
)

// State is what a database says of its worker. The zero State is that of a
// database which has no use for one.
type State struct {
	// Used says that the database is tied to a store, takes writes, and has
	// called snowflake_id() or has a default that does.
	Used     bool
	Store    string // the ID of the store
	Callback bool   // it can renew the worker by itself, at its next insert

	Held    bool
	Worker  int
	Ceiling time.Time
	Left    time.Duration // until the ceiling, by the database's clock

	lead time.Duration // what was left at the last renewal
}

// Low reports whether a database in use has no worker, or has missed its renewals.
func (s State) Low() bool { return s.Used && (!s.Held || s.Left < s.lead/4) }

// due comes long before the callback's own renewal, so that no insert has to make one.
func (s State) due() bool { return s.Used && (!s.Held || s.Left < s.lead-s.lead/10) }

const installedQuery = `
SELECT EXISTS (SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = 'seqwire' AND c.relname = 'snowflake_seal')`

const stateQuery = `
SELECT seqwire.store_id(), (seqwire.tie() ->> 'callback')::boolean, w.worker, w.ceiling, w.renewed, clock_timestamp()
FROM (SELECT) AS one LEFT JOIN seqwire.worker w ON true
WHERE NOT pg_is_in_recovery() AND seqwire.mode() = 'tied'
  AND (pg_sequence_last_value('seqwire.snowflake_last') IS NOT NULL OR EXISTS (
      SELECT FROM pg_depend d JOIN pg_proc f ON f.oid = d.refobjid
      WHERE d.refclassid = 'pg_proc'::regclass AND d.classid = 'pg_attrdef'::regclass AND f.proname = 'snowflake_id'))`

// Read returns the state of a database's worker. Any role may read it.
func Read(ctx context.Context, conn *pgx.Conn) (s State, err error) {
	var installed bool
	err = queryRow(ctx, conn, installedQuery, nil, &installed)
	if err != nil || !installed {
		return s, err
	}
	var worker *int
	var ceiling, renewed *time.Time
	var now time.Time
	err = queryRow(ctx, conn, stateQuery, nil, &s.Store, &s.Callback, &worker, &ceiling, &renewed, &now)
	if errors.Is(err, pgx.ErrNoRows) {
		return State{}, nil
	}
	s.Used = err == nil
	if worker != nil && renewed != nil && ceiling.After(now) {
		s.Held, s.Worker, s.Ceiling, s.Left, s.lead = true, *worker, *ceiling, ceiling.Sub(now), ceiling.Sub(*renewed)
	}
	return s, err
}

// Renewer reserves workers for the databases that a node manages.
type Renewer struct {
	Generator *snowflake.Generator
	Store     string // its ID
}

// Renew gives a database a worker or raises its ceiling, if either is due, and
// returns its state. The connection's role must own schema seqwire. The name is
// for people to read. After an error of the renewal, the state is still valid.
func (r Renewer) Renew(ctx context.Context, conn *pgx.Conn, name string) (State, error) {
	s, err := Read(ctx, conn)
	switch {
	case err != nil || !s.due():
		return s, err
	case s.Store != r.Store:
		return s, errors.New("the database was installed with another store than this node's")
	}
	req := snowflake.DatabaseRequest{Database: name}
	var holder int64
	if err := queryRow(ctx, conn, "SELECT holder, worker, clock_timestamp() FROM seqwire.snowflake_move()", nil, &holder, &req.Worker, &req.Clock); err != nil {
		return s, fmt.Errorf("renewing a snowflake worker, which takes the role that ran seqwire install: %w", err)
	}
	req.Holder = strconv.FormatInt(holder, 10)
	reserved, err := r.Generator.ReserveForDatabase(ctx, req)
	if err != nil {
		return s, err
	}
	// The database ignores this if it has restarted since, or if a pooler has led to another.
	const accept = "SELECT CASE WHEN seqwire.store_id() = $1 THEN seqwire.snowflake_move($2, $3) END"
	if err := queryRow(ctx, conn, accept, []any{r.Store, holder, reserved.Bounds(r.Generator.Layout())}, new(any)); err != nil {
		return s, err
	}
	return Read(ctx, conn)
}

// queryRow runs a query in a transaction of its own, whatever the database's search_path is.
func queryRow(ctx context.Context, conn *pgx.Conn, query string, args []any, into ...any) error {
	var batch pgx.Batch
	batch.Queue("SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true)")
	batch.Queue(query, args...).QueryRow(func(row pgx.Row) error { return row.Scan(into...) })
	return conn.SendBatch(ctx, &batch).Close()
}
