package proxy

import (
	"context"
	"encoding/binary"
	"math"
	"time"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/pipeline"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
)

// ownName is the name of the proxy's statement and portal while they exist.
const ownName = "seqwire proxy"

// sendOwn sends a message whose reply the client does not see.
func (f *front) sendOwn(m []byte, result *pipeline.Result) {
	f.pipe.Send(m, pipeline.Request{Own: true, Result: result})
	f.ownBatch = f.pipe.Batch() + 1
}

// runOwn runs a statement in the client's transaction. It leaves nothing
// prepared, since a pooler may give the next transaction another backend.
func (f *front) runOwn(result *pipeline.Result, sql string, params ...string) {
	f.parseOwn(result, sql, nil)
	f.bindOwn(result, params...)
	// With a limit on its rows, a query never runs in parallel mode, where it could not set a sequence.
	f.sendOwn(f.encodeExecute(ownName, math.MaxInt32), result)
	f.closeOwn()
}

// castOwn has upstream read a value of a type, which runs a domain's check. That
// costs far less than a statement, but fails if the type is gone.
func (f *front) castOwn(value string, oid uint32) {
	f.parseOwn(nil, "", binary.BigEndian.AppendUint32(nil, oid))
	f.bindOwn(nil, value)
	f.closeOwn()
}

func (f *front) parseOwn(result *pipeline.Result, sql string, types []byte) {
	f.sendOwn(f.encode('C', "S"+ownName), nil) // a failure may have left it
	f.sendOwn(f.encodeParse(ownName, sql, types), result)
}

func (f *front) bindOwn(result *pipeline.Result, params ...string) {
	m := binary.BigEndian.AppendUint16(append(f.encode('B', ownName, ownName), 0, 0), uint16(len(params)))
	for _, p := range params {
		m = append(binary.BigEndian.AppendUint32(m, uint32(len(p))), p...)
	}
	f.buffer = framed(append(m, 0, 0))
	f.sendOwn(f.buffer, result)
}

func (f *front) closeOwn() {
	f.sendOwn(f.encode('C', "P"+ownName), nil)
	f.sendOwn(f.encode('C', "S"+ownName), nil)
}

// ask runs a query and returns its rows, or nil if upstream cannot be asked now.
// The queries are written so that only what would fail the client's statement too
// can fail them, such as a cancel request. Then the client has been sent the
// error, and upstream discards all until a Sync.
func (f *front) ask(sql string, params ...string) [][]string {
	s := f.pipe.State()
	if f.waiting || s.Owed && !f.pipe.Unsynced() {
		s = f.wait()
	}
	if f.gone || s.Copying || !s.Owed && !s.Usable() || (s.Status != 'I' || f.pipe.Unsynced()) && f.snapshotHarms() {
		return nil
	}
	return f.rowsOf(sql, params...)
}

// snapshotHarms reports whether a snapshot taken now, in the client's transaction,
// would break the Query in hand. SHOW takes none.
func (f *front) snapshotHarms() bool {
	if !f.inHand.Any(rewrite.Locks) || f.inHand.Any(rewrite.Isolates) {
		return f.inHand.Any(rewrite.Isolates)
	}
	rows := f.rowsOf("SHOW transaction_isolation")
	return len(rows) != 1 || rows[0][0] != "read committed"
}

func (f *front) rowsOf(sql string, params ...string) (rows [][]string) {
	// With no work of the client's to commit, it gets a transaction of its own.
	result := &pipeline.Result{HoldsError: !f.pipe.Unsynced()}
	f.runOwn(result, sql, params...)
	if result.HoldsError {
		f.pipe.Send([]byte(pipeline.Sync), pipeline.Request{Own: true, Result: result})
	}
	if f.wait().Owed {
		return nil
	}
	if result.Error != nil {
		f.failWith(result.Error)
	}
	if result.Error != nil || result.Outcome() != pipeline.Succeeded {
		return nil
	}
	rows = make([][]string, len(result.Rows))
	for i, body := range result.Rows {
		fields := wire.FieldsOf(body)
		for range fields.Uint16() {
			rows[i] = append(rows[i], string(fields.Value()))
		}
	}
	return rows
}

// fail reports an error of the proxy's own for the message in hand.
func (f *front) fail(err error) { f.failWith(wire.AppendError(nil, sqlerr.From(err), "")) }

// failWith makes upstream fail too, so that it aborts the transaction and discards
// all until a Sync, exactly as if the error were its own.
func (f *front) failWith(report []byte) {
	f.sendOwn(f.encodeExecute(ownName+" failure", 0), &pipeline.Result{Substitute: report})
	f.wait()
}

// asStatement returns a context that ends as a statement of the client's would.
func (f *front) asStatement() (context.Context, func()) {
	return f.cancelable(f.facts.timeout, sqlerr.TimedOut())
}

// cancelable returns a context that ends with a cancel request, or with late
// after a timeout, if that is positive.
func (f *front) cancelable(timeout time.Duration, late error) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(f.ctx)
	stop := func() {}
	if timeout > 0 {
		ctx, stop = context.WithTimeoutCause(ctx, timeout, late)
	}
	f.interrupt.Store(&cancel)
	return ctx, func() {
		f.interrupt.Store(nil)
		stop()
		cancel(nil)
	}
}
