// Command seqwire serves sequences and snowflake IDs over the PostgreSQL wire
// protocol, and moves sequences into and out of such a server.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	redislog "github.com/redis/go-redis/v9/logging"
)

// commands has a field for each subcommand.
type commands struct {
	Serve      serveCommand      `cmd:"" help:"Run the server."`
	Delegate   delegateCommand   `cmd:"" help:"Give the sequences of several databases ranges that do not overlap."`
	Undelegate undelegateCommand `cmd:"" help:"Give them their own bounds back."`
	Status     statusCommand     `cmd:"" help:"Show how databases share sequences, and what needs attention."`
	Install    installCommand    `cmd:"" help:"Create snowflake_id() and seqwire's functions in a database."`
	Uninstall  uninstallCommand  `cmd:"" help:"Remove them again."`
	Adopt      adoptCommand      `cmd:"" help:"Take over a database's sequences."`
	Release    releaseCommand    `cmd:"" help:"Hand adopted sequences back."`
	Detach     detachCommand     `cmd:"" help:"Make a copy of a database independent, for staging or a laptop."`
	Dump       dumpCommand       `cmd:"" help:"Write a script that restores every sequence."`
	Import     importCommand     `cmd:"" help:"Copy sequences from PostgreSQL, Leaf or another seqwire."`
	Recover    recoverCommand    `cmd:"" help:"Go on safely after the store has lost writes."`
	Decode     decodeCommand     `cmd:"" help:"Show the time, worker and sequence of snowflakes."`
	Passwd     passwdCommand     `cmd:"" help:"Print a line for the auth file."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

const description = `Sequences and snowflake IDs over the PostgreSQL wire protocol.

Examples:

  seqwire serve
  psql -h 127.0.0.1 -p 7432 -c "CREATE SEQUENCE orders" -c "SELECT nextval('orders'), snowflake_id()"`

// streams are a command's standard input and outputs.
type streams struct {
	In       io.Reader
	Out, Err io.Writer
}

func main() {
	redislog.Disable() // it writes to standard error in its own format, what the node logs anyway
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], &streams{os.Stdin, os.Stdout, os.Stderr}))
}

// run returns the exit status: 1 for a failure, 2 for a mistake in the arguments.
func run(ctx context.Context, args []string, std *streams) int {
	if len(args) == 0 || len(args) == 1 && args[0] == "help" {
		args = []string{"--help"}
	}
	helped := false
	parser := kong.Must(new(commands),
		kong.Name("seqwire"), kong.Description(description), kong.DefaultEnvars("SEQWIRE"),
		kong.Writers(std.Out, std.Err), kong.Exit(func(int) { helped = true }),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(std))
	command, err := parseArguments(parser, args)
	if err == nil {
		err = refuseEmpty(args, command.Flags())
	}
	switch {
	case helped:
		return 0
	case err != nil:
		fmt.Fprintf(std.Err, "seqwire: %v\nSee `seqwire --help`.\n", err)
		return 2
	}
	if command.Command() != "serve" { // which has a log of its own
		warnOfUnknownVariables(slog.New(slog.NewTextHandler(std.Err, nil)), parser.Model, os.Environ())
	}
	if err := command.Run(); err != nil {
		fmt.Fprintf(std.Err, "seqwire: %v\n", err)
		return 1
	}
	return 0
}
