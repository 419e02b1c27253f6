package eval

import (
	"errors"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// failure is the panic by which an error leaves the planner or a closure.
type failure struct{ err error }

func fail(err error) { panic(failure{err}) }

func failf(code codes.Code, format string, args ...any) { fail(sqlerr.New(code, format, args...)) }

// failAt fails with a position in the query text.
func failAt(pos int, code codes.Code, format string, args ...any) {
	fail(sqlerr.New(code, format, args...).At(pos))
}

func unsupported(pos int, subject string) { fail(sqlerr.Unsupported(subject).At(pos)) }

func must[T any](v T, err error) T {
	if err != nil {
		fail(err)
	}
	return v
}

// checkAt fails with err, if there is one, at a position.
func checkAt(pos int, err error) {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		placed := *e
		fail(placed.At(pos))
	} else if err != nil {
		fail(err)
	}
}

// catch, when deferred, turns a failure into a returned error.
func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case failure:
		*err = p.err
	default:
		panic(p)
	}
}
