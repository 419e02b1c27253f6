package main

import (
	"context"
	"time"

	"github.com/seqwire/seqwire/internal/database/install"
)

type installCommand struct {
	upstreamTarget
	storeTarget
	Callback        string        `placeholder:"ADDRESS" xor:"dblink" help:"How the database reaches seqwire: HOST:PORT, or a postgres:// URL with options. Default: where this command does. Unless the URL names a user, the database gets a credential of its own."`
	CallbackTimeout time.Duration `default:"5s" help:"How long a statement waits for seqwire, reconnecting included."`
	NoDblink        bool          `xor:"dblink" help:"Do without dblink: only statements that the proxy can supply get IDs."`
	NewStore        bool          `env:"-" help:"Tie the database to this store, although it was installed with another."`
	Force           bool          `env:"-" help:"Go on although the store lacks an adopted sequence, or stands behind what the database has drawn. IDs may then repeat."`
}

func (installCommand) Help() string {
	return `Examples:

  seqwire install postgres://postgres@127.0.0.1:7432/shop
  seqwire install postgres://postgres@127.0.0.1:7432/shop --callback seqwire.internal:7432`
}

func (c *installCommand) Run(ctx context.Context, std *streams) error {
	db, err := c.open(ctx, std)
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	store, cfg, err := c.dial(ctx, c.URL)
	if err != nil {
		return err
	}
	defer store.Close(ctx)
	in := install.Installation{Store: store, Timeout: c.CallbackTimeout, NewStore: c.NewStore, Force: c.Force}
	if !c.NoDblink {
		in.Callback, err = install.NewCallback(&cfg.Config, c.Callback)
		if err != nil {
			return err
		}
	}
	return db.Install(ctx, in)
}
