package install

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/sqlparse"
)

// publicFunctions are what Install puts outside its own schema.
var publicFunctions = []string{
	"public.snowflake_id()", "public.snowflake_time(bigint)", "public.snowflake_worker(bigint)",
	"public.snowflake_datacenter(bigint)", "public.snowflake_sequence(bigint)", "public.snowflake_floor(timestamptz)",
}

// ownerFunctions are those in schema seqwire that no other role may call.
var ownerFunctions = []string{"dial", "ask_all", "ask", "place", "keep", "forward", "refence", "hold", "draw", "widen", "after_alter", "after_drop"}

const (
	// dblinkSchema holds dblink if Install had to create it. No other role may use it.
	dblinkSchema = "seqwire_dblink"
	dropServers  = `DO $$ DECLARE server name; BEGIN
		FOR server IN SELECT srvname FROM pg_foreign_server WHERE srvname ~ '^seqwire_(draw|admin)(_[0-9]+)?$' LOOP
			EXECUTE format('DROP SERVER %I CASCADE', server);
		END LOOP; END $$`
	dropTriggers = "DROP EVENT TRIGGER IF EXISTS seqwire_after_alter; DROP EVENT TRIGGER IF EXISTS seqwire_after_drop"
)

// Installation says what Install builds into the functions.
type Installation struct {
	Layout   snowflake.Layout
	Callback Callback      // nil to do without dblink
	Timeout  time.Duration // of one call to seqwire, reconnecting included
}

