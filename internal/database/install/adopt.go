package install

import (
	"context"
	"errors"
	"fmt"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/sqlparse"
)

// Adoption says what Adopt takes over.
type Adoption struct {
	Names []string // as in SQL; none means every sequence that no extension owns
	Force bool     // go on even though some statements will fail afterwards
}

// Adopt moves sequences into the store. It checks them all before it changes
// anything. On one that is adopted already, it repairs the fence and the defaults.
func (d *Database) Adopt(ctx context.Context, store *sqlclient.Client, a Adoption) error {
	natives, owner, err := d.selection(ctx, a.Names,
		`NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')`)
	if err != nil {
		return err
	}
	if len(natives) == 0 {
		d.say("the database has no sequences")
		return nil
	}
	b, err := d.bind(ctx, store)
	if err != nil {
		return err
	}
	if err := d.checkAdopter(ctx, b); err != nil {
		return err
	}
	existing, err := d.checkAdoption(ctx, store, natives, a.Force)
	if err != nil {
		return err
	}
	if d.opts.DryRun {
		return d.describeAdoption(ctx, natives, existing)
	}

	news := false
	for i, n := range natives {
		news = news || n.shadow == ""
		if err := d.announce(ctx, store, b, n, existing[i], owner); err != nil {
			return err
		}
	}
	// Proxies must reroute inline calls before the native ones start to fail.
	if news {
		if err := sleep(ctx, leaseWait); err != nil {
			return err
		}
	}
	for _, n := range natives {
		if err := d.adopt(ctx, store, n, owner); err != nil {
			return err
		}
	}
	return nil
}

// checkAdoption returns the store's sequence for each native one, or nil if it has none.
func (d *Database) checkAdoption(ctx context.Context, store *sqlclient.Client, natives []*native, force bool) ([]*sqlclient.Sequence, error) {
	var problems []error
	risk := func(format string, args ...any) {
		if force {
			d.say("warning: "+format, args...)
		} else {
			problems = append(problems, fmt.Errorf(format+" (or go on with --force)", args...))
		}
	}
	if err := d.exec(ctx, "SELECT seqwire.ask('SELECT 1', false)"); hasCode(err, codes.FeatureNotSupported) {
		risk("the database cannot use dblink, so only INSERT ... VALUES through the proxy will get IDs, and not for the first seconds; make it available and install again")
	} else if err != nil {
		return nil, fmt.Errorf("the database cannot call seqwire back: %w", explain(err))
	}
	strays, err := d.strays(ctx)
	if err != nil {
		return nil, err
	}
	existing := make([]*sqlclient.Sequence, len(natives))
	for i, n := range natives {
		existing[i], err = store.Find(ctx, n.store)
		if err != nil {
			return nil, err
		}
		if err := sqlclient.ReadPosition(ctx, d.conn, &n.Sequence); err != nil {
			return nil, err
		}
		if existing[i] != nil {
			problems = append(problems, compatible(ctx, store, n, *existing[i]))
			if n.shadow == "" && n.Exhausted() && !existing[i].Exhausted() {
				risk("%s stands at its last possible value, as in a restored pg_dump of an adopted sequence, and would take seqwire's there too; setval it to the last value in use", n.Name)
			}
		} else if n.shadow != "" {
			problems = append(problems, missing(n))
		}
		for _, s := range strays {
			switch {
			case !s.calls(n.Name):
			case s.Fatal:
				risk("%s calls nextval on %s and would fail; change it to seqwire.nextval, which works before and after", s.What, n.Name)
			default:
				d.say("warning: %s calls nextval on %s and will fail; change it to seqwire.nextval", s.What, n.Name)
			}
		}
	}
	return existing, errors.Join(problems...)
}

// missing is the error for an adopted sequence that the store does not have.
func missing(n *native) error {
	return fmt.Errorf("%s is adopted, but this seqwire has no sequence %s; restore it from a dump, or run seqwire release --last-value", n.Name, n.store)
}

func (d *Database) describeAdoption(ctx context.Context, natives []*native, existing []*sqlclient.Sequence) error {
	for i, n := range natives {
		switch {
		case n.shadow != "":
			d.say("%s is adopted already", n.Name)
		case existing[i] != nil:
			d.say("would adopt %s, now at %d, joining the %s sequence that seqwire has", n.Name, n.Last, existing[i].Kind)
		default:
			d.say("would adopt %s, now at %d", n.Name, n.Last)
		}
		if n.isIdentity != "" {
			d.say("  would replace the identity of %s.%s with a default", n.table, n.column)
		}
		users, err := d.misdirected(ctx, n, toSeqwire)
		if err != nil {
			return err
		}
		for _, u := range users {
			d.say("  would set the default of %s to %s", u.Name, u.Default)
		}
	}
	return nil
}

