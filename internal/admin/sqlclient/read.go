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