// Install creates or updates schema seqwire and the snowflake functions, in one
// transaction that commits only if the callback works.
func (d *Database) Install(ctx context.Context, in Installation) error {
	if in.Timeout < time.Millisecond {
		return errors.New("the callback's timeout must be at least 1ms")
	}
	var notes []string
	err := d.step(ctx, "installing", func() (err error) {
		notes, err = d.install(ctx, in)
		return err
	})
	if err != nil {
		return err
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

func (d *Database) install(ctx context.Context, in Installation) (notes []string, err error) {
	if err := d.claim(ctx); err != nil {
		return nil, err
	}
	s := script{Layout: in.Layout, TimeoutMillis: in.Timeout.Milliseconds(), Stamp: in.Callback.stamp(), Hosts: in.Callback.numbers(), Unlogged: d.unlogged()}
	s.Dblink, s.Unavailable, err = d.link(ctx, in)
	if err != nil {
		return nil, err
	}
	files, err := s.render()
	if err != nil {
		return nil, err
	}
	// The callback is tried before anything is locked that applications use.
	if err := d.exec(ctx, files[0]); err != nil {
		return nil, err
	}
	if s.Unavailable != "" {
		notes = append(notes, fmt.Sprintf("warning: dblink cannot be used: %s\n"+
			"  INSERT ... VALUES and SELECT through the proxy get IDs; other statements that need one raise an error.\n"+
			"  To change that, have a superuser run CREATE EXTENSION dblink and GRANT USAGE ON FOREIGN DATA WRAPPER dblink_fdw\n"+
			"  to this role, then install again.", s.Unavailable))
	} else {
		notes, err = d.tryCallback(ctx, in, s.Dblink)
		if err != nil {
			return nil, err
		}
	}
	if err := d.exec(ctx, files[1:]...); err != nil {
		return nil, err
	}
	if err := d.setPrivileges(ctx); err != nil {
		return nil, err
	}
	refusal, err := d.attempt(ctx, dropTriggers,
		`CREATE EVENT TRIGGER seqwire_after_alter ON ddl_command_end WHEN TAG IN ('ALTER SEQUENCE') EXECUTE FUNCTION seqwire.after_alter()`,
		`CREATE EVENT TRIGGER seqwire_after_drop ON sql_drop EXECUTE FUNCTION seqwire.after_drop()`)
	if refusal != "" {
		notes = append(notes, "note: this role cannot create event triggers, so run seqwire adopt again after any ALTER SEQUENCE on an adopted sequence")
	}
	return notes, err
}

func (d *Database) unlogged() string {
	if d.version < 150000 {
		return ""
	}
	return "UNLOGGED"
}

// claim makes sure that every name Install uses is free or already ours.
func (d *Database) claim(ctx context.Context) error {
	owner, err := d.installedBy(ctx)
	if err != nil {
		return err
	}
	taken, err := d.strings(ctx, `SELECT f FROM unnest($1::text[]) f WHERE to_regprocedure(f) IS NOT NULL
		AND obj_description(to_regprocedure(f), 'pg_proc') IS DISTINCT FROM $2`, publicFunctions, marker)
	if err != nil {
		return err
	}
	if len(taken) > 0 {
		return fmt.Errorf("the database has its own %s; rename it first", strings.Join(taken, " and "))
	}
	if owner != "" {
		// The functions run as their owner, and so must the user mappings.
		return d.exec(ctx, "SET LOCAL ROLE "+owner)
	}
	return d.exec(ctx, "CREATE SCHEMA seqwire", "COMMENT ON SCHEMA seqwire IS "+sqlparse.QuoteLiteral(marker))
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

// link sets up dblink, and returns either its schema or why it cannot be used.
func (d *Database) link(ctx context.Context, in Installation) (schema, unavailable string, err error) {
	if in.Callback == nil {
		return "", "it was turned off with --no-dblink", d.exec(ctx, dropServers)
	}
	statements := []string{dropServers}
	err = d.conn.QueryRow(ctx, `SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'dblink'`).Scan(&schema)
	if errors.Is(err, pgx.ErrNoRows) {
		schema = dblinkSchema
		statements = append(statements, "CREATE SCHEMA IF NOT EXISTS "+schema, "CREATE EXTENSION dblink SCHEMA "+schema)
	} else if err != nil {
		return "", "", err
	}
	// Keep the password out of the server's log, where this role may.
	if _, err := d.attempt(ctx, "SET LOCAL log_statement = none", "SET LOCAL log_min_error_statement = panic",
		"SET LOCAL log_min_duration_statement = -1"); err != nil {
		return "", "", err
	}
	statements = append(statements, "SELECT "+schema+".dblink_get_connections()")
	unavailable, err = d.attempt(ctx, append(statements, in.Callback.servers(in.Timeout)...)...)
	return schema, unavailable, err
}

func (d *Database) tryCallback(ctx context.Context, in Installation, dblink string) (notes []string, err error) {
	var epoch int64
	err = d.conn.QueryRow(ctx, `SELECT seqwire.ask($$SELECT current_setting('seqwire.epoch')$$, false)`).Scan(&epoch)
	if err != nil {
		return nil, fmt.Errorf("the database cannot call seqwire back (%s); give the address and user it should use with --callback: %w", in.Callback, err)
	}
	if epoch != in.Layout.EpochMillis {
		return nil, fmt.Errorf("the callback (%s) reaches a seqwire with another epoch", in.Callback)
	}
	notes = append(notes, "the database calls seqwire back at "+in.Callback.String())
	var open bool
	err = d.conn.QueryRow(ctx, `SELECT has_schema_privilege('public', $1::regnamespace::oid, 'USAGE')
		AND has_function_privilege('public', $2, 'EXECUTE')`, dblink, dblink+".dblink(text, text)").Scan(&open)
	if open && dblink != dblinkSchema {
		notes = append(notes, "warning: every role may run dblink here, and so can draw from any of seqwire's sequences over the callback's connection.\n"+
			"  Revoke EXECUTE on dblink's functions from PUBLIC to stop that.")
	}
	return notes, err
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
	return d.exec(ctx, append(statements, "GRANT ALL ON SEQUENCE seqwire.last_other TO PUBLIC",
		"GRANT USAGE ON TYPE seqwire.usable, seqwire.settable, seqwire.fillable, seqwire.adopted TO PUBLIC")...)
}
