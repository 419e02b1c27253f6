package main

import (
	"context"
	"errors"

	"github.com/seqwire/seqwire/internal/database/install"
)

type adoptCommand struct {
	upstreamTarget
	storeTarget
	Names []string `arg:"" name:"name" optional:"" sep:"none" help:"Sequences, written as in SQL."`
	All   bool     `env:"-" help:"Adopt every sequence that no extension owns."`
	Force bool     `env:"-" help:"Go on even though code that calls the native nextval or currval may fail afterwards."`
}

func (adoptCommand) Help() string {
	return `A sequence becomes a handle, and seqwire serves its values. That of an identity column is delegated.

Examples:

  seqwire adopt postgres://postgres@127.0.0.1:7432/shop orders_id_seq billing.invoices_id_seq
  seqwire adopt postgres://postgres@127.0.0.1:7432/shop --all --dry-run`
}

func (c *adoptCommand) Run(ctx context.Context, std *streams) error {
	if c.All == (len(c.Names) > 0) {
		return errors.New("name the sequences to adopt, or else give --all")
	}
	db, err := c.open(ctx, std)
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	store, _, err := c.dial(ctx, c.URL)
	if err != nil {
		return err
	}
	defer store.Close(ctx)
	return db.Adopt(ctx, store, install.Adoption{Names: c.Names, Force: c.Force})
}
