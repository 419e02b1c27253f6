package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
)

// databasesTarget is seqwire, and the databases that share its sequences.
type databasesTarget struct {
	URL       string   `arg:"" name:"seqwire-url" help:"Connection string to seqwire."`
	Databases []string `name:"database" env:"SEQWIRE_DATABASE" sep:"none" placeholder:"URL" help:"Connection string to a database, as the owner of its sequences. Repeat it for several."`
	App       string   `placeholder:"NAME" help:"Keep these databases' sequences apart from other applications', in a schema of this name."`
	Include   []string `placeholder:"PATTERN" help:"Take only the sequences that match, such as *_id_seq or billing.*."`
	Exclude   []string `placeholder:"PATTERN" help:"Leave out the sequences that match."`
}

func (t databasesTarget) filter() delegate.Filter {
	return delegate.Filter{Include: t.Include, Exclude: t.Exclude}
}

// nextURL finds where one URL of a list ends. A comma alone may part two hosts.
var nextURL = regexp.MustCompile(`[,\s]+(postgres(?:ql)?://)`)

// splitURLs reads flags, or a variable, that may each hold several URLs.
func splitURLs(lists []string) (urls []string) {
	for _, list := range lists {
		urls = append(urls, strings.Split(nextURL.ReplaceAllString(strings.TrimSpace(list), "\x00$1"), "\x00")...)
	}
	return slices.DeleteFunc(urls, func(url string) bool { return url == "" })
}

// open connects to nothing yet. The caller must call done.
func (t databasesTarget) open() (databases []*catalog.Database, done func(), _ error) {
	done = func() {
		for _, db := range databases {
			db.Close()
		}
	}
	for _, url := range splitURLs(t.Databases) {
		db, err := catalog.Open(url)
		if err != nil {
			return databases, done, fmt.Errorf("--database: %w", err)
		}
		databases = append(databases, db)
	}
	return databases, done, t.filter().Check()
}

// delegation is what delegate and undelegate share.
type delegation struct {
	databasesTarget
	Names    []string      `arg:"" name:"name" optional:"" sep:"none" help:"Sequences, written as in SQL."`
	All      bool          `env:"-" help:"Every sequence."`
	DryRun   bool          `help:"Say what would be done, and change nothing."`
	LockWait time.Duration `default:"1m" help:"How long to keep trying for each sequence's lock."`
}

func (d delegation) check() error {
	if len(splitURLs(d.Databases)) == 0 {
		return errors.New("name a database with --database")
	}
	if d.All == (len(d.Names) > 0) {
		return errors.New("name the sequences, or else give --all")
	}
	return nil
}

func (d delegation) run(ctx context.Context, std *streams, do func(*delegate.Command) error) error {
	databases, done, err := d.open()
	defer done()
	if err != nil {
		return err
	}
	seqwire, err := sqlclient.DialURL(ctx, d.URL)
	if err != nil {
		return err
	}
	defer seqwire.Close(ctx)
	return do(&delegate.Command{
		Seqwire: seqwire, Databases: databases, Names: d.Names, Filter: d.filter(), App: d.App, DryRun: d.DryRun, LockWait: d.LockWait, Out: std.Out,
	})
}

type delegateCommand struct {
	delegation
	Range *int64 `placeholder:"N" help:"Values in a range. Default: enough for two weeks at the rate seen, and for a large COPY."`
}

func (delegateCommand) Help() string {
	return `Each database keeps its own sequences, and issues from a range that no other has. Run it again to top up the ranges that are low.

Examples:

  seqwire delegate postgres://127.0.0.1:7432 --database postgres://app@db1/shop --database postgres://app@db2/shop --all
  seqwire delegate postgres://127.0.0.1:7432 --database postgres://app@db1/shop orders_id_seq --dry-run`
}

func (c *delegateCommand) Run(ctx context.Context, std *streams) error {
	size, err := rangeSize(c.Range)
	if err := errors.Join(c.check(), err); err != nil {
		return err
	}
	return c.run(ctx, std, func(command *delegate.Command) error {
		command.Range = size
		return command.Delegate(ctx)
	})
}

// rangeSize reads --range. It returns 0 for the default.
func rangeSize(flag *int64) (int64, error) {
	if flag == nil {
		return 0, nil
	}
	if *flag < delegate.MinSize {
		return 0, fmt.Errorf("--range must be at least %d", delegate.MinSize)
	}
	return *flag, nil
}
