package sqlclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/sqlparse"
)

// clockMargin is far more than the clocks of nodes that issue snowflakes can differ.
const clockMargin = time.Minute

// Client is a connection to database seqwire.
type Client struct {
	Layout snowflake.Layout

	conn    *pgx.Conn
	warning string // the last that seqwire sent
}

// NewClient takes over a connection to seqwire.
func NewClient(ctx context.Context, conn *pgx.Conn) (*Client, error) {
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
	return &Client{Layout: layout, conn: conn}, nil
}

// Close closes the connection.
func (c *Client) Close(ctx context.Context) { c.conn.Close(ctx) }

// specs returns the kinds of the sequences that a WHERE clause picks.
func (c *Client) specs(ctx context.Context, where string) (map[Name]kind.Spec, error) {
	rows, _ := c.conn.Query(ctx, `SELECT "schema", name, kind, coalesce(options, '') FROM seqwire.segments `+where) // ForEachRow has the error
	specs := map[Name]kind.Spec{}
	var name Name
	var k kind.Kind
	var with string
	_, err := pgx.ForEachRow(rows, []any{&name.Schema, &name.Name, &k, &with}, func() (err error) {
		specs[name], err = kind.Read(k, with)
		return err
	})
	return specs, err
}

// All returns every sequence in order of name, with its position.
func (c *Client) All(ctx context.Context) ([]Sequence, error) {
	all, damaged, err := c.Readable(ctx)
	for _, d := range damaged {
		err = errors.Join(err, d)
	}
	return all, err
}

// Readable is All, but sets apart the sequences whose records are missing or damaged.
func (c *Client) Readable(ctx context.Context) ([]Sequence, []Damaged, error) {
	all, err := Definitions(ctx, c.conn)
	if err != nil {
		return nil, nil, err
	}
	using, err := c.specs(ctx, "")
	if err != nil {
		return nil, nil, fmt.Errorf("reading seqwire.segments: %w", err)
	}
	for i := range all {
		u, ok := using[all[i].Name]
		if !ok {
			return nil, nil, fmt.Errorf("%s was dropped or renamed just now; try again", all[i].Name)
		}
		all[i].Spec = u
	}
	return readUndamaged(ctx, c.conn, all)
}

// Find returns one sequence with its position, or nil if the store has none by that name.
func (c *Client) Find(ctx context.Context, name Name) (*Sequence, error) {
	seq, err := Definition(ctx, c.conn, name)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	var using map[Name]kind.Spec
	if err == nil {
		using, err = c.specs(ctx, `WHERE "schema" = `+sqlparse.QuoteLiteral(name.Schema)+` AND name = `+sqlparse.QuoteLiteral(name.Name))
	}
	if err != nil {
		return nil, fmt.Errorf("looking for %s in seqwire: %w", name, err)
	}
	if len(using) == 0 {
		return nil, nil
	}
	seq.Spec = using[name]
	return &seq, c.Refresh(ctx, &seq)
}

// FindAll is Find for many names, in little more time than one takes.
func (c *Client) FindAll(ctx context.Context, names []Name) (map[Name]*Sequence, error) {
	all, err := Definitions(ctx, c.conn)
	if err != nil {
		return nil, err
	}
	using, err := c.specs(ctx, "")
	if err != nil {
		return nil, fmt.Errorf("reading seqwire.segments: %w", err)
	}
	wanted := make(map[Name]bool, len(names))
	for _, name := range names {
		_, wanted[name] = using[name]
	}
	all = slices.DeleteFunc(all, func(s Sequence) bool { return !wanted[s.Name] })
	found := make(map[Name]*Sequence, len(all))
	for i := range all {
		all[i].Spec, found[all[i].Name] = using[all[i].Name], &all[i]
	}
	return found, ReadPositions(ctx, c.conn, all)
}

// Extend takes the limit of a sequence out to that of one like it.
func (c *Client) Extend(ctx context.Context, name Name, like Sequence) error {
	bound := "MAXVALUE"
	if like.Increment < 0 {
		bound = "MINVALUE"
	}
	if _, err := c.conn.Exec(ctx, fmt.Sprintf("ALTER SEQUENCE %s AS %s %s %d", name, like.Type, bound, like.End())); err != nil {
		return fmt.Errorf("widening %s in seqwire: %w", name, err)
	}
	return nil
}

// Refresh reads a sequence's position again. Unlike Find, it takes no longer in
// a store with many sequences.
func (c *Client) Refresh(ctx context.Context, seq *Sequence) error {
	return ReadPosition(ctx, c.conn, seq)
}

