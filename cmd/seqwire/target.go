package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/install"
)

// upstreamTarget is what the commands that work on an application's database share.
type upstreamTarget struct {
	URL string `arg:"" help:"Connection string to the application's database, through the proxy or not."`
	stepFlags
}

type stepFlags struct {
	DryRun   bool          `help:"Say what would be done, and change nothing."`
	LockWait time.Duration `default:"1m" help:"How long each step keeps trying for its locks."`
}

func (t upstreamTarget) open(ctx context.Context, std *streams) (*install.Database, error) {
	cfg, err := sqlclient.ParseURL(t.URL)
	if err != nil {
		return nil, err
	}
	return install.Open(ctx, cfg, install.Options{DryRun: t.DryRun, LockWait: t.LockWait, Out: std.Out})
}

// storeTarget says how such a command reaches seqwire's own sequences.
type storeTarget struct {
	AdminURL string `name:"admin-url" placeholder:"URL" help:"Connection string to seqwire itself, as an admin. Default: URL's address and user, with database seqwire."`
}

func (t storeTarget) dial(ctx context.Context, url string) (*sqlclient.Client, *pgx.ConnConfig, error) {
	hint := "\nURL should be the proxy's; to reach seqwire at another address or as another user, give --admin-url"
	if t.AdminURL != "" {
		url, hint = t.AdminURL, ""
	}
	cfg, err := sqlclient.ParseURL(url)
	if err != nil {
		return nil, nil, err
	}
	store, err := sqlclient.Dial(ctx, cfg)
	if err != nil {
		return nil, nil, fmt.Errorf("%w%s", err, hint)
	}
	return store, cfg, nil
}
