package main

import (
	"context"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/admin/transfer"
)

type dumpCommand struct {
	URL   string `arg:"" help:"Connection string to seqwire."`
	Gap   uint64 `placeholder:"N" help:"Skip N values in each sequence, to cover those issued after the dump."`
	Plain bool   `help:"Write sequences of every kind as plain ones, for PostgreSQL."`
}

func (dumpCommand) Help() string {
	return `The script restores into seqwire or PostgreSQL, and never lowers a sequence there.

Example:

  seqwire dump postgres://127.0.0.1:7432 > sequences.sql
  psql -v ON_ERROR_STOP=1 -f sequences.sql postgres://127.0.0.1:7433/seqwire`
}

func (c *dumpCommand) Run(ctx context.Context, std *streams) error {
	store, err := sqlclient.DialURL(ctx, c.URL)
	if err != nil {
		return err
	}
	defer store.Close(ctx)
	return transfer.Dump(ctx, store, std.Out, transfer.DumpOptions{Gap: c.Gap, Plain: c.Plain})
}
