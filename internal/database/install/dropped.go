package install

import (
	"context"
	"fmt"
	"slices"
)

// droppedRows picks the rows of seqwire.adopted whose sequences were dropped. After
// a restore, the OID in such a row may be another sequence's, which may have a row
// of its own. %s is the installation's own test for that, if it has one.
const droppedRows = `SELECT place, shadow FROM (
	SELECT ctid AS place, native, shadow, %s AS misplaced, row_number() OVER (PARTITION BY native::oid
		ORDER BY split_part(shadow, '_', 2) = native::oid::text, split_part(shadow, '_', 3) <> to_hex(hashtext(native::text))) AS rank
	FROM seqwire.adopted a) a
	WHERE misplaced OR rank > 1
	   OR NOT EXISTS (SELECT FROM pg_class WHERE oid = native AND relkind = 'S' AND relnamespace <> 'seqwire'::regnamespace)`

// forgetDropped does what seqwire.after_drop would have, had it been there to hear
// of each DROP. It also adds the primary key, which a restore cannot if two rows have one OID.
func (d *Database) forgetDropped(ctx context.Context) error {
	var rows string
	var helpers []string
	var stale, keyed bool
	err := d.look(ctx, "looking for dropped sequences", func() error {
		var listed, canTell bool
		err := d.conn.QueryRow(ctx, `SELECT to_regclass('seqwire.adopted') IS NOT NULL, to_regproc('seqwire.is_misplaced') IS NOT NULL,
			EXISTS (SELECT FROM pg_index WHERE indrelid = to_regclass('seqwire.adopted') AND indisprimary)`).Scan(&listed, &canTell, &keyed)
		if err != nil || !listed {
			return err
		}
		rows = fmt.Sprintf(droppedRows, "false")
		if canTell {
			rows = fmt.Sprintf(droppedRows, "seqwire.is_misplaced(a)")
		}
		return d.conn.QueryRow(ctx, `WITH dropped AS (`+rows+`) SELECT EXISTS (TABLE dropped), ARRAY(
			SELECT 'DROP SEQUENCE IF EXISTS ' || helper FROM dropped, unnest(ARRAY[to_regclass(shadow), to_regclass(replace(shadow, '.last_', '.mark_'))]) helper
			WHERE helper IS NOT NULL)`).Scan(&stale, &helpers)
	})
	if err != nil || !stale {
		return err
	}
	last := []string{d.unpublished("DELETE FROM seqwire.adopted WHERE ctid IN (SELECT place FROM (" + rows + ") dropped)")}
	if !keyed {
		last = append(last, "ALTER TABLE seqwire.adopted ADD PRIMARY KEY (native)")
	}
	for _, statements := range append(slices.Collect(slices.Chunk(helpers, batchSize)), last) {
		if err := d.step(ctx, "forgetting dropped sequences", func() error { return d.exec(ctx, statements...) }); err != nil {
			return err
		}
	}
	return nil
}
