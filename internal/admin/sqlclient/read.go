package sqlclient

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// positionsPerBatch bounds the locks that one transaction holds in PostgreSQL.
const positionsPerBatch = 200

const definitions = `
SELECT n.nspname, c.relname, pg_catalog.format_type(s.seqtypid, NULL), s.seqstart, s.seqincrement,
       s.seqmin, s.seqmax, s.seqcache, s.seqcycle, coalesce(pg_catalog.obj_description(c.oid, 'pg_class'), '')
FROM pg_catalog.pg_sequence s
JOIN pg_catalog.pg_class c ON c.oid = s.seqrelid
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relpersistence <> 't'
ORDER BY 1, 2`

func scanDefinition(row pgx.CollectableRow) (sequence.Sequence, error) {
	s := sequence.Sequence{Spec: kind.Spec{Kind: kind.Plain}}
	err := row.Scan(&s.Name.Schema, &s.Name.Name, &s.Type, &s.Start, &s.Increment,
		&s.Min, &s.Max, &s.Cache, &s.Cycle, &s.Comment)
	return s, err
}

// Definitions returns every lasting sequence of a PostgreSQL database in order of
// name, without its position.
func Definitions(ctx context.Context, conn *pgx.Conn) ([]sequence.Sequence, error) {
	rows, _ := conn.Query(ctx, definitions) // CollectRows has the error
	all, err := pgx.CollectRows(rows, scanDefinition)
	if err != nil {
		return nil, fmt.Errorf("listing sequences: %w", err)
	}
	return all, nil
}

// ReadPositions fills in Last and Called. Snowflake sequences have neither.
func ReadPositions(ctx context.Context, conn *pgx.Conn, sequences []sequence.Sequence) error {
	for chunk := range slices.Chunk(sequences, positionsPerBatch) {
		if err := readChunk(ctx, conn, chunk); err != nil {
			return err
		}
	}
	return nil
}

func readChunk(ctx context.Context, conn *pgx.Conn, chunk []sequence.Sequence) error {
	var batch pgx.Batch
	for i := range chunk {
		s := &chunk[i]
		if s.Kind == kind.Snowflake {
			continue
		}
		batch.Queue("SELECT last_value, is_called FROM " + s.Name.String()).QueryRow(func(row pgx.Row) error {
			if err := row.Scan(&s.Last, &s.Called); err != nil {
				return fmt.Errorf("reading %s: %w", s.Name, err)
			}
			return nil
		})
	}
	if batch.Len() == 0 {
		return nil
	}
	return conn.SendBatch(ctx, &batch).Close()
}

// ReadPosition is ReadPositions for one sequence.
func ReadPosition(ctx context.Context, conn *pgx.Conn, s *sequence.Sequence) error {
	one := []sequence.Sequence{*s}
	err := readChunk(ctx, conn, one)
	*s = one[0]
	return err
}
