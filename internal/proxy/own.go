package proxy

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/pipeline"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/internal/sequence/registry"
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
	f.parseOwn(result, sql)
	m := binary.BigEndian.AppendUint16(append(f.encode('B', ownName, ownName), 0, 0), uint16(len(params)))
	for _, p := range params {
		m = append(binary.BigEndian.AppendUint32(m, uint32(len(p))), p...)
	}
	f.sendOwn(framed(append(m, 0, 0)), result)
	// With a limit on its rows, a query never runs in parallel mode, where it could not set a sequence.
	f.sendOwn(f.encodeExecute(ownName, math.MaxInt32), result)
	f.sendOwn(f.encode('C', "P"+ownName), nil)
	f.sendOwn(f.encode('C', "S"+ownName), nil)
}

func (f *front) parseOwn(result *pipeline.Result, sql string) {
	f.sendOwn(f.encode('C', "S"+ownName), nil) // a failure may have left it
	f.sendOwn(f.encodeParse(ownName, sql, nil), result)
}

// ask runs a query and returns its one row, or nil if upstream cannot be asked now.
// The queries are written so that only what would fail the client's statement too
// can fail them, such as a cancel request. Then the client has been sent the
// error, and upstream discards all until a Sync.
func (f *front) ask(sql string, params ...string) []string {
	s := f.pipe.State()
	if s.Owed && !f.pipe.Unsynced() {
		s = f.wait()
	}
	if f.gone || s.Copying || !s.Owed && !s.Usable() || (s.Status != 'I' || f.pipe.Unsynced()) && f.snapshotHarms() {
		return nil
	}
	return f.rowOf(sql, params...)
}

// snapshotHarms reports whether a snapshot taken now, in the client's transaction,
// would break the Query in hand. SHOW takes none.
func (f *front) snapshotHarms() bool {
	if !f.inHand.Any(rewrite.Locks) || f.inHand.Any(rewrite.Isolates) {
		return f.inHand.Any(rewrite.Isolates)
	}
	row := f.rowOf("SHOW transaction_isolation")
	return len(row) != 1 || row[0] != "read committed"
}

func (f *front) rowOf(sql string, params ...string) (row []string) {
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
	fields := wire.FieldsOf(result.Row)
	for range fields.Uint16() {
		row = append(row, string(fields.Value()))
	}
	return row
}

// fail reports an error of the proxy's own for the message in hand.
func (f *front) fail(err error) { f.failWith(wire.AppendError(nil, registry.SQLError(err), "")) }

// failWith makes upstream fail too, so that it aborts the transaction and discards
// all until a Sync, exactly as if the error were its own.
func (f *front) failWith(report []byte) {
	f.sendOwn(f.encodeExecute(ownName+" failure", 0), &pipeline.Result{Substitute: report})
	f.wait()
}

// asStatement returns a context that ends as a statement of the client's would: with a
// cancel request, or its statement_timeout.
func (f *front) asStatement() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(f.ctx)
	stop := func() {}
	if f.facts.timeout > 0 {
		ctx, stop = context.WithTimeoutCause(ctx, f.facts.timeout, sqlerr.TimedOut())
	}
	f.interrupt.Store(&cancel)
	return ctx, func() {
		f.interrupt.Store(nil)
		stop()
		cancel(nil)
	}
}
