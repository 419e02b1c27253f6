package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/sqlparse"
)

// publicFunctions are what Install puts outside its own schema.
var publicFunctions = []string{
	"public.snowflake_id()", "public.snowflake_time(bigint)", "public.snowflake_worker(bigint)",
	"public.snowflake_datacenter(bigint)", "public.snowflake_sequence(bigint)", "public.snowflake_floor(timestamptz)",
}

// keyedFunctions are put there too, unless the database has its own.
var keyedFunctions = []string{
	"public.nextval(text, text)", "public.nextval(text, text, text)", "public.nextlabel(text, text)", "public.nextlabel(text, text, text)",
}

// ownerFunctions are those in schema seqwire that no other role may call.
var ownerFunctions = []string{"make_mark", "raise_mark", "dial", "ask_all", "ask_texts", "ask", "place", "keep", "forward", "is_fence", "refence", "hold", "draw",
	"supply", "claimable", "runs", "widen", "before_alter", "after_alter", "after_table", "after_drop"}

const dropTriggers = `DROP EVENT TRIGGER IF EXISTS seqwire_before_alter; DROP EVENT TRIGGER IF EXISTS seqwire_after_alter;
	DROP EVENT TRIGGER IF EXISTS seqwire_after_table; DROP EVENT TRIGGER IF EXISTS seqwire_after_drop`

// Installation says what Install builds into the functions.
type Installation struct {
	Store    *sqlclient.Client
	Callback Callback      // nil to do without dblink
	Timeout  time.Duration // of one call to seqwire, reconnecting included
	NewStore bool          // the database may have been installed with another store
	Force    bool          // the store may lack adopted sequences, or stand behind what was drawn
}

// Install creates or updates schema seqwire and the snowflake functions, in one
// transaction that commits only if the callback works. An upgrade from the first
// release adds the keyed functions in public afterwards.
func (d *Database) Install(ctx context.Context, in Installation) error {
	if in.Timeout < time.Millisecond {
		return errors.New("the callback's timeout must be at least 1ms")
	}
	b, adoptions, err := d.checkInstallation(ctx, in)
	if err != nil {
		return err
	}
	var fresh string
	in.Callback, fresh, err = d.withLogin(ctx, in.Callback, in.Store, b)
	if err != nil {
		return err
	}
	if !d.opts.DryRun {
		err = b.noteAdoptions(ctx, in.Store, adoptions)
	}
	var done outcome
	if err == nil {
		err = d.step(ctx, "installing", func() (err error) {
			done, err = d.install(ctx, in, b)
			return err
		})
	}
	// With the connection lost, the transaction may have committed.
	if fresh != "" && (err != nil || d.opts.DryRun || !done.linked) && !d.conn.IsClosed() {
		err = errors.Join(err, in.Store.RevokeCredential(ctx, fresh))
	}
	if err == nil && !d.opts.DryRun {
		err = d.makeMarks(ctx, adoptions, in.Force)
	}
	// Another store's proxies answer for snowflakes until their lease ends.
	if err == nil && !d.opts.DryRun && (b.checkStore() != nil || done.deferred != "") {
		err = sleep(ctx, leaseWait)
	}
	if err == nil && !d.opts.DryRun && done.deferred != "" {
		err = d.step(ctx, "installing", func() error { return d.exec(ctx, done.deferred) })
	}
	if err != nil {
		return err
	}
	notes := done.notes
	if b.isCopy {
		notes = append(notes, "note: the database was a copy, and can from here on move the sequences that it shares with its original")
	}
	verb := "installed"
	if d.opts.DryRun {
		verb = "would install"
	}
	d.say("%s schema seqwire, snowflake_id() and the functions that decode a snowflake", verb)
	for _, note := range notes {
		d.say("%s", note)
	}
	return nil
}

// checkInstallation refuses a store that could repeat the database's IDs.
func (d *Database) checkInstallation(ctx context.Context, in Installation) (b binding, adoptions []adoption, err error) {
	if _, err := d.installedBy(ctx); err != nil {
		return b, nil, err
	}
	b, err = d.bind(ctx, in.Store)
	if err != nil {
		return b, nil, err
	}
	if err := b.checkStore(); err != nil && (!in.NewStore || b.store == "") {
		return b, nil, err
	}
	if err := d.forgetDropped(ctx); err != nil {
		return b, nil, err
	}
	adoptions, err = d.adoptions(ctx)
	if err != nil || b.store == "" || in.Force {
		return b, adoptions, err
	}
	return b, adoptions, d.checkSequences(ctx, in.Store, adoptions)
}

// outcome is what came of the transaction that installs.
type outcome struct {
	notes    []string
	linked   bool   // the database has a callback
	deferred string // statements to run once the lease has passed
}

