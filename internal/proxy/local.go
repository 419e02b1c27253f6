package proxy

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/sqltext"
	"github.com/seqwire/seqwire/internal/sql/idquery"
)

// answer is a batch with its names resolved and its rows counted.
type answer struct {
	demand
	rows        int64
	asked       time.Time // when the facts behind it were asked for
	description []byte    // the RowDescription for text results
}

// localPortal is a batch that the proxy runs itself.
type localPortal struct {
	*answer
	prepared *prepared
	left     int64
	started  bool
	endings  uint64 // upstream's count when it was bound

	bind    bindMessage // aliases message
	message []byte
}

// answerFor returns how to answer a batch in-process, or nil if upstream must.
// It leaves upstream settled. b is nil for a Query.
func (f *front) answerFor(p *prepared, b *bindMessage) *answer {
	if a := f.answerOnce(p, b); a == nil || !a.overtaken() {
		return a
	}
	f.facts.forget()
	return f.answerOnce(p, b)
}

func (f *front) answerOnce(p *prepared, b *bindMessage) *answer {
	if p.batch == nil || b == nil && p.params() > 0 || !f.plan(p).local || !f.settle().usable() {
		return nil
	}
	plan := f.plan(p) // the wait may have been long
	if f.confirmCurrvals(); !plan.local || len(f.unsent.values)+len(p.batch.Calls) > maxUnsent {
		return nil
	}
	if plan.answer != nil {
		return plan.answer
	}

	var q question
	names := make([]relationName, len(p.batch.Calls))
	for i, column := range p.batch.Calls {
		if column.Snowflake {
			continue
		}
		var ok bool
		if names[i], ok = nameOperand(column.Sequence, p, b); !ok {
			return nil
		}
		q.Relations = add(q.Relations, names[i])
	}
	first, firstOK := numberOperand(p.batch.First, p, b)
	last, lastOK := numberOperand(p.batch.Last, p, b)
	if !firstOK || !lastOK || !f.learn(q) {
		return nil
	}
	a := &answer{rows: max(0, last-first+1), asked: f.facts.asked}
	for i, name := range names {
		s := f.callSource(&p.text.Statements[0].Calls[i], f.facts.relations[name])
		if s == nil {
			return nil
		}
		a.add(s)
	}
	if p.params() == 0 {
		plan.answer = a
	}
	return a
}

func nameOperand(o idquery.Operand, p *prepared, b *bindMessage) (relationName, bool) {
	if o.Param == 0 {
		return parseName(o.Text)
	}
	value, format := b.value(o.Param)
	isText := format == wire.Text || format == wire.Binary && p.batch.ParamTypes[o.Param-1] != sqltext.RegclassOID
	if !isText || !p.dialect.portable(view(value)) {
		return relationName{}, false
	}
	return parseName(string(value))
}

var binarySizes = map[uint32]int{pgtype.Int2OID: 2, pgtype.Int4OID: 4, pgtype.Int8OID: 8}

func numberOperand(o idquery.Operand, p *prepared, b *bindMessage) (int64, bool) {
	if o.Param == 0 {
		return idquery.Number(o.Text)
	}
	value, format := b.value(o.Param)
	size := binarySizes[p.batch.ParamTypes[o.Param-1]]
	if format == wire.Binary && len(value) == size {
		return idquery.BinaryNumber(value)
	}
	n, ok := idquery.Number(value)
	return n, ok && format == wire.Text && (size > 2 || n == int64(int16(n)))
}

// answerQuery answers a Query.
func (f *front) answerQuery(p *prepared, a *answer) {
	if a.description == nil {
		a.description = appendColumns(nil, p.batch, nil)
	}
	f.answers = append(f.answers, a.description...)
	f.proxy.count.localAnswers.Add(1)
	if !f.emit(&localPortal{answer: a, prepared: p}, a.rows) {
		f.finishQuery()
		return
	}
	f.answers = wire.AppendReady(wire.AppendSelectTag(f.answers, a.rows), f.state.status)
	f.queryReplacesUnnamed(true)
}

// bindLocal makes the unnamed portal a local one, if it can be. A named portal
// is always upstream's, where SQL's FETCH and CLOSE can find it.
func (f *front) bindLocal(portalName []byte, b *bindMessage, p *prepared) bool {
	if len(portalName) > 0 || p.batch == nil || b.results.Len() > 1 && b.results.Len() != len(p.batch.Calls) {
		return false
	}
	for i := range b.results.Len() {
		if format := b.results.At(i); format != wire.Text && format != wire.Binary {
			return false
		}
	}
	a := f.answerFor(p, b)
	if a == nil {
		return false
	}
	l := &f.localSpace
	*l = localPortal{answer: a, prepared: p, left: a.rows, endings: f.state.endings, message: append(reuse(l.message), b.whole...)}
	fields := wire.FieldsOf(l.message[wire.HeaderBytes+len(b.names):])
	l.bind, _ = readBind(l.message, fields, p.params())
	f.local, f.unnamedPortal = l, portal{replaced: true}
	f.answers = append(f.answers, wire.BindComplete...)
	return true
}

