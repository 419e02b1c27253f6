//go:build !linux

package main

import (
	"errors"
	"time"
)

var errNoEpoll = errors.New("the responder and the load generator need epoll")

func serveResponder(int, string) error { return errNoEpoll }

func generate(string, int, time.Duration, exchange) (int, error) { return 0, errNoEpoll }
