package sqlclient

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// StoreID returns the ID of the node's store.
func (c *Client) StoreID(ctx context.Context) (id string, err error) {
	err = c.conn.QueryRow(ctx, "SHOW seqwire.store_id").Scan(&id)
	return id, err
}

// User is the name that the client logged in with.
func (c *Client) User() string { return c.conn.Config().User }

// Credentials lists the databases' credentials, without their verifiers. Only an admin sees any.
func (c *Client) Credentials(ctx context.Context) ([]holders.Credential, error) {
	rows, _ := c.conn.Query(ctx, "SELECT name, database, database_id, database_started, created, coalesce(app, ''), unshared FROM seqwire.credentials") // CollectRows has the error
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (c holders.Credential, _ error) {
		err := row.Scan(&c.Name, &c.Database.Address, &c.Database.ID, &c.Database.Started, &c.Created, &c.App, &c.Unshared)
		return c, err
	})
}

// AddCredential gives a database's callback a login.
func (c *Client) AddCredential(ctx context.Context, credential holders.Credential) error {
	if _, err := c.conn.Exec(ctx, "SELECT seqwire.add_credential($1)", string(credential.Encode())); err != nil {
		return fmt.Errorf("creating the callback's credential in seqwire: %w", err)
	}
	return nil
}

// RevokeCredential ends one.
func (c *Client) RevokeCredential(ctx context.Context, name string) error {
	_, err := c.conn.Exec(ctx, "SELECT seqwire.revoke_credential($1)", name)
	return err
}

// ForgetDatabase revokes the credentials of a database that is gone, and forgets its handles.
func (c *Client) ForgetDatabase(ctx context.Context, id string) error {
	_, err := c.conn.Exec(ctx, "SELECT seqwire.forget_database($1)", id)
	return err
}

// CheckDrawn fails with XX001 if a sequence stands behind a value that a database has drawn.
func (c *Client) CheckDrawn(ctx context.Context, name sequence.Name, drawn int64) error {
	_, err := c.conn.Exec(ctx, "SELECT seqwire.check_drawn($1, $2)", name.String(), drawn)
	return err
}
