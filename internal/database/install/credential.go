package install

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/pgwire/auth"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// StoreOption, followed by a store's ID, is how a callback says at login which
// store it expects. A node of the first release takes it for a custom setting.
const StoreOption = "--seqwire.expected_store="

// Refusal begins the message of a node that will not serve a callback however
// often it is asked. dblink passes on the text of a failed login, but no code.
const Refusal = "seqwire refuses this callback: "

// withLogin returns the callback with the store that it expects and a user: the
// one that it spells out, or else the database's own credential. fresh is that
// credential's name if it had to be made.
func (d *Database) withLogin(ctx context.Context, c Callback, store *sqlclient.Client, to binding) (_ Callback, fresh string, err error) {
	if c == nil {
		return nil, "", nil
	}
	c = maps.Clone(c)
	if to.store != "" {
		c["options"] = strings.TrimSpace(c["options"] + " " + StoreOption + to.store)
	}
	switch {
	case c["user"] != "":
		return c, "", nil
	case to.store == "":
		c["user"] = store.User() // that node knows no credentials, but may ask for no password
		return c, "", nil
	}

	c["user"], c["password"], err = d.presentLogin(ctx)
	if err != nil {
		return nil, "", err
	}
	all, err := store.Credentials(ctx)
	if err != nil {
		return nil, "", err
	}
	// A copy holds the original's credential, and must get one of its own.
	if c["password"] != "" && slices.ContainsFunc(all, func(old holders.Credential) bool {
		return old.Name == c["user"] && (to.database.Is(old.Database) || to.database.Succeeds(old.Database))
	}) {
		return c, "", nil
	}
	credential := holders.Credential{Name: holders.NewCredentialName(), Database: to.database}
	c["user"] = credential.Name
	c["password"], credential.Verifier, err = auth.NewSecret()
	if err == nil {
		err = store.AddCredential(ctx, credential)
	}
	if hasCode(err, codes.InsufficientPrivilege) {
		err = fmt.Errorf("%w\nGive --admin-url with one of seqwire's --admin-users, or spell out a user in --callback", err)
	}
	return c, credential.Name, err
}

// presentLogin returns what the installed callback logs in with, if there is one.
func (d *Database) presentLogin(ctx context.Context) (user, password string, _ error) {
	err := d.step(ctx, "reading the callback's credential", func() error {
		owner, err := d.installedBy(ctx)
		if err != nil || owner == "" {
			return err
		}
		if err := d.exec(ctx, "SET LOCAL ROLE "+owner); err != nil {
			return err
		}
		err = d.conn.QueryRow(ctx, `SELECT coalesce(max(option_value) FILTER (WHERE option_name = 'user'), ''),
			coalesce(max(option_value) FILTER (WHERE option_name = 'password'), '')
			FROM pg_user_mappings, pg_options_to_table(umoptions) WHERE srvname = 'seqwire_draw' AND usename = current_user`).Scan(&user, &password)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		return err
	})
	return user, password, err
}

// setPassword adds the password to the callback's user mappings. The server may
// log any statement and its parameters, but not the data of a COPY, nor a
// statement that a function runs.
func (d *Database) setPassword(ctx context.Context, password string) (warning string, _ error) {
	if password == "" {
		return "", nil
	}
	// These two extensions can be told to look inside functions.
	for _, setting := range []string{"pg_stat_statements.track", "pgaudit.log"} {
		if _, err := d.attempt(ctx, "SET LOCAL "+setting+" = none"); err != nil {
			return "", err
		}
	}
	var tracked bool
	err := d.conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_settings WHERE name = 'pg_stat_statements.track' AND setting = 'all')").Scan(&tracked)
	if err != nil {
		return "", err
	}
	if tracked {
		warning = "warning: pg_stat_statements.track is all, and this role may not change it, so that view shows the callback's password until it is reset"
	}
	if err := d.exec(ctx, "CREATE UNLOGGED TABLE seqwire.secret (hex text)"); err != nil {
		return "", err
	}
	if _, err := d.conn.PgConn().CopyFrom(ctx, strings.NewReader(hex.EncodeToString([]byte(password))+"\n"), "COPY seqwire.secret FROM STDIN"); err != nil {
		return "", err
	}
	return warning, d.exec(ctx, `DO $$ DECLARE server name; BEGIN
		FOR server IN `+ourServers+` LOOP
			EXECUTE format('ALTER USER MAPPING FOR CURRENT_USER SERVER %I OPTIONS (ADD password %L)', server,
				(SELECT convert_from(decode(hex, 'hex'), 'UTF8') FROM seqwire.secret));
		END LOOP;
		EXCEPTION WHEN OTHERS OR query_canceled THEN
			RAISE EXCEPTION USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM; -- without the statement's text
		END $$`, "DROP TABLE seqwire.secret")
}
