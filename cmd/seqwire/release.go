package main

import (
	"context"
	"errors"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/install"
)

type releaseCommand struct {
	upstreamTarget
	storeTarget
	Names     []string `arg:"" name:"name" optional:"" sep:"none" help:"Sequences, written as in SQL."`
	All       bool     `env:"-" help:"Release every adopted sequence."`
	LastValue *int64   `env:"-" placeholder:"N" xor:"source" help:"Go on after N, without asking seqwire. For one sequence, when the store is lost; URL may then be the database's own."`
	Delegate  bool     `env:"-" xor:"source" help:"Give each sequence a range in the same step. One that other databases share always gets one."`
	Range     *int64   `env:"-" placeholder:"N" help:"The values in a range."`
}

func (releaseCommand) Help() string {
	return `Examples:

  seqwire release postgres://postgres@127.0.0.1:7432/shop orders_id_seq
  seqwire release postgres://postgres@127.0.0.1:7432/shop --all --delegate
  seqwire release postgres://postgres@127.0.0.1:5432/shop orders_id_seq --last-value 9000000`
}

func (c *releaseCommand) Run(ctx context.Context, std *streams) error {
	if c.All == (len(c.Names) > 0) {
		return errors.New("name the sequences to release, or else give --all")
	}
	if c.LastValue != nil && len(c.Names) != 1 {
		return errors.New("--last-value is for one named sequence")
	}
	size, err := rangeSize(c.Range)
	if err != nil {
		return err
	}
	db, err := c.open(ctx, std)
	if err != nil {
		return err
	}
	defer db.Close(ctx)
	var store *sqlclient.Client
	if c.LastValue == nil {
		store, _, err = c.dial(ctx, c.URL)
		if err != nil {
			return err
		}
		defer store.Close(ctx)
	}
	return db.Release(ctx, store, install.Handback{Names: c.Names, Last: c.LastValue, Delegate: c.Delegate, Range: size})
}
