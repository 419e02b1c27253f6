package install

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

const (
	// dblinkSchema holds dblink if Install had to create it. No other role may use it.
	dblinkSchema = "seqwire_dblink"
	ourServers   = `SELECT srvname FROM pg_foreign_server WHERE srvname ~ '^seqwire_(draw|admin)(_[0-9]+)?$'`
	dropServers  = `DO $$ DECLARE server name; BEGIN
		FOR server IN ` + ourServers + ` LOOP
			EXECUTE format('DROP SERVER %I CASCADE', server);
		END LOOP; END $$`
	// callbackAddresses lists HOST:PORT in the order that they are tried. The first
	// release kept them all in one server.
	callbackAddresses = `SELECT format(CASE WHEN host ~ ':' THEN '[%s]:%s' ELSE '%s:%s' END, host, port)
		FROM pg_foreign_server, pg_options_to_table(srvoptions) h, pg_options_to_table(srvoptions) p,
			unnest(string_to_array(h.option_value, ','), string_to_array(p.option_value, ',')) WITH ORDINALITY a (host, port, n)
		WHERE srvname ~ '^seqwire_draw(_[0-9]+)?$' AND h.option_name = 'host' AND p.option_name = 'port'
		ORDER BY length(srvname), srvname, n`
)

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
	statements = append(statements, "SELECT "+schema+".dblink_get_connections()")
	unavailable, err = d.attempt(ctx, append(statements, in.Callback.servers(in.Timeout)...)...)
	return schema, unavailable, err
}

// tryCallback gives the callback its password, and fails unless it then works. A
// host that is down earns only a warning, but none may turn the callback away.
func (d *Database) tryCallback(ctx context.Context, in Installation, s script) (notes []string, err error) {
	warning, err := d.setPassword(ctx, in.Callback["password"])
	if err != nil {
		return nil, err
	}
	var epoch int64
	err = d.conn.QueryRow(ctx, `SELECT seqwire.ask($$SELECT current_setting('seqwire.epoch')$$, false)`).Scan(&epoch)
	if err != nil && s.Store == "" && in.Callback["password"] == "" {
		err = fmt.Errorf("this seqwire is too old to give the database a credential of its own; upgrade it first if it asks for passwords: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("the database cannot call seqwire back (%s); give the address it should use with --callback: %w", in.Callback, err)
	}
	if epoch != s.Layout.EpochMillis {
		return nil, fmt.Errorf("the callback (%s) reaches a seqwire with another epoch", in.Callback)
	}
	notes = append(notes, "the database calls seqwire back at "+in.Callback.String())
	if warning != "" {
		notes = append(notes, warning)
	}
	if len(s.Hosts) > 1 {
		problems, err := d.strings(ctx, "SELECT seqwire.callback_problems()")
		if err != nil {
			return nil, err
		}
		for _, problem := range problems {
			if strings.Contains(problem, Refusal) {
				return nil, errors.New(problem)
			}
			notes = append(notes, "warning: "+problem)
		}
	}
	dblink := s.Dblink
	var open bool
	err = d.conn.QueryRow(ctx, `SELECT has_schema_privilege('public', $1::regnamespace::oid, 'USAGE')
		AND has_function_privilege('public', $2, 'EXECUTE')`, dblink, dblink+".dblink(text, text)").Scan(&open)
	if open && dblink != dblinkSchema {
		notes = append(notes, "warning: every role may run dblink here, and so can draw from this database's sequences over the callback's connection.\n"+
			"  Revoke EXECUTE on dblink's functions from PUBLIC to stop that.")
	}
	return notes, err
}
