package sqlclient

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/sqlparse"
)

// One statement of KeyStatements ends at whichever of these it reaches first.
const (
	keysPerStatement  = 1024
	bytesPerStatement = 256 << 10
)

// KeyStatements reads the keys of a keyed sequence, and passes emit the statements
// that move the same keys of another seqwire as far, and gap numbers further in every period. It
// returns the number of keys.
func (c *Client) KeyStatements(ctx context.Context, name sequence.Name, gap uint64, emit func(sql string) error) (keys int, err error) {
	var values strings.Builder
	flush := func() error {
		if values.Len() == 0 {
			return nil
		}
		defer values.Reset()
		return emit(fmt.Sprintf("SELECT seqwire.advance_key(%s, k, n, d::date, t, %d) FROM (VALUES%s\n) AS v (k, n, d, t)",
			name.Literal(), min(gap, math.MaxInt64), strings.TrimSuffix(values.String(), ",")))
	}
	var key, day, tokens string
	var last uint64
	rows, _ := c.conn.Query(ctx, "SELECT key, last_value, day::text, tokens FROM seqwire.keys("+name.Literal()+")") // ForEachRow has the error
	_, err = pgx.ForEachRow(rows, []any{&key, &last, &day, &tokens}, func() error {
		fmt.Fprintf(&values, "\n  (%s, %d, %s, %s),", sqlparse.QuoteLiteral(key), last, sqlparse.QuoteLiteral(day), sqlparse.QuoteLiteral(tokens))
		keys++
		if keys%keysPerStatement == 0 || values.Len() > bytesPerStatement {
			return flush()
		}
		return nil
	})
	if err == nil {
		err = flush()
	}
	if err != nil {
		return keys, fmt.Errorf("the keys of %s: %w", name, err)
	}
	return keys, nil
}

// CheckKeys fails if the keys of a keyed sequence may not be read.
func (c *Client) CheckKeys(ctx context.Context, name sequence.Name) error {
	if _, err := c.conn.Exec(ctx, "SELECT FROM seqwire.keys("+name.Literal()+") LIMIT 1"); err != nil {
		return fmt.Errorf("the keys of %s: %w", name, err)
	}
	return nil
}

// CopyKeys makes a keyed sequence unless it exists, and advances its keys to those
// of the source, and gap numbers further. A new sequence cannot be drawn from
// before it has them all.
func (c *Client) CopyKeys(ctx context.Context, source *Client, seq sequence.Sequence, gap uint64) (keys int, err error) {
	err = pgx.BeginFunc(ctx, c.conn, func(pgx.Tx) error {
		if err := c.Create(ctx, seq); err != nil {
			return err
		}
		keys, err = source.KeyStatements(ctx, seq.Name, gap, func(sql string) error { return c.change(ctx, sql) })
		return err
	})
	return keys, err
}
