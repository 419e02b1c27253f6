package install

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
)

// eachChunk runs work in a transaction for each few adoptions, given their OIDs.
func (d *Database) eachChunk(ctx context.Context, what string, adoptions []adoption, work func(oids []uint32) error) error {
	for chunk := range slices.Chunk(adoptions, batchSize) {
		var oids []uint32
		for _, a := range chunk {
			oids = append(oids, a.oid)
		}
		if err := d.step(ctx, what, func() error { return work(oids) }); err != nil {
			return err
		}
	}
	return nil
}

// marks returns the furthest value that the database has drawn from each
// sequence, by its OID, where that is known. See sql/0_marks.sql.
func (d *Database) marks(ctx context.Context, adoptions []adoption) (map[uint32]int64, error) {
	marks := map[uint32]int64{}
	return marks, d.eachChunk(ctx, "reading what the database has drawn", adoptions, func(oids []uint32) error {
		rows, _ := d.conn.Query(ctx, catalog.MarksSQL, oids) // ForEachRow has the error
		var oid uint32
		var mark int64
		_, err := pgx.ForEachRow(rows, []any{&oid, &mark}, func() error {
			marks[oid] = mark
			return nil
		})
		return err
	})
}

// pastMark returns a position that is at least from, and past what the database
// has drawn. The caller is in a transaction.
func (d *Database) pastMark(ctx context.Context, n *native, from sqlclient.Sequence) (sqlclient.Sequence, error) {
	rows, _ := d.conn.Query(ctx, "SELECT mark FROM ("+catalog.MarksSQL+") m", []uint32{n.oid}) // CollectRows has the error
	marks, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	return after(n.Sequence, slices.DeleteFunc(marks, func(mark int64) bool { return n.Beyond(mark, n.End()) }), from), err
}

// makeMarks gives each adoption a mark. With afresh, those that exist forget their values.
func (d *Database) makeMarks(ctx context.Context, adoptions []adoption, afresh bool) error {
	return d.eachChunk(ctx, "noting what the database draws", adoptions, func(oids []uint32) error {
		_, err := d.conn.Exec(ctx, "SELECT seqwire.make_mark(shadow, $2) FROM seqwire.adopted WHERE native::oid = ANY ($1::oid[])", oids, afresh)
		return err
	})
}

// makeMark returns the statement that gives a sequence its mark, in a database
// whose installation has them. The mark starts at what the native sequence has issued.
func makeMark(n *native) string {
	issued := "NULL"
	if spent, used := n.Spent(); used && !n.parked() {
		issued = fmt.Sprintf("'%d'", spent)
	}
	return fmt.Sprintf(`DO $$ BEGIN IF to_regproc('seqwire.make_mark') IS NOT NULL THEN
		PERFORM seqwire.make_mark(shadow, %t), seqwire.raise_mark(a, %s) FROM seqwire.adopted a WHERE native = %d; END IF; END $$`, !n.held, issued, n.oid)
}
