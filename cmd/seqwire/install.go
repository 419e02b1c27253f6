package main

import (
	"context"
	"time"

	"github.com/seqwire/seqwire/internal/database/install"
)

type installCommand struct {
	upstreamTarget
	storeTarget
	Callback        string        `placeholder:"ADDRESS" xor:"dblink" help:"How the database reaches seqwire: HOST:PORT, or a postgres:// URL with a user and options. Default: as this command does."`
	CallbackTimeout time.Duration `default:"5s" help:"How long a statement waits for seqwire, reconnecting included."`
	NoDblink        bool          `xor:"dblink" help:"Do without dblink: only statements that the proxy can supply get IDs."`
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
	in := install.Installation{Layout: store.Layout, Timeout: c.CallbackTimeout}
	if !c.NoDblink {
		in.Callback, err = install.NewCallback(&cfg.Config, c.Callback)
		if err != nil {
			return err
		}
	}
	return db.Install(ctx, in)
}
