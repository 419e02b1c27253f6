package main

import (
	"context"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/install"
)

type detachCommand struct {
	URL string `arg:"" name:"db-url" help:"Connection string to the copy itself."`
	stepFlags
	AdminURL string   `name:"admin-url" env:"-" placeholder:"URL" help:"Connection string to the original's seqwire, to lift delegated ranges too. It is only read."`
	Exclude  []string `placeholder:"PATTERN" help:"Delegated sequences that are to keep their ranges."`
	Force    bool     `env:"-" help:"Go on although the database looks like the original, as a physical clone does."`
}

func (detachCommand) Help() string {
	return `The copy issues every kind of ID by itself, above the keys in its tables. Its IDs then overlap its original's, so this is for staging and laptops, and never for production.

Example:

  seqwire detach postgres://me@127.0.0.1:5432/shop_copy`
}

func (c *detachCommand) Run(ctx context.Context, std *streams) error {
	filter := delegate.Filter{Exclude: c.Exclude}
	if err := filter.Check(); err != nil {
		return err
	}
	db, err := upstreamTarget{c.URL, c.stepFlags}.open(ctx, std)
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	opts := install.Detachment{Filter: filter, Force: c.Force}
	if c.AdminURL != "" {
		if opts.Store, err = sqlclient.DialURL(ctx, c.AdminURL); err != nil {
			return err
		}
		defer opts.Store.Close(ctx)
	}
	return db.Detach(ctx, opts)
}
