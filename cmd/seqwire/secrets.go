package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/seqwire/seqwire/internal/connstring"
)

// echo is the part of the argument parser's errors that repeats what was typed.
var echo = regexp.MustCompile(`(?s)(unexpected argument|but got) .*`)

// parseArguments keeps a password that was typed in the wrong place out of every
// error and log. Only connstring may be given one, since it quotes nothing.
func parseArguments(parser *kong.Kong, args []string) (*kong.Context, error) {
	command, err := parser.Parse(args)
	if err != nil {
		if connstring.HoldsPassword(strings.Join(args, " ") + " " + err.Error()) {
			err = errors.New(echo.ReplaceAllString(err.Error(), "$1 (not shown, since it may hold a password)"))
		}
		return nil, err
	}
	values := slices.Clone(command.Selected().Positional)
	for _, flag := range command.Flags() {
		values = append(values, flag.Value)
	}
	for _, v := range values {
		takesURL := strings.HasSuffix(v.Name, "url") || strings.HasSuffix(v.Tag.PlaceHolder, "URL") || v.Name == "callback"
		if !takesURL && connstring.HoldsPassword(fmt.Sprint(v.Target)) {
			return nil, fmt.Errorf("%s takes no connection string", v.ShortSummary())
		}
	}
	return command, nil
}
