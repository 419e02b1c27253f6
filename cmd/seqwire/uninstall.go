package main

import "context"

type uninstallCommand struct {
	upstreamTarget
	Force bool `env:"-" help:"Go on although a function still calls one of seqwire's."`
}

func (uninstallCommand) Help() string {
	return `Release every sequence first, and drop the defaults that call snowflake_id().

Example:

  seqwire uninstall postgres://postgres@127.0.0.1:7432/shop`
}

func (c *uninstallCommand) Run(ctx context.Context, std *streams) error {
	db, err := c.open(ctx, std)
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	return db.Uninstall(ctx, c.Force)
}