// Schemas returns the names of the schemas that users made, in order.
func (c *Client) Schemas(ctx context.Context) ([]string, error) {
	rows, _ := c.conn.Query(ctx, `SELECT nspname FROM pg_catalog.pg_namespace
		WHERE nspname !~ '^pg_' AND nspname NOT IN ('public', 'information_schema', 'seqwire') ORDER BY 1`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// GrantScript returns the SQL that restores owners and privileges. It is empty
// unless the node enforces them.
func (c *Client) GrantScript(ctx context.Context) (script string, err error) {
	err = c.conn.QueryRow(ctx, "SELECT seqwire.grant_script()").Scan(&script)
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == string(codes.UndefinedFunction) {
		return "", nil // a node of the first release
	}
	return script, err
}

// Create makes a sequence unless it exists, and advances it to seq's position.
// A new sequence cannot be drawn from before it is there.
func (c *Client) Create(ctx context.Context, seq Sequence) error {
	statements := []string{"CREATE SCHEMA IF NOT EXISTS " + sqlparse.QuoteIdent(seq.Name.Schema), seq.CreateSQL()}
	if seq.Comment != "" {
		statements = append(statements, seq.CommentSQL())
	}
	if sql := advanceSQL(seq); sql != "" {
		statements = append(statements, sql)
	}
	sql := strings.Join(statements, "; ")
	err := c.change(ctx, sql)
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		err = c.change(ctx, sql) // another shard may have created it in the same instant
	}
	if err != nil {
		return fmt.Errorf("creating %s in seqwire: %w", seq.Name, err)
	}
	return nil
}

// Advance moves the store's sequence of seq's name to seq's position, unless it
// is past that. Afterwards no node issues a value at or before it.
func (c *Client) Advance(ctx context.Context, seq Sequence) error {
	sql := advanceSQL(seq)
	if sql == "" {
		return nil
	}
	if err := c.change(ctx, sql); err != nil {
		return fmt.Errorf("advancing %s in seqwire: %w", seq.Name, err)
	}
	return nil
}

// NewGeneration starts a new generation of a sequence, and changes nothing else.
// A position read afterwards is at or past every value of the earlier ones, so
// a node that has not heard of it is no failure.
func (c *Client) NewGeneration(ctx context.Context, seq Sequence) error {
	option := fmt.Sprint("CACHE ", seq.Cache)
	switch seq.Kind {
	case kind.Snowflake, kind.Keyed:
		return nil
	case kind.Ordered:
		option = fmt.Sprint("START WITH ", seq.Start)
	}
	if _, err := c.conn.Exec(ctx, fmt.Sprintf("ALTER SEQUENCE %s %s", seq.Name, option)); err != nil {
		return fmt.Errorf("starting a new generation of %s in seqwire: %w", seq.Name, err)
	}
	return nil
}

// change treats a warning as a failure. It names a node that has not heard of
// the change, and that may go on issuing from an old range.
func (c *Client) change(ctx context.Context, sql string) error {
	c.warning = ""
	if _, err := c.conn.Exec(ctx, sql); err != nil || c.warning == "" {
		return err
	}
	return LaggingError(c.warning)
}

// LaggingError reports a change that is stored, but that a node has not heard of.
type LaggingError string

func (e LaggingError) Error() string {
	return string(e) + "; stop that node or let it catch up, and run the command again"
}

func advanceSQL(seq Sequence) string {
	spent, ok := seq.Spent()
	if !ok || seq.Kind == kind.Snowflake || seq.Kind == kind.Keyed {
		return ""
	}
	return fmt.Sprintf("SELECT seqwire.advance(%s, '%d')", seq.Name.Literal(), spent)
}

// Snowflakes returns IDs well before and well after those being issued now.
func (c *Client) Snowflakes(ctx context.Context) (before, after int64, err error) {
	var id int64
	if err := c.conn.QueryRow(ctx, "SELECT snowflake_id()").Scan(&id); err != nil {
		return 0, 0, err
	}
	parts, err := c.Layout.Decompose(id)
	if err != nil {
		return 0, 0, err
	}
	return c.Layout.Floor(parts.Time.Add(-clockMargin)), c.Layout.Floor(parts.Time.Add(clockMargin)), nil
}

// Highest returns the greatest value that a sequence can ever issue.
func (c *Client) Highest(seq Sequence) int64 {
	switch seq.Kind {
	case kind.Snowflake:
		return c.Layout.Floor(c.Layout.End())
	case kind.Scrambled:
		return 1<<seq.Bits - 1
	case kind.Daily:
		highest := int64(100000000)
		for range seq.Digits {
			highest *= 10
		}
		return highest - 1
	}
	return seq.Max
}

// AsPlain returns a plain sequence that goes on above every value seq has issued.
func (c *Client) AsPlain(ctx context.Context, seq Sequence) (Sequence, error) {
	plain := seq
	plain.Spec = kind.Spec{Kind: kind.Plain}
	if seq.Counts() {
		return plain, nil
	}
	if seq.Kind == kind.Keyed {
		return plain, fmt.Errorf("%s is keyed, and no plain sequence can stand for its keys", seq.Name)
	}
	plain.Type, plain.Start, plain.Increment, plain.Min, plain.Max = "bigint", 1, 1, 1, 1<<63-1
	switch _, used := seq.Spent(); {
	case seq.Kind == kind.Snowflake:
		_, after, err := c.Snowflakes(ctx)
		if err != nil {
			return plain, err
		}
		plain.Last, plain.Called = after, true
	case seq.Kind == kind.Scrambled && used:
		plain.Last, plain.Called = c.Highest(seq), true
		if plain.Last == plain.Max {
			return plain, fmt.Errorf("%s is scrambled over all positive bigints, so no plain sequence can go on above it", seq.Name)
		}
	}
	return plain, nil
}