// announce creates the store's sequence and lists the native one for proxies.
// The database still owns it afterwards.
func (d *Database) announce(ctx context.Context, store *sqlclient.Client, b binding, n *native, ours *sqlclient.Sequence, owner string) error {
	if ours == nil {
		created := n.Sequence
		created.Name = n.store
		if err := store.Create(ctx, created); err != nil {
			return err
		}
		ours = &created
	}
	if err := b.noteAdoption(ctx, store, n.adoption()); err != nil {
		return err
	}
	// A callback to some other seqwire would be found out only by failing inserts.
	err := d.exec(ctx, "SELECT seqwire.ask("+sqlparse.QuoteLiteral("SELECT "+n.store.Literal()+"::regclass::oid")+", false)")
	if err != nil && !hasCode(err, codes.FeatureNotSupported) {
		return fmt.Errorf("the database's callback does not reach this seqwire; run seqwire install again: %w", explain(err))
	}
	return d.step(ctx, "listing "+n.Name.String(), func() error {
		var reaches bool
		err := d.conn.QueryRow(ctx, `SELECT bool_and(has_sequence_privilege($1::regrole::oid, $2::oid, p)) FROM unnest('{SELECT,UPDATE}'::text[]) p`,
			owner, n.oid).Scan(&reaches)
		if err == nil && !reaches {
			err = d.exec(ctx, fmt.Sprintf("GRANT SELECT, UPDATE ON SEQUENCE %s TO %s", n.Name, owner))
		}
		if err == nil {
			_, err = d.conn.Exec(ctx, `INSERT INTO seqwire.adopted VALUES ($1::oid, $2, $3, 'adopting', $4, $5, $6, $7, $8)
				ON CONFLICT (native) DO NOTHING`, n.oid, n.store.Schema, n.store.Name, ours.Kind, n.isIdentity, n.Cycle, n.Increment, n.End())
		}
		return err
	})
}

func (d *Database) adopt(ctx context.Context, store *sqlclient.Client, n *native, owner string) error {
	again := n.shadow != ""
	if n.isIdentity != "" {
		if err := d.dropIdentity(ctx, n); err != nil {
			return err
		}
	}
	for {
		if err := d.repoint(ctx, n, toSeqwire); err != nil {
			return err
		}
		err := d.step(ctx, "adopting "+n.Name.String(), func() error { return d.takeOver(ctx, store, n, owner) })
		if err == nil {
			break
		}
		if !errors.Is(err, errNewDefault) {
			return err
		}
	}
	if again {
		d.say("%s is adopted already", n.Name)
		return nil
	}
	d.say("adopted %s at %d", n.Name, n.Last)
	if n.wasIdentity == "a" {
		d.say("  note: %s.%s was GENERATED ALWAYS, and accepts explicit values until it is released", n.table, n.column)
	}
	return nil
}

var errNewDefault = errors.New("a default was added meanwhile")

// takeOver is the one step that changes the owner. If it stops after the store
// has advanced, nothing has been drawn there, and the next run advances it again.
func (d *Database) takeOver(ctx context.Context, store *sqlclient.Client, n *native, owner string) error {
	ours, err := store.Find(ctx, n.store)
	if err != nil {
		return err
	}
	if ours == nil {
		return fmt.Errorf("%s was dropped from seqwire meanwhile", n.store)
	}
	if err := d.lock(ctx, n); err != nil {
		return err
	}
	if left, err := d.misdirected(ctx, n, toSeqwire); err != nil {
		return err
	} else if len(left) > 0 {
		return errNewDefault
	}
	if err := compatible(ctx, store, n, *ours); err != nil {
		return err
	}
	// A daily sequence's Min is the first value of its day, which only moves on.
	if !n.parked() && (ours.Counts() || ours.Kind == kind.Daily && n.Last >= ours.Min) {
		position := n.Sequence
		position.Name = n.store
		if err := store.Advance(ctx, position); err != nil {
			return err
		}
	}
	statements := []string{fmt.Sprintf("ALTER SEQUENCE %s NO CYCLE", n.Name), place(n.Name, n.End(), true)}
	shadow := n.shadow
	if shadow == "" {
		if err := d.conn.QueryRow(ctx, "SELECT seqwire.shadow_name($1::oid)", n.oid).Scan(&shadow); err != nil {
			return err
		}
		statements = append(statements,
			fmt.Sprintf("CREATE %s SEQUENCE %s MINVALUE -9223372036854775808 CYCLE", d.unlogged(), shadow),
			fmt.Sprintf("ALTER SEQUENCE %s OWNER TO %s", shadow, owner),
			fmt.Sprintf("GRANT ALL ON SEQUENCE %s TO PUBLIC", shadow))
	}
	return d.exec(ctx, append(statements, fmt.Sprintf(
		`UPDATE seqwire.adopted SET state = 'adopted', shadow = %s, kind = %s, fence = '%d', increment = '%d', cycles = cycles OR %t WHERE native = %d`,
		sqlparse.QuoteLiteral(shadow), sqlparse.QuoteLiteral(string(ours.Kind)), n.End(), n.Increment, n.Cycle, n.oid), makeMark(n, n.shadow == ""))...)
}
