package storekit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
)

// UnsafeError lists settings under which a server can lose an acknowledged write.
type UnsafeError struct{ Problems []string }

func (e *UnsafeError) Error() string {
	return "it can lose acknowledged writes, which repeats IDs: " + strings.Join(e.Problems, "; ") +
		" (change that, or accept the risk with --unsafe-store)"
}

// Require notes a problem unless the setting has one of the safe values.
func (e *UnsafeError) Require(setting, value string, safe ...string) {
	if !slices.Contains(safe, value) {
		e.Add("%s is %s and must be %s", setting, value, safe[0])
	}
}

// Add notes a problem. A check that the server refuses to answer is one.
func (e *UnsafeError) Add(format string, args ...any) {
	e.Problems = append(e.Problems, fmt.Sprintf(format, args...))
}

// Err returns e if it has any problem, and nil otherwise.
func (e *UnsafeError) Err() error {
	if len(e.Problems) == 0 {
		return nil
	}
	return e
}

type downError struct{ error }

func (e downError) Unwrap() error { return e.error }

// Down marks a driver's error as one for which IsDown holds.
func Down(err error) error { return downError{err} }

// IsDown reports whether err says that the store is not serving just now, as
// opposed to saying that we or it are configured wrongly.
func IsDown(err error) bool {
	if _, unsafe := errors.AsType[*UnsafeError](err); unsafe {
		return false
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error" // a TLS alert
	}
	_, marked := errors.AsType[downError](err)
	_, dns := errors.AsType[*net.DNSError](err)
	// go-redis passes on the cause of a broken connection without its net.OpError.
	lost := []error{context.DeadlineExceeded, os.ErrDeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE}
	return marked || dns || slices.ContainsFunc(lost, func(cause error) bool { return errors.Is(err, cause) })
}
