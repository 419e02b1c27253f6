// Package panics keeps a bug in one connection's work from ending the process.
//
// Its invariant is that no panic is stopped in silence: each is reported once,
// with its stack. The reports are the whole process's, as the panic would be.
package panics

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
)

// ErrCaught is the error of work that panicked. It says no more, since what a
// panic holds is for the log and not for a client.
var ErrCaught = errors.New("internal error")

// Catch must be deferred. It stops a panic, reports it, and then calls cleanUp.
func Catch(cleanUp func()) {
	if value := recover(); value != nil {
		report(fmt.Sprint(value), string(debug.Stack()))
		cleanUp()
	}
}

// AsError returns a function that calls f, and returns ErrCaught if it panics.
// It is for a goroutine whose error somebody waits for.
func AsError(f func() error) func() error {
	return func() (err error) {
		defer Catch(func() { err = ErrCaught })
		return f()
	}
}

type watcher struct {
	log   *slog.Logger
	count func()
}

var (
	mu       sync.Mutex
	watchers = map[*watcher]bool{}
)

// Watch logs each panic and calls count for it, until stop is called. While
// nothing watches, panics go to the default logger.
func Watch(log *slog.Logger, count func()) (stop func()) {
	w := &watcher{log, count}
	mu.Lock()
	defer mu.Unlock()
	watchers[w] = true
	return func() {
		mu.Lock()
		defer mu.Unlock()
		delete(watchers, w)
	}
}

func report(value, stack string) {
	const message = "an internal error ended a connection or a request"
	mu.Lock()
	defer mu.Unlock()
	if len(watchers) == 0 {
		slog.Error(message, "panic", value, "stack", stack)
	}
	for w := range watchers {
		w.log.Error(message, "panic", value, "stack", stack)
		w.count()
	}
}
