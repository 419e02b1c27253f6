package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"
)

// MarksSQL gives the OID of each of the adopted sequences in $1, and the furthest
// value that the database has drawn from it, where that is known.
const MarksSQL = `SELECT * FROM (SELECT native::oid, pg_sequence_last_value(to_regclass(replace(shadow, '.last_', '.mark_')))
	FROM seqwire.adopted WHERE native::oid = ANY ($1::oid[]) OFFSET 0) m (oid, mark) WHERE mark IS NOT NULL`

// Installation is what `seqwire install` left in a database.
type Installation struct {
	Store  string // its ID; empty if the installation is of the first release
	IsCopy bool
	Drawn  map[uint32]int64 // by the OID of an adopted sequence

	HasCallback bool
	Problems    []string // why the callback, or one of its hosts, does not work
}

// Installation reads it and tries the callback. It returns nil if there is none.
func (c *Catalog) Installation(ctx context.Context) (*Installation, error) {
	functions, err := collect(ctx, c.Database, pgx.RowTo[string], `SELECT proname FROM pg_proc
		WHERE pronamespace = to_regnamespace('seqwire') AND proname IN ('ask', 'store_id')`)
	if err != nil || len(functions) == 0 {
		return nil, err
	}
	in := &Installation{}
	bound := slices.Contains(functions, "store_id")
	err = c.read(ctx, func(b *pgx.Batch) {
		b.Queue("SELECT EXISTS (SELECT FROM pg_foreign_server WHERE srvname = 'seqwire_draw')").
			QueryRow(func(row pgx.Row) error { return row.Scan(&in.HasCallback) })
		if bound {
			b.Queue("SELECT seqwire.store_id(), seqwire.is_copy()").QueryRow(func(row pgx.Row) error { return row.Scan(&in.Store, &in.IsCopy) })
		}
	})
	if err == nil {
		in.Drawn, err = c.Drawn(ctx)
	}
	if err == nil && in.HasCallback {
		in.Problems, err = c.tryCallback(ctx, bound)
	}
	return in, err
}

// Drawn returns the furthest value that the database has taken from each adopted
// sequence, by its OID, where that is known.
func (c *Catalog) Drawn(ctx context.Context) (map[uint32]int64, error) {
	type mark struct {
		OID   uint32
		Value int64
	}
	var oids []uint32
	for _, n := range c.Sequences {
		if n.Adopted() {
			oids = append(oids, n.OID)
		}
	}
	drawn := map[uint32]int64{}
	for chunk := range slices.Chunk(oids, glancesPerQuery) {
		marks, err := collect(ctx, c.Database, pgx.RowToStructByPos[mark], MarksSQL, chunk)
		if err != nil {
			return nil, err
		}
		for _, m := range marks {
			drawn[m.OID] = m.Value
		}
	}
	return drawn, nil
}

// tryCallback logs in at each host, where the installation can, and draws a snowflake.
func (c *Catalog) tryCallback(ctx context.Context, eachHost bool) (problems []string, _ error) {
	err := c.read(ctx, func(b *pgx.Batch) {
		// Nothing else ends dblink's wait for a frozen node.
		b.Queue("SELECT set_config('statement_timeout', '30s', true)")
		if eachHost {
			b.Queue("SELECT ARRAY(SELECT seqwire.callback_problems())").QueryRow(func(row pgx.Row) error { return row.Scan(&problems) })
		}
		// The condition keeps a proxy from answering by itself.
		b.Queue("SELECT public.snowflake_id() WHERE pg_backend_pid() > 0")
	})
	failure, failed := errors.AsType[*pgconn.PgError](err)
	switch {
	case !failed:
		return problems, err
	case len(problems) > 0:
		return problems, nil
	case failure.Code == string(codes.InsufficientPrivilege) && eachHost:
		return nil, nil // the role may not use schema public, but the logins worked
	}
	return []string{"the callback fails: " + failure.Message + ". " + failure.Detail}, nil
}
