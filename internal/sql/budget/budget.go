// Package budget shares a fixed amount of memory among the queries of a server.
//
// Its invariant is that memory is refused only to a connection that wants more
// than [AllowanceBytes]. So requests for IDs, which need less, carry on while
// other queries have used the budget up.
package budget

import (
	"context"
	"sync/atomic"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// AllowanceBytes is what a connection may keep between statements, and what a
// statement may use besides, however full the budget is.
const AllowanceBytes = 128 << 10

// Budget is the memory of all connections. It is safe for concurrent use.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// New returns a budget of so many bytes.
func New(bytes int64) *Budget { return &Budget{limit: bytes} }

// Limit returns the size of the budget in bytes.
func (b *Budget) Limit() int64 { return b.limit }

// Used returns the bytes in use. Allowances can take it past the limit.
func (b *Budget) Used() int64 { return b.used.Load() }

// Account is one connection's share, for one goroutine at a time. What a
// statement takes stays taken until it is given back or until the next Settle,
// so an error path has nothing to release.
type Account struct {
	budget *Budget
	held   int
	kept   int // what was held after the last Settle
}

// Open returns an empty account, which must end with Settle(0).
func (b *Budget) Open() *Account { return &Account{budget: b} }

// Take takes bytes for the statement in hand, or gives them back if negative.
// It fails with SQLSTATE 53200. A nil account has no limit.
func (a *Account) Take(bytes int) error {
	if a == nil || bytes == 0 {
		return nil
	}
	b := a.budget
	if b.used.Add(int64(bytes)) > b.limit && bytes > 0 && a.held+bytes-a.kept > AllowanceBytes {
		b.used.Add(int64(-bytes))
		return b.exhausted()
	}
	a.held += bytes
	return nil
}

// MayKeep fails if the connection must not add to what it keeps between
// statements. Without it, many small statements could pass the limit.
func (a *Account) MayKeep() error {
	if a.held > AllowanceBytes && a.budget.Used() > a.budget.limit {
		return a.budget.exhausted()
	}
	return nil
}

// Settle states all that the connection keeps, now that no statement is running.
func (a *Account) Settle(bytes int) {
	if bytes != a.held {
		a.budget.used.Add(int64(bytes - a.held))
	}
	a.held, a.kept = bytes, bytes
}

func (b *Budget) exhausted() error {
	return sqlerr.New(codes.OutOfMemory, "out of memory").
		WithDetail("The queries of all connections may use %d MB together.", b.limit>>20).
		WithHint("Ask for less at a time, retry when other queries have ended, or raise --query-memory.")
}

type contextKey struct{}

// With returns a context whose statements use the account.
func With(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, contextKey{}, a)
}

// From returns the account of a context, or nil.
func From(ctx context.Context) *Account {
	a, _ := ctx.Value(contextKey{}).(*Account)
	return a
}
