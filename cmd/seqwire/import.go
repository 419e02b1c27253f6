package main

import (
	"context"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/admin/transfer"
)

type importCommand struct {
	URL    string   `arg:"" help:"Connection string to seqwire, as an admin."`
	From   string   `required:"" placeholder:"URL" help:"The source: postgres://… for PostgreSQL, postgres://…/seqwire for another seqwire, mysql://… for Leaf."`
	Only   []string `sep:"none" placeholder:"PATTERN" help:"Copy only sequences whose name or schema.name matches, with * and ?. May be repeated."`
	Gap    uint64   `default:"1000" placeholder:"N" help:"Skip N values in each sequence, to cover those the source issues meanwhile (default ${default})."`
	KeyGap uint64   `placeholder:"N" help:"Skip N numbers for each key of a keyed sequence. Without it, the source must have stopped issuing them."`
	Table  string   `default:"leaf_alloc" help:"Leaf's table."`
	DryRun bool     `help:"Say what would be done, and change nothing."`
}

func (importCommand) Help() string {
	return `It never lowers a sequence, so run it again once the source has stopped.

Examples:

  seqwire import postgres://127.0.0.1:7432 --from postgres://app@db/shop --dry-run
  seqwire import postgres://127.0.0.1:7432 --from mysql://leaf:secret@db/leaf`
}

func (c *importCommand) Run(ctx context.Context, std *streams) error {
	store, err := sqlclient.DialURL(ctx, c.URL)
	if err != nil {
		return err
	}
	defer store.Close(ctx)
	return transfer.Import(ctx, store, std.Out, std.Err,
		transfer.ImportOptions{From: c.From, Table: c.Table, Only: c.Only, Gap: c.Gap, KeyGap: c.KeyGap, DryRun: c.DryRun})
}
