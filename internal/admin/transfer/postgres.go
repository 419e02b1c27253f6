package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/sequence"
)

// readPostgres reads the sequences of a PostgreSQL database or of another seqwire.
func readPostgres(ctx context.Context, url string, pick *picker, out io.Writer) ([]sequence.Sequence, error) {
	cfg, err := sqlclient.ParseURL(url)
	if err != nil {
		return nil, fmt.Errorf("want a postgres:// or mysql:// URL: %w", err)
	}
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	seqwire, err := sqlclient.IsSeqwire(ctx, conn)
	if err != nil {
		return nil, err
	}
	if seqwire {
		return readSeqwire(ctx, conn, pick)
	}

	sequences, err := sqlclient.Definitions(ctx, conn)
	if err != nil {
		return nil, err
	}
	adopted, err := adoptedNames(ctx, conn)
	if err != nil {
		return nil, err
	}
	sequences = slices.DeleteFunc(sequences, func(s sequence.Sequence) bool {
		if s.Name.Schema == "seqwire" || pick.rejects(s) {
			return true
		}
		if adopted[s.Name] {
			fmt.Fprintf(out, "skipped %s: it is adopted, so its position is in a seqwire\n", s.Name)
		}
		return adopted[s.Name]
	})
	return sequences, sqlclient.ReadPositions(ctx, conn, sequences)
}

func readSeqwire(ctx context.Context, conn *pgx.Conn, pick *picker) ([]sequence.Sequence, error) {
	store, err := sqlclient.NewClient(ctx, conn)
	if err != nil {
		return nil, err
	}
	sequences, damaged, err := store.Readable(ctx)
	if err != nil {
		return nil, err
	}
	sequences = slices.DeleteFunc(sequences, pick.rejects)
	var problems []error
	for _, d := range damaged {
		if !pick.rejects(sequence.Sequence{Name: d.Name}) {
			problems = append(problems, fmt.Errorf("%w; leave it out with --only", d))
		}
	}
	for _, s := range sequences {
		problems = append(problems, checkReadable(ctx, store, s))
	}
	return sequences, errors.Join(problems...)
}

// adoptedNames returns the sequences that are fenced, and so stand at their very end.
func adoptedNames(ctx context.Context, conn *pgx.Conn) (map[sequence.Name]bool, error) {
	var installed bool
	err := conn.QueryRow(ctx, "SELECT pg_catalog.to_regclass('seqwire.adopted') IS NOT NULL").Scan(&installed)
	if err != nil || !installed {
		return nil, err
	}
	rows, _ := conn.Query(ctx, `SELECT n.nspname, c.relname FROM seqwire.adopted a
		JOIN pg_catalog.pg_class c ON c.oid = a.native JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE a.shadow IS NOT NULL`) // ForEachRow has the error
	adopted := map[sequence.Name]bool{}
	var name sequence.Name
	_, err = pgx.ForEachRow(rows, []any{&name.Schema, &name.Name}, func() error {
		adopted[name] = true
		return nil
	})
	return adopted, err
}