func (d *Database) install(ctx context.Context, in Installation, b binding) (done outcome, err error) {
	owner, err := d.claim(ctx)
	if err != nil {
		return done, err
	}
	s := script{Layout: in.Store.Layout, TimeoutMillis: in.Timeout.Milliseconds(), Stamp: in.Callback.stamp(), Hosts: in.Callback.numbers(), Unlogged: d.unlogged()}
	s.Store, s.Database = b.store, b.database.ID
	s.Verifier = "00" // the hash of no token, so no deposit is taken
	before, err := d.strings(ctx, callbackAddresses)
	if err != nil {
		return done, err
	}
	s.Dblink, s.Unavailable, err = d.link(ctx, in)
	if err != nil {
		return done, err
	}
	after, err := d.strings(ctx, callbackAddresses)
	if err != nil {
		return done, err
	}
	files, err := s.render()
	if err != nil {
		return done, err
	}
	// The callback is tried before anything is locked that applications use.
	if err := d.exec(ctx, files[0]); err != nil {
		return done, err
	}
	var notes []string
	if s.Unavailable != "" {
		notes = append(notes, fmt.Sprintf("warning: dblink cannot be used: %s\n"+
			"  INSERT ... VALUES and SELECT through the proxy get IDs; other statements that need one raise an error.\n"+
			"  To change that, have a superuser run CREATE EXTENSION dblink and GRANT USAGE ON FOREIGN DATA WRAPPER dblink_fdw\n"+
			"  to this role, then install again.", s.Unavailable))
	} else {
		notes, err = d.tryCallback(ctx, in, s)
		if err != nil {
			return done, err
		}
	}
	if slices.ContainsFunc(before, func(address string) bool { return !slices.Contains(after, address) }) {
		notes = append(notes, "warning: the callback had other addresses until now. To keep them, install again with --callback "+strings.Join(before, ","))
	}
	// A call of the first release's seqwire.survey may outlast this transaction. It would
	// take public.nextval for the database's own, and its proxy would stop rerouting calls.
	if last := len(files) - 1; b.firstRelease {
		files, done.deferred = files[:last], "SET LOCAL ROLE "+owner+";\n"+files[last]
	}
	if err := d.exec(ctx, files[1:]...); err != nil {
		return done, err
	}
	if s.Verifier == "" {
		risk := "they leave every ID to the callback"
		if s.AcceptsAnyDeposit() {
			risk = "the database cannot tell their IDs from a role's own"
		}
		notes = append(notes, "warning: this seqwire is older than this command. Install again once the nodes are upgraded; until then "+risk+".")
	}
	if err := d.setPrivileges(ctx); err != nil {
		return done, err
	}
	own, err := d.usersOwn(ctx, keyedFunctions)
	if err != nil {
		return done, err
	}
	for _, f := range own {
		notes = append(notes, fmt.Sprintf("note: the database has its own %s; for a keyed sequence, call %s", f, strings.Replace(f, "public", "seqwire", 1)))
	}
	refusal, err := d.attempt(ctx, dropTriggers,
		`CREATE EVENT TRIGGER seqwire_before_alter ON ddl_command_start WHEN TAG IN ('ALTER SEQUENCE') EXECUTE FUNCTION seqwire.before_alter()`,
		`CREATE EVENT TRIGGER seqwire_after_table ON ddl_command_end WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE') EXECUTE FUNCTION seqwire.after_table()`,
		`CREATE EVENT TRIGGER seqwire_after_alter ON ddl_command_end WHEN TAG IN ('ALTER SEQUENCE') EXECUTE FUNCTION seqwire.after_alter()`,
		`CREATE EVENT TRIGGER seqwire_after_drop ON sql_drop EXECUTE FUNCTION seqwire.after_drop()`)
	if refusal != "" {
		notes = append(notes, "note: this role cannot create event triggers, so run seqwire adopt again after a migration that alters an adopted sequence or its column")
	}
	if d.published {
		notes = append(notes, publishedNote)
	}
	done.notes, done.linked = notes, s.Unavailable == ""
	return done, err
}

func (d *Database) unlogged() string {
	if d.version < 150000 {
		return ""
	}
	return "UNLOGGED"
}

// usersOwn returns those of the functions that exist, and that Install did not make.
func (d *Database) usersOwn(ctx context.Context, functions []string) ([]string, error) {
	return d.strings(ctx, `SELECT f FROM unnest($1::text[]) f WHERE to_regprocedure(f) IS NOT NULL
		AND starts_with(obj_description(to_regprocedure(f), 'pg_proc'), $2) IS NOT TRUE`, functions, marker)
}

