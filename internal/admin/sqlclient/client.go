package sqlclient

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/sqlparse"
)

// clockMargin is far more than the clocks of nodes that issue snowflakes can differ.
const clockMargin = time.Minute

// Store is a connection to database seqwire.
type Store struct {
	Layout snowflake.Layout

	conn    *pgx.Conn
	warning string // the last that seqwire sent
}

// NewStore takes over a connection to seqwire.
func NewStore(ctx context.Context, conn *pgx.Conn) (*Store, error) {
	var widths, epoch string
	if err := conn.QueryRow(ctx, "SHOW seqwire.layout").Scan(&widths); err != nil {
		return nil, err
	}
	if err := conn.QueryRow(ctx, "SHOW seqwire.epoch").Scan(&epoch); err != nil {
		return nil, err
	}
	layout, err := snowflake.ParseLayout(widths)
	if err != nil {
		return nil, err
	}
	layout.EpochMillis, err = snowflake.ParseEpoch(epoch)
	if err != nil {
		return nil, err
	}
	return &Store{Layout: layout, conn: conn}, nil
}

// Close closes the connection.
func (s *Store) Close(ctx context.Context) { s.conn.Close(ctx) }

const kinds = `SELECT "schema", name, kind, coalesce(options, '') FROM seqwire.segments`

