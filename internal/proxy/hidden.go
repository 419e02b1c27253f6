package proxy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/sqltext"
	"github.com/seqwire/seqwire/sqlparse"
)

// ownName is the name of the proxy's statement and portal while they exist.
const ownName = "seqwire proxy"

// byQuery reports whether a hidden statement can go as a Query. That ends the
// implicit transaction and drops the unnamed statement and portal, so it is
// only for when the client's own Query is next, with nothing before it to commit.
func (f *front) byQuery() bool { return f.query.active && !f.unsynced }

// mayAsk waits for upstream, and reports whether a hidden statement would run
// there without changing what the client's next one does.
func (f *front) mayAsk() bool {
	s := f.settle()
	if f.query.active && (f.query.answered || f.query.isolates && (s.status != 'I' || f.unsynced)) {
		return false
	}
	return s.usable()
}

// send runs sql on the client's connection, in the client's transaction. If it
// fails, the client takes the error for that of its own message.
func (f *front) send(sql string, call *hidden) {
	if f.byQuery() {
		f.out = appendQuery(f.out, sql)
		f.expect(request{kind: 'Q', hidden: true, call: call})
		return
	}
	call.quiet = false
	// An earlier failure may have left either of ours open.
	closeOwn := func() {
		for _, what := range []byte("PS") {
			f.out = appendClose(f.out, what, ownName)
			f.expect(request{kind: 'C', hidden: true})
		}
	}
	closeOwn()
	f.out = appendParse(f.out, ownName, &form{sql: sql}, nil, 0)
	f.out = wire.Append(f.out, &pgproto3.Bind{DestinationPortal: ownName, PreparedStatement: ownName})
	f.out = wire.Append(f.out, &pgproto3.Execute{Portal: ownName})
	for _, kind := range []byte("PBE") {
		f.expect(request{kind: kind, hidden: true, call: call})
	}
	closeOwn()
}

// ask runs sql and returns its one row, or nil if it failed.
func (f *front) ask(sql string) []string {
	call, byQuery := &hidden{}, f.byQuery()
	f.send(sql, call)
	if f.settle(); call.fate.Load() != succeeded {
		f.query.answered = byQuery
		return nil
	}
	return call.columns()
}

func (h *hidden) columns() []string {
	fields := wire.FieldsOf(h.row)
	row := make([]string, fields.Uint16())
	for i := range row {
		row[i] = string(fields.Value())
	}
	return row
}

// fail reports an error of the proxy's own for the message in hand. Upstream is
// made to fail too, so that it aborts the transaction and skips to the next
// Sync exactly as if the error were its own.
func (f *front) fail(err error) {
	if f.ctx.Err() != nil {
		return
	}
	call := &hidden{report: sqlerr.From(err)}
	if f.byQuery() {
		f.send("CLOSE "+sqlparse.QuoteIdent(ownName+" failure"), call)
		f.query.answered = true
		return
	}
	f.out = wire.Append(f.out, &pgproto3.Execute{Portal: ownName + " failure"})
	f.expect(request{kind: 'E', hidden: true, call: call})
}

func errCanceled(why string) error {
	return sqlerr.New(codes.QueryCanceled, "canceling statement due to %s", why)
}

// cancelable returns a context that ends with a cancel request or the
// session's statement_timeout.
func (f *front) cancelable() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(f.ctx)
	stop := func() {}
	if f.facts.timeout > 0 {
		ctx, stop = context.WithTimeoutCause(ctx, f.facts.timeout, errCanceled("statement timeout"))
	}
	f.interrupt.set(cancel)
	return ctx, func() {
		f.interrupt.set(nil)
		stop()
		cancel(nil)
	}
}

// unsent holds the values of local answers until upstream has learnt them, so
// that currval and lastval there are right.
type unsent struct {
	values []drawn // one for each sequence, the most recent last
	call   *hidden // carries them, if it is not nil
	batch  uint64  // of call
}

type drawn struct {
	source *source
	value  int64
}

func (u *unsent) add(s *source, value int64) {
	if n := len(u.values); n == 0 || u.values[n-1].source != s {
		u.values = slices.DeleteFunc(u.values, func(d drawn) bool { return d.source.values == s.values })
		u.values = append(u.values, drawn{source: s})
	}
	u.values[len(u.values)-1].value = value
}

// confirmCurrvals forgets the values that upstream has taken. It refuses them
// in a read-only transaction.
func (f *front) confirmCurrvals() {
	u := &f.unsent
	if u.call == nil {
		return
	}
	if u.call.fate.Load() == pending {
		f.settle()
	}
	if u.call.fate.Load() == succeeded && !slices.Contains(u.call.columns(), "f") {
		u.values = u.values[:0]
	}
	u.call = nil
}

// sendCurrvals gives upstream the unsent values, ahead of a statement that may
// read them or draw later ones. It does not wait for the reply.
func (f *front) sendCurrvals() {
	u := &f.unsent
	if len(u.values) == 0 || u.call != nil && u.batch == f.batch && u.call.fate.Load() == pending {
		return
	}
	if f.confirmCurrvals(); len(u.values) == 0 || f.query.active && !f.mayAsk() || !f.learn(question{}) {
		return
	}
	if !f.facts.installed {
		u.values = nil
	}
	f.remember()
}

// beforeProcedure sends the unsent values ahead of a CALL or DO, in a transaction
// of their own if the client has no unnamed statement to lose by that. Since
// PostgreSQL 18 a procedure may commit only if it is first in its pipeline.
func (f *front) beforeProcedure(effects sqltext.Effects, replacesUnnamed bool) {
	if len(f.unsent.values) > 0 && effects.Any(sqltext.Defines) && effects.Any(sqltext.Evaluates) &&
		(replacesUnnamed || f.unnamed == nil) && !f.unsynced && f.settle().status == 'I' {
		f.rememberByQuery()
	}
}

// rememberByQuery sends the unsent values as a Query, unless that would commit
// work of the client's.
func (f *front) rememberByQuery() {
	if !f.unsynced {
		f.confirmCurrvals()
		f.query.active = true
		f.remember()
		f.query.active = false
	}
}

// remember sends the unsent values, if there are any.
func (f *front) remember() {
	u := &f.unsent
	if len(u.values) == 0 {
		return
	}
	calls := make([]string, len(u.values))
	for i, d := range u.values {
		calls[i] = fmt.Sprintf("seqwire.remember(%s, %d)", d.source.argument(), d.value)
	}
	u.call = &hidden{quiet: true}
	f.send("SELECT "+strings.Join(calls, ", "), u.call)
	u.batch = f.batch
}