// restoreMarkers puts the markers back, if the database was restored without its comments.
func (d *Database) restoreMarkers(ctx context.Context) error {
	statements, err := d.strings(ctx, `SELECT format('COMMENT ON %s IS %L', object, $1::text) FROM pg_namespace, LATERAL (
			SELECT 'SCHEMA seqwire'
			UNION ALL
			SELECT 'FUNCTION ' || f FROM unnest($2::text[] || $3::text[]) f JOIN pg_proc p ON p.oid = to_regprocedure(f)
			WHERE obj_description(p.oid, 'pg_proc') IS NULL AND (f = ANY ($2::text[]) OR starts_with(prosrc, 'SELECT seqwire.'))) o (object)
		WHERE nspname = 'seqwire' AND obj_description(pg_namespace.oid, 'pg_namespace') IS NULL`, marker, publicFunctions, keyedFunctions)
	if err != nil {
		return err
	}
	return d.exec(ctx, statements...)
}

// claim makes sure that every name Install uses is free or already ours. It returns
// the role that installed, or "" if none has.
func (d *Database) claim(ctx context.Context) (owner string, err error) {
	owner, err = d.installedBy(ctx)
	if err != nil {
		return "", err
	}
	if err := d.restoreMarkers(ctx); err != nil {
		return "", err
	}
	taken, err := d.usersOwn(ctx, publicFunctions)
	if err != nil {
		return "", err
	}
	if len(taken) > 0 {
		return "", fmt.Errorf("the database has its own %s; rename it first", strings.Join(taken, " and "))
	}
	if owner != "" {
		// The functions run as their owner, and so must the user mappings.
		return owner, d.exec(ctx, "SET LOCAL ROLE "+owner)
	}
	return owner, d.exec(ctx, "CREATE SCHEMA seqwire", "COMMENT ON SCHEMA seqwire IS "+sqlparse.QuoteLiteral(marker))
}

// attempt runs statements that this role or this server may not allow. If they
// are refused it undoes them and returns the server's reason.
func (d *Database) attempt(ctx context.Context, statements ...string) (refusal string, err error) {
	if err := d.exec(ctx, "SAVEPOINT attempt"); err != nil {
		return "", err
	}
	err = d.exec(ctx, statements...)
	var pgErr *pgconn.PgError
	if errors.As(err, &pgErr) {
		switch codes.Code(pgErr.Code) {
		case codes.InsufficientPrivilege, codes.FeatureNotSupported, codes.UndefinedFile, codes.UndefinedObject:
			return pgErr.Message, d.exec(ctx, "ROLLBACK TO attempt")
		}
	}
	return "", err
}

// setPrivileges gives each object exactly its privileges, whatever ALTER DEFAULT
// PRIVILEGES added when it was made.
func (d *Database) setPrivileges(ctx context.Context) error {
	statements, err := d.strings(ctx, `
		WITH objects (object, owner, acl, public) AS (
			SELECT 'FUNCTION ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner)),
			       CASE WHEN proname <> ALL ($1::text[]) THEN 'EXECUTE' END
			FROM pg_proc WHERE pronamespace = 'seqwire'::regnamespace
			UNION ALL
			SELECT 'TABLE ' || oid::regclass, relowner, relacl, 'SELECT'
			FROM pg_class WHERE relnamespace = 'seqwire'::regnamespace AND relkind IN ('r', 'v')
			UNION ALL
			SELECT 'SEQUENCE ' || oid::regclass, relowner, relacl, 'SELECT'
			FROM pg_class WHERE relnamespace = 'seqwire'::regnamespace AND relname ~ '^(run_|held_|last_change$)'
			UNION ALL
			SELECT 'SCHEMA ' || nspname, nspowner, nspacl, CASE nspname WHEN 'seqwire' THEN 'USAGE' END
			FROM pg_namespace WHERE nspname IN ('seqwire', $2) AND pg_has_role(nspowner, 'USAGE')
			UNION ALL
			SELECT 'FUNCTION ' || f, NULL, NULL, 'EXECUTE' FROM unnest($3::text[]) f)
		SELECT statement FROM (
			SELECT DISTINCT 1, format('REVOKE ALL ON %s FROM %s', object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
			FROM objects, aclexplode(acl) WHERE grantee <> owner
			UNION ALL
			SELECT 2, format('GRANT %s ON %s TO PUBLIC', public, object) FROM objects WHERE public IS NOT NULL
		) s (turn, statement) ORDER BY turn`, ownerFunctions, dblinkSchema, publicFunctions)
	if err != nil {
		return err
	}
	for _, f := range publicFunctions {
		statements = append(statements, "COMMENT ON FUNCTION "+f+" IS "+sqlparse.QuoteLiteral(marker))
	}
	return d.exec(ctx, append(statements, "GRANT ALL ON SEQUENCE seqwire.last_other, seqwire.run_at TO PUBLIC",
		"GRANT USAGE ON TYPE seqwire.usable, seqwire.settable, seqwire.fillable, seqwire.seqwire_deposit, seqwire.adopted TO PUBLIC")...)
}
