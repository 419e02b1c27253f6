package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/seqwire/seqwire/server"
)

type passwdCommand struct {
	User string `arg:"" help:"The user's name."`
}

func (passwdCommand) Help() string {
	return `The password is asked for, or read from the first line of standard input. The line holds a SCRAM verifier, not the password.

Examples:

  seqwire passwd app >> users.txt
  seqwire serve --auth-file users.txt`
}

func (c passwdCommand) Run(ctx context.Context, std *streams) error {
	password, err := readPassword(ctx, std)
	if err != nil {
		return err
	}
	line, err := server.AuthLine(c.User, password)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(std.Out, line)
	return err
}

func readPassword(ctx context.Context, std *streams) (string, error) {
	file, ok := std.In.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		line, err := bufio.NewReader(decodeText(std.In)).ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
		return strings.TrimRight(line, "\r\n"), nil
	}

	terminal := int(file.Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { // Ctrl-C must not leave the echo off
		_ = term.Restore(terminal, state)
		os.Exit(130)
	})()
	var typed [2][]byte
	for i, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(std.Err, prompt)
		typed[i], err = term.ReadPassword(terminal)
		fmt.Fprintln(std.Err)
		if err != nil {
			return "", err
		}
	}
	if string(typed[0]) != string(typed[1]) {
		return "", errors.New("the passwords differ")
	}
	return string(typed[0]), nil
}
