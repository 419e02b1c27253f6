package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/sqlparse"
)

// state is how far a sequence's adoption is.
type state string

const (
	adopting  state = "adopting"
	adopted   state = "adopted"
	releasing state = "releasing"
)

// listing is a sequence's row in seqwire.adopted.
type listing struct {
	state       state // empty if it has no row
	store       sqlclient.Name
	wasIdentity string
	cycled      bool
	fence       int64
	increment   int64
	held        bool   // the store owns the sequence
	shadow      string // empty unless it is held, or if someone has dropped it

	noted bool // the shadow has its note
	fed   bool // the column that owns the sequence should have its default
}

// listed reports whether the sequence is adopted, or on its way there or back.
func (l listing) listed() bool { return l.state != "" || l.held }

// shadowNote is the comment on a shadow. It holds what adopt needs to repair an
// adoption, and outlasts a script that empties every table.
type shadowNote struct {
	Schema   string `json:"schema"` // in seqwire
	Name     string `json:"name"`
	Identity string `json:"identity"`
	Cycles   bool   `json:"cycles"`
	Fed      bool   `json:"default"`
}

// noteSQL returns the statement that writes n's note.
func (n *native) noteSQL(fed bool) (string, error) {
	note, err := json.Marshal(shadowNote{n.store.Schema, n.store.Name, n.wasIdentity, n.cycled, fed})
	return fmt.Sprintf("COMMENT ON SEQUENCE %s IS %s", n.shadow, sqlparse.QuoteLiteral(string(note))), err
}

// findLost fills in the listing of each sequence that has a shadow and no row.
//
// A shadow is named for its sequence's OID and name. A rename changes one and a
// restore the other, and then the sequence must also stand at its fence: a copy
// of the schema alone has the shadows, and counts natively.
func (d *Database) findLost(ctx context.Context, natives []*native) error {
	byOID := map[uint32]*native{}
	for _, n := range natives {
		byOID[n.oid] = n
	}
	type orphan struct {
		Native          uint32
		Shadow, Comment string
		Exact           bool
	}
	var orphans []orphan
	err := d.look(ctx, "looking for adoptions that have lost their rows", func() (err error) {
		rows, _ := d.conn.Query(ctx, `
			WITH shadows AS MATERIALIZED (
				SELECT oid, split_part(relname, '_', 2) AS number, split_part(relname, '_', 3) AS hash FROM pg_class
				WHERE relnamespace = 'seqwire'::regnamespace AND relname ~ '^last_[0-9]+_[0-9a-f]+$'
				  AND 'seqwire.' || relname NOT IN (SELECT shadow FROM seqwire.adopted WHERE shadow IS NOT NULL)
			), unlisted AS MATERIALIZED (
				SELECT seqrelid, seqrelid::text AS number, to_hex(hashtext(seqrelid::regclass::text)) AS hash FROM pg_sequence
				WHERE seqrelid NOT IN (SELECT native::oid FROM seqwire.adopted)
			)
			SELECT seqrelid, oid::regclass::text, coalesce(obj_description(oid, 'pg_class'), ''), exact FROM (
				SELECT 1, seqrelid, oid, s.number = u.number FROM shadows s JOIN unlisted u USING (hash)
				UNION ALL
				SELECT 2, seqrelid, oid, false FROM shadows JOIN unlisted USING (number) WHERE shadows.hash NOT IN (SELECT hash FROM unlisted)
			) found (turn, seqrelid, oid, exact) ORDER BY exact DESC, turn`) // CollectRows has the error
		orphans, err = pgx.CollectRows(rows, pgx.RowToStructByPos[orphan])
		return err
	})
	if err != nil {
		return err
	}
	var unsure []*native
	for _, o := range orphans {
		if n := byOID[o.Native]; n != nil && !o.Exact {
			unsure = append(unsure, n)
		}
	}
	if err := d.readPositions(ctx, unsure); err != nil {
		return err
	}
	for _, o := range orphans {
		n := byOID[o.Native]
		if n == nil || n.listed() || n.isIdentity != "" {
			continue
		}
		note := shadowNote{Schema: n.Name.Schema, Name: n.Name.Name, Fed: n.notNull}
		noted := json.Unmarshal([]byte(o.Comment), &note) == nil
		if n.columnDefault == identityDefault {
			n.wasIdentity = cmp.Or(note.Identity, "d")
		}
		if o.Exact || n.atAFence() {
			n.listing = listing{
				store: sqlclient.Name{Schema: note.Schema, Name: note.Name}, wasIdentity: cmp.Or(note.Identity, n.wasIdentity), cycled: note.Cycles,
				fence: n.End(), increment: n.Increment, held: true, shadow: o.Shadow, noted: noted, fed: note.Fed && n.table != "",
			}
		}
		n.followColumn()
	}
	return nil
}

