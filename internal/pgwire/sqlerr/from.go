package sqlerr

import (
	"context"
	"errors"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/sqlparse"
)

// RecoverHint says what to do about a store that has lost writes.
const RecoverHint = "Start every node on its own data directory, and then run seqwire recover. A restart does not lift the stop."

// From returns what a client is told about an error. The result is a copy that the
// caller may change. An error of no known kind becomes an internal error.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return new(*e)
	}
	if e, ok := errors.AsType[*sqlparse.Error](err); ok {
		return &Error{
			Severity: SeverityError, Code: codes.Code(e.Code),
			Message: e.Message, Detail: e.Detail, Hint: e.Hint, Position: e.Offset + 1,
		}
	}
	if errors.Is(err, panics.ErrCaught) {
		return Panicked()
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return Canceled()
	}
	return New(codes.Internal, "%v", err)
}

// Canceled is the answer to a CancelRequest.
func Canceled() *Error { return New(codes.QueryCanceled, "canceling statement due to user request") }

// TimedOut ends a statement that has run for its statement_timeout.
func TimedOut() *Error {
	return New(codes.QueryCanceled, "canceling statement due to statement timeout")
}

// ReadOnly refuses an action, such as "nextval()", in a read-only transaction.
func ReadOnly(action string) *Error {
	return New(codes.ReadOnlySQLTransaction, "cannot execute %s in a read-only transaction", action)
}

// Shutdown ends a connection because the server is stopping.
func Shutdown() *Error {
	return Fatal(codes.AdminShutdown, "terminating connection due to administrator command")
}

// Panicked ends a connection whose code has panicked.
func Panicked() *Error {
	return Fatal(codes.Internal, "internal error").WithHint("The server's log has the details.")
}