// All returns every sequence in order of name, with its position.
func (s *Store) All(ctx context.Context) ([]Sequence, error) {
	all, err := Definitions(ctx, s.conn)
	if err != nil {
		return nil, err
	}
	rows, _ := s.conn.Query(ctx, kinds) // ForEachRow has the error
	using := make(map[Name][2]string, len(all))
	var row Sequence
	_, err = pgx.ForEachRow(rows, []any{&row.Name.Schema, &row.Name.Name, &row.Kind, &row.With}, func() error {
		using[row.Name] = [2]string{row.Kind, row.With}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading seqwire.segments: %w", err)
	}
	for i := range all {
		u, ok := using[all[i].Name]
		if !ok {
			return nil, fmt.Errorf("%s was dropped or renamed just now; try again", all[i].Name)
		}
		all[i].Kind, all[i].With = u[0], u[1]
	}
	return all, ReadPositions(ctx, s.conn, all)
}

// Find returns one sequence with its position, or nil if the store has none by that name.
func (s *Store) Find(ctx context.Context, name Name) (*Sequence, error) {
	seq, err := Definition(ctx, s.conn, name)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err == nil {
		err = s.conn.QueryRow(ctx, kinds+` WHERE "schema" = $1 AND name = $2`, name.Schema, name.Name).
			Scan(nil, nil, &seq.Kind, &seq.With)
	}
	if err != nil {
		return nil, fmt.Errorf("looking for %s in seqwire: %w", name, err)
	}
	return &seq, s.Refresh(ctx, &seq)
}

// Refresh reads a sequence's position again. Unlike Find, it takes no longer in
// a store with many sequences.
func (s *Store) Refresh(ctx context.Context, seq *Sequence) error {
	return ReadPosition(ctx, s.conn, seq)
}

// Schemas returns the names of the schemas that users made, in order.
func (s *Store) Schemas(ctx context.Context) ([]string, error) {
	rows, _ := s.conn.Query(ctx, `SELECT nspname FROM pg_catalog.pg_namespace
		WHERE nspname !~ '^pg_' AND nspname NOT IN ('public', 'information_schema', 'seqwire') ORDER BY 1`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// Create makes a sequence unless it exists, and advances it to seq's position.
// A new sequence cannot be drawn from before it is there.
func (s *Store) Create(ctx context.Context, seq Sequence) error {
	statements := []string{"CREATE SCHEMA IF NOT EXISTS " + sqlparse.QuoteIdent(seq.Name.Schema), seq.CreateSQL()}
	if seq.Comment != "" {
		statements = append(statements, seq.CommentSQL())
	}
	if sql := advanceSQL(seq); sql != "" {
		statements = append(statements, sql)
	}
	sql := strings.Join(statements, "; ")
	err := s.change(ctx, sql)
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		err = s.change(ctx, sql) // another shard may have created it in the same instant
	}
	if err != nil {
		return fmt.Errorf("creating %s in seqwire: %w", seq.Name, err)
	}
	return nil
}

// Advance moves the store's sequence of seq's name to seq's position, unless it
// is past that. Afterwards no node issues a value at or before it.
func (s *Store) Advance(ctx context.Context, seq Sequence) error {
	sql := advanceSQL(seq)
	if sql == "" {
		return nil
	}
	if err := s.change(ctx, sql); err != nil {
		return fmt.Errorf("advancing %s in seqwire: %w", seq.Name, err)
	}
	return nil
}

// NewGeneration starts a new generation of a sequence, and changes nothing else.
// A position read afterwards is at or past every value of the earlier ones, so
// a node that has not heard of it is no failure.
func (s *Store) NewGeneration(ctx context.Context, seq Sequence) error {
	option := fmt.Sprint("CACHE ", seq.Cache)
	switch seq.Kind {
	case Snowflake:
		return nil
	case Ordered:
		option = fmt.Sprint("START WITH ", seq.Start)
	}
	if _, err := s.conn.Exec(ctx, fmt.Sprintf("ALTER SEQUENCE %s %s", seq.Name, option)); err != nil {
		return fmt.Errorf("starting a new generation of %s in seqwire: %w", seq.Name, err)
	}
	return nil
}

// change treats a warning as a failure. It names a node that has not heard of
// the change, and that may go on issuing from an old range.
func (s *Store) change(ctx context.Context, sql string) error {
	s.warning = ""
	if _, err := s.conn.Exec(ctx, sql); err != nil || s.warning == "" {
		return err
	}
	return fmt.Errorf("%s; stop that node or let it catch up, and run the command again", s.warning)
}

func advanceSQL(seq Sequence) string {
	spent, ok := seq.Spent()
	if !ok || seq.Kind == Snowflake {
		return ""
	}
	return fmt.Sprintf("SELECT seqwire.advance(%s, '%d')", seq.Name.Literal(), spent)
}

// Snowflakes returns IDs well before and well after those being issued now.
func (s *Store) Snowflakes(ctx context.Context) (before, after int64, err error) {
	var id int64
	if err := s.conn.QueryRow(ctx, "SELECT snowflake_id()").Scan(&id); err != nil {
		return 0, 0, err
	}
	parts, err := s.Layout.Decompose(id)
	if err != nil {
		return 0, 0, err
	}
	return s.Layout.Floor(parts.Time.Add(-clockMargin)), s.Layout.Floor(parts.Time.Add(clockMargin)), nil
}

// Highest returns the greatest value that a sequence can ever issue.
func (s *Store) Highest(seq Sequence) int64 {
	switch seq.Kind {
	case Snowflake:
		return s.Layout.Floor(s.Layout.End())
	case Scrambled:
		return 1<<seq.parameter("bits", 63) - 1
	case Daily:
		highest := int64(100000000)
		for range seq.parameter("digits", 5) {
			highest *= 10
		}
		return highest - 1
	}
	return seq.Max
}

// AsPlain returns a plain sequence that goes on above every value seq has issued.
func (s *Store) AsPlain(ctx context.Context, seq Sequence) (Sequence, error) {
	plain := seq
	plain.Kind, plain.With = Plain, ""
	if seq.Counts() {
		return plain, nil
	}
	plain.Type, plain.Start, plain.Increment, plain.Min, plain.Max = "bigint", 1, 1, 1, 1<<63-1
	switch _, used := seq.Spent(); {
	case seq.Kind == Snowflake:
		_, after, err := s.Snowflakes(ctx)
		if err != nil {
			return plain, err
		}
		plain.Last, plain.Called = after, true
	case seq.Kind == Scrambled && used:
		plain.Last, plain.Called = s.Highest(seq), true
		if plain.Last == plain.Max {
			return plain, fmt.Errorf("%s is scrambled over all positive bigints, so no plain sequence can go on above it", seq.Name)
		}
	}
	return plain, nil
}

var numberParameter = regexp.MustCompile(`(?:^|, *)(\w+) *= *'?(\d+)`)

func (s Sequence) parameter(name string, fallback int) int {
	for _, match := range numberParameter.FindAllStringSubmatch(s.With, -1) {
		if n, err := strconv.Atoi(match[2]); err == nil && match[1] == name {
			return n
		}
	}
	return fallback
}