// list gives sequences the state that a command begins with, and a row if they
// have none. One that the store owns is never set back to adopting.
func (d *Database) list(ctx context.Context, natives []*native, to state) error {
	rows, oids := make([]string, len(natives)), make([]string, len(natives))
	for i, n := range natives {
		shadow, first, storeKind := "NULL", to, kind.Plain
		if n.ours != nil {
			storeKind = n.ours.Kind
		}
		if n.shadow != "" && n.state == "" {
			shadow = sqlparse.QuoteLiteral(n.shadow)
			if to == adopting {
				first = adopted
			}
		}
		oids[i] = fmt.Sprint(n.oid)
		rows[i] = fmt.Sprintf("(%d, %s, %s, '%s', '%s', %s, %t, '%d', '%d', %s)", n.oid, sqlparse.QuoteLiteral(n.store.Schema), sqlparse.QuoteLiteral(n.store.Name),
			first, storeKind, sqlparse.QuoteLiteral(cmp.Or(n.isIdentity, n.wasIdentity)), n.Cycle || n.cycled, n.Increment, n.End(), shadow)
	}
	// Another command may have replaced an identity's sequence since it was read.
	return d.exec(ctx, d.unpublished(`INSERT INTO seqwire.adopted AS a VALUES `+strings.Join(rows, ", ")+` ON CONFLICT (native) DO UPDATE
		SET state = CASE WHEN excluded.state = 'adopting' AND a.shadow IS NOT NULL THEN 'adopted' ELSE excluded.state END;
		DELETE FROM seqwire.adopted WHERE native = ANY ('{`+strings.Join(oids, ",")+`}'::oid[]) AND NOT EXISTS (SELECT FROM pg_sequence WHERE seqrelid = native)`))
}

var (
	errRival     = errors.New("another seqwire command is taking it the other way")
	errOvertaken = errors.New("another seqwire command has changed it meanwhile; run this one again")
)

// stillOurs fails unless n's row is where this command left it.
func (d *Database) stillOurs(ctx context.Context, n *native) error {
	var now state
	var held bool
	err := d.conn.QueryRow(ctx, "SELECT state, shadow IS NOT NULL FROM seqwire.adopted WHERE native = $1::oid AND native = to_regclass($2)",
		n.oid, n.Name.String()).Scan(&now, &held)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return errOvertaken
	case err != nil:
		return err
	case (now == releasing) != (n.state == releasing):
		return errRival
	case now == releasing && held != n.held:
		return errOvertaken
	}
	return nil
}

// untilDone begins a command again if another like it got ahead, as when each
// host of a deployment runs the same one.
func untilDone(command func() error) (err error) {
	for range 3 {
		err = command()
		if !errors.Is(err, errOvertaken) {
			break
		}
	}
	return err
}

const publishedNote = "note: a publication FOR ALL TABLES includes seqwire.adopted. No change to it is sent, but before CREATE SUBSCRIPTION\n" +
	"  or REFRESH PUBLICATION a subscriber needs the table: pg_dump -t seqwire.adopted gives it."

// unpublished returns statements that change seqwire.adopted and tell no
// subscriber, which would stop for good at a table that it lacks. A change to an
// unlogged table is not in the WAL, and the rewrite that logs it is not decoded.
func (d *Database) unpublished(change string) string {
	if !d.published {
		return change
	}
	return fmt.Sprintf("%s; ALTER TABLE seqwire.adopted SET UNLOGGED; %s; %s; ALTER TABLE seqwire.adopted SET LOGGED", d.briefly(), hurry, change)
}

// briefly is hurry for a lock that running transactions are likely to hold.
func (d *Database) briefly() string {
	return fmt.Sprintf("SET LOCAL lock_timeout = %d", min(firstLockWait, d.maxLockWait).Milliseconds())
}
