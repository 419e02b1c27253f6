package main

import (
	"context"
	"errors"

	"github.com/seqwire/seqwire/internal/database/delegate"
)

type undelegateCommand struct {
	delegation
	Forget string `env:"-" placeholder:"ADDRESS" help:"Instead, forget a database that is gone. Give its address as seqwire status shows it."`
}

func (undelegateCommand) Help() string {
	return `Examples:

  seqwire undelegate postgres://127.0.0.1:7432 --database postgres://app@db1/shop --all
  seqwire undelegate postgres://127.0.0.1:7432 --forget db3:5432/shop`
}

func (c *undelegateCommand) Run(ctx context.Context, std *streams) error {
	if c.Forget != "" {
		if len(c.Names) > 0 || c.All {
			return errors.New("--forget takes no sequences: it forgets them all")
		}
		return c.run(ctx, std, func(command *delegate.Command) error { return command.Forget(ctx, c.Forget) })
	}
	if err := c.check(); err != nil {
		return err
	}
	return c.run(ctx, std, func(command *delegate.Command) error { return command.Undelegate(ctx) })
}
