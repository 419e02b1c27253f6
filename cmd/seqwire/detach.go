package main

import (
	"context"
	"time"

	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/install"
)

type detachCommand struct {
	URL      string        `arg:"" name:"db-url" help:"Connection string to the copy itself. No seqwire need be running."`
	Exclude  []string      `placeholder:"PATTERN" help:"Sequences whose MAXVALUE is the application's own, and no delegated range."`
	Force    bool          `env:"-" help:"Go on although the database looks like the one that was installed, as a physical clone does."`
	DryRun   bool          `help:"Say what would be done, and change nothing."`
	LockWait time.Duration `default:"1m" help:"How long each step keeps trying for its locks."`
}

func (detachCommand) Help() string {
	return `Every adopted or delegated sequence goes on natively above the keys in its tables, and snowflake_id() becomes a local stand-in. The copy's IDs then overlap its original's, so this is for staging and laptops, and never for production.

Example:

  seqwire detach postgres://me@127.0.0.1:5432/shop_copy`
}

func (c *detachCommand) Run(ctx context.Context, std *streams) error {
	filter := delegate.Filter{Exclude: c.Exclude}
	if err := filter.Check(); err != nil {
		return err
	}
	db, err := upstreamTarget{c.URL, c.DryRun, c.LockWait}.open(ctx, std)
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	return db.Detach(ctx, install.Detachment{Filter: filter, Force: c.Force})
}
