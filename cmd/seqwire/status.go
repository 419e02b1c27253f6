package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/connstring"
	"github.com/seqwire/seqwire/internal/database/findings"
	"github.com/seqwire/seqwire/internal/database/status"
)

type statusCommand struct {
	databasesTarget
	JSON   bool            `name:"json" env:"-" help:"Print JSON."`
	Ignore []findings.Kind `placeholder:"KIND" help:"Leave out findings of these kinds, such as keys-overlap."`
}

func (statusCommand) Help() string {
	return `It exits 1 if something needs attention. Without --database, it lists the databases that the store remembers, and the findings of the status page.

Examples:

  seqwire status postgres://127.0.0.1:7432
  seqwire status postgres://127.0.0.1:7432 --database postgres://app@db1/shop --database postgres://app@db2/shop --json`
}

func (c *statusCommand) Run(ctx context.Context, std *streams) error {
	for _, kind := range c.Ignore {
		if !slices.Contains(findings.Kinds, kind) {
			return fmt.Errorf("--ignore: %q is none of %v", kind, findings.Kinds)
		}
	}
	cfg, err := sqlclient.ParseURL(c.URL)
	if err != nil {
		return err
	}
	cfg.Database = sqlclient.Database
	databases, done, err := c.open()
	defer done()
	if err != nil {
		return err
	}
	report := status.Check(ctx, cfg, databases, status.Options{SeqwireURL: connstring.PublicURL(cfg), App: c.App, Filter: c.filter()})
	report.Findings = slices.DeleteFunc(report.Findings, func(f findings.Finding) bool { return slices.Contains(c.Ignore, f.Kind) })
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case c.JSON:
		encoder := json.NewEncoder(std.Out)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	default:
		err = report.Print(std.Out)
	}
	if err == nil && len(report.Findings) > 0 {
		err = fmt.Errorf("findings that need attention: %d", len(report.Findings))
	}
	return err
}
