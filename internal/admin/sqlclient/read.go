package sqlclient

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// positionsPerBatch bounds the locks that one transaction holds in PostgreSQL.
const positionsPerBatch = 200

// definitions reads the same in PostgreSQL and in seqwire.
const definitions = `
SELECT n.nspname, c.relname, pg_catalog.format_type(s.seqtypid, NULL), s.seqstart, s.seqincrement,
       s.seqmin, s.seqmax, s.seqcache, s.seqcycle, coalesce(pg_catalog.obj_description(c.oid, 'pg_class'), '')
FROM pg_catalog.pg_sequence s
JOIN pg_catalog.pg_class c ON c.oid = s.seqrelid
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relpersistence <> 't'`

func scanDefinition(row pgx.CollectableRow) (Sequence, error) {
	s := Sequence{Spec: kind.Spec{Kind: kind.Plain}}
	err := row.Scan(&s.Name.Schema, &s.Name.Name, &s.Type, &s.Start, &s.Increment,
		&s.Min, &s.Max, &s.Cache, &s.Cycle, &s.Comment)
	return s, err
}

// Definitions returns every lasting sequence in order of name, as if plain and
// without its position.
func Definitions(ctx context.Context, conn *pgx.Conn) ([]Sequence, error) {
	rows, _ := conn.Query(ctx, definitions+" ORDER BY 1, 2") // CollectRows has the error
	all, err := pgx.CollectRows(rows, scanDefinition)
	if err != nil {
		return nil, fmt.Errorf("listing sequences: %w", err)
	}
	return all, nil
}

// Definition is Definitions for one name. It returns pgx.ErrNoRows if there is
// no such sequence.
func Definition(ctx context.Context, conn *pgx.Conn, name Name) (Sequence, error) {
	rows, _ := conn.Query(ctx, definitions+" AND n.nspname = $1 AND c.relname = $2", name.Schema, name.Name)
	return pgx.CollectOneRow(rows, scanDefinition)
}

// ReadPositions fills in Last and Called. Snowflake sequences have neither.
func ReadPositions(ctx context.Context, conn *pgx.Conn, sequences []Sequence) error {
	for chunk := range slices.Chunk(sequences, positionsPerBatch) {
		if err := readChunk(ctx, conn, chunk); err != nil {
			return err
		}
	}
	return nil
}

// Damaged is the error for a sequence whose record is missing or unreadable.
type Damaged struct {
	Name Name
	Err  error
}

func (d Damaged) Error() string { return d.Err.Error() }
func (d Damaged) Unwrap() error { return d.Err }

// readUndamaged is ReadPositions that goes on past a damaged sequence. One error
// ends a whole batch, so the sequences of such a batch are read one by one.
func readUndamaged(ctx context.Context, conn *pgx.Conn, sequences []Sequence) (read []Sequence, damaged []Damaged, _ error) {
	for chunk := range slices.Chunk(sequences, positionsPerBatch) {
		if readChunk(ctx, conn, chunk) == nil {
			read = append(read, chunk...)
			continue
		}
		for _, s := range chunk {
			err := ReadPosition(ctx, conn, &s)
			switch e, _ := errors.AsType[*pgconn.PgError](err); {
			case err == nil:
				read = append(read, s)
			case e != nil && (e.Code == string(codes.DataCorrupted) || e.Code == string(codes.ObjectNotInPrerequisiteState)):
				damaged = append(damaged, Damaged{s.Name, err})
			default:
				return nil, nil, err
			}
		}
	}
	return read, damaged, nil
}

func readChunk(ctx context.Context, conn *pgx.Conn, chunk []Sequence) error {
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
func ReadPosition(ctx context.Context, conn *pgx.Conn, s *Sequence) error {
	one := []Sequence{*s}
	err := readChunk(ctx, conn, one)
	*s = one[0]
	return err
}