// keepsLocal reports whether the proxy is to deal with a message for the
// unnamed portal. If things have changed since the Bind so that it no longer
// can, it hands the portal to upstream.
func (f *front) keepsLocal() bool {
	l := f.local
	if l == nil {
		return false
	}
	s := f.settle()
	switch {
	case s.skipping:
		return false
	case s.endings != l.endings:
		f.local = nil // its transaction is over
		return false
	case s.aborted:
		// Upstream refuses to parse it, as it would have refused to run it.
	case l.started, !f.facts.shaken && l.asked.Equal(f.facts.asked) && f.current() && !l.overtaken():
		return true
	default:
		if a := f.answerFor(l.prepared, &l.bind); a != nil {
			l.answer = a
			return true
		}
	}
	plan := f.plan(l.prepared)
	form := plan.floorForm(l.prepared)
	f.out = appendClose(f.out, 'S', ownName)
	f.out = appendParse(f.out, ownName, form, l.prepared.batch.ParamTypes, l.prepared.params())
	l.bind.names = []byte("\x00" + ownName + "\x00")
	f.out = appendClose(l.bind.appendWith(f.out, nil), 'S', ownName)
	for _, kind := range []byte("CPBC") {
		f.expect(request{kind: kind, hidden: true, form: form})
	}
	f.local, f.unnamedPortal = nil, portal{run: plan.floor, form: form, bound: true}
	return false
}

// executeLocal runs the local portal, up to limit rows if that is positive.
func (f *front) executeLocal(limit int64) {
	l := f.local
	rows := l.left
	if limit > 0 {
		rows = min(rows, limit)
	}
	if !l.started {
		l.started = true
		f.proxy.count.localAnswers.Add(1)
	}
	f.confirmCurrvals()
	if l.left -= rows; !f.emit(l, rows) {
		return
	}
	if limit > 0 && rows == limit {
		f.answers = append(f.answers, wire.PortalSuspended...)
	} else {
		f.answers = wire.AppendSelectTag(f.answers, rows)
	}
}

// emit draws and sends rows, in bounded memory. It reports false if it failed,
// and has then arranged for the error.
func (f *front) emit(l *localPortal, rows int64) bool {
	width := len(l.slots)
	chunk := int64(max(1, chunkValues/width))
	ctx := f.ctx
	if rows > chunk {
		var done func()
		ctx, done = f.cancelable()
		defer done()
	}
	for rows > 0 && f.failure == nil {
		n := min(rows, chunk)
		values, err := f.take(ctx, &l.demand, int(n))
		if err == nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			f.fail(err)
			return false
		}
		if !f.mayGive(&l.demand, l.asked) {
			if !f.renew(l) {
				return false
			}
			continue
		}
		f.appendRows(l, values)
		if rows -= n; len(f.answers) > flushBytes {
			f.client.Block()
			f.flush()
		}
	}
	return f.failure == nil
}

// renew asks upstream again in the midst of a batch that has outlasted its lease
// or its sequence's generation.
func (f *front) renew(l *localPortal) bool {
	a := f.answerFor(l.prepared, &l.bind)
	if a != nil && slices.EqualFunc(a.slots, l.slots, func(a, b *source) bool { return a.values == b.values }) {
		l.answer = a
		return true
	}
	if (!f.query.active || !f.query.answered) && !f.settle().skipping {
		f.fail(sqlerr.New(codes.SerializationFailure, "a sequence changed hands while this statement drew from it").
			WithHint("Run the statement again."))
	}
	return false
}

func (f *front) appendRows(l *localPortal, values []int64) {
	width := len(l.slots)
	if width == 1 {
		f.answers = wire.AppendIntRows(f.answers, values, l.bind.results.At(0))
	} else {
		for row := range slices.Chunk(values, width) {
			f.answers = wire.AppendIntRow(f.answers, row, l.bind.results)
		}
	}
	for i, v := range values[len(values)-width:] {
		if l.slots[i].isSequence() {
			f.unsent.add(l.slots[i], v)
		}
	}
	f.proxy.count.localValues.Add(uint64(len(values)))
}

func appendColumns(dst []byte, b *sqltext.Batch, formats wire.Formats) []byte {
	description := pgproto3.RowDescription{Fields: make([]pgproto3.FieldDescription, len(b.Calls))}
	for i, c := range b.Calls {
		description.Fields[i] = pgproto3.FieldDescription{
			Name: []byte(c.Column), DataTypeOID: pgtype.Int8OID, DataTypeSize: 8, TypeModifier: -1, Format: int16(formats.At(i)),
		}
	}
	return wire.Append(dst, &description)
}
