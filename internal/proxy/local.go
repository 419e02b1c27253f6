package proxy

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/pipeline"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
)

// answer is an ID query that the proxy runs itself.
type answer struct {
	names   []rewrite.Relation // of each column's sequence; the zero name for a snowflake
	rows    int64
	formats wire.Formats
	head    []byte // goes before the first row
	sources []source
}

// outcome is what came of trying to answer.
type outcome int

const (
	declined outcome = iota // nothing was sent, and upstream must run it
	answered
	failed // the client has been sent an error, and upstream discards all until a Sync
)

// answerQuery answers a Query, or reports that upstream must.
func (f *front) answerQuery(p *prepared) bool {
	a := &answer{head: appendColumns(nil, p.idQuery, nil)}
	var ok bool
	a.names, a.rows, ok = p.idQuery.Operands(nil, nil, p.dialect.portable)
	if !ok || f.pipe.Unsynced() {
		return false
	}
	switch f.answer(a) {
	case declined:
		return false
	case answered:
		f.answers = wire.AppendReady(wire.AppendSelectTag(f.answers, a.rows), f.pipe.State().Status)
	case failed:
		f.pipe.Send([]byte(pipeline.Sync), pipeline.Request{})
	}
	f.unnamedPortal = portal{local: true}
	if f.unnamed == nil || !f.unnamed.outlived {
		f.unnamed = &entry{closed: true, outlived: true}
	}
	return true
}

// portalUse is what a client does with a portal straight after its Bind.
type portalUse struct {
	describes, executes bool
	limit               int64
	bytes               int
}

const (
	describeUnnamed = "D\x00\x00\x00\x06P\x00"
	executeUnnamed  = "E\x00\x00\x00\x09\x00" // and the limit
)

// readPortalUse reports whether enough has come to tell. A client is owed no reply
// to a Bind until it sends more.
func (f *front) readPortalUse(name string, data []byte) (use portalUse, complete bool) {
	describe, execute := describeUnnamed, executeUnnamed
	if name != "" {
		describe = string(f.encode('D', "P"+name))
		m := f.encodeExecute(name, 0)
		execute = string(m[:len(m)-4])
	}
	rest, describes := strings.CutPrefix(view(data), describe)
	if strings.HasPrefix(describe, rest) || strings.HasPrefix(execute, rest) {
		return use, false
	}
	limit, executes := strings.CutPrefix(rest, execute)
	if !executes || len(limit) < 4 {
		return use, !executes
	}
	fields := wire.FieldsOf([]byte(limit[:4]))
	return portalUse{describes, true, int64(fields.Int32()), len(data) - len(limit) + 4}, true
}

// readBind reads the Bind of an ID query, after its names. It returns nil if
// upstream might refuse it, or read it otherwise.
func readBind(p *prepared, fields wire.Fields) *answer {
	formats := fields.Formats()
	params := make([][]byte, fields.Uint16())
	for i := range params {
		params[i] = fields.Value()
	}
	a := &answer{formats: fields.Formats(), head: []byte(wire.BindComplete)}
	if fields.Done() != nil || !validFormats(formats, len(params)) || !validFormats(a.formats, len(p.idQuery.Calls)) {
		return nil
	}
	var ok bool
	a.names, a.rows, ok = p.idQuery.Operands(params, formats.At, p.dialect.portable)
	if !ok {
		return nil
	}
	return a
}

// answerPortal answers a Bind and its use, or reports that upstream must.
func (f *front) answerPortal(name []byte, p *prepared, a *answer, use portalUse) bool {
	if use.limit > 0 && use.limit < a.rows {
		return false
	}
	if use.describes {
		a.head = appendColumns(a.head, p.idQuery, a.formats)
	}
	switch result := f.answer(a); {
	case result == declined:
		return false
	case result == failed:
	case use.limit > 0 && use.limit == a.rows:
		f.answers = append(f.answers, wire.PortalSuspended...)
	default:
		f.answers = wire.AppendSelectTag(f.answers, a.rows)
	}
	if len(name) > 0 {
		f.bindFinished(view(name), p.idQuery, string(a.formats))
		f.setPortal(name, portal{})
	} else {
		f.unnamedPortal = portal{local: true, finished: p.idQuery, formats: string(a.formats), endings: f.pipe.State().Endings}
	}
	return true
}

func validFormats(formats wire.Formats, n int) bool {
	for i := range formats.Len() {
		if formats.At(i) != wire.Text && formats.At(i) != wire.Binary {
			return false
		}
	}
	return formats.Len() <= 1 || formats.Len() == n
}

// answer draws and sends the rows, in bounded memory. Upstream confirms each chunk
// of a sequence's values before the client gets it.
func (f *front) answer(a *answer) outcome {
	// IDs must follow the order of locks, so they are drawn after what came before has run.
	if !f.findSources(a) || f.executing && !f.wait().Usable() {
		return declined
	}
	ctx, done := f.asStatement()
	defer done()
	chunk := int64(max(1, chunkValues/len(a.names)))
	for left := a.rows; a.head != nil || left > 0 && f.failure == nil; left -= min(left, chunk) {
		values, err := f.draw(ctx, a.sources, int(min(left, chunk)))
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil || !f.confirmRow(a, values[max(0, len(values)-len(a.names)):]) {
			return f.giveUp(a, err)
		}
		if a.head != nil {
			f.answers, a.head = append(f.answers, a.head...), nil
			f.proxy.count.localAnswers.Add(1)
		}
		f.appendRows(a, values)
	}
	return answered
}

// findSources reports whether the proxy can draw every column.
func (f *front) findSources(a *answer) bool {
	if s := f.pipe.State(); !s.Owed && !s.Usable() || !f.learn() {
		return false
	}
	for _, name := range a.names {
		s := f.source(name)
		if s == nil {
			return false
		}
		a.sources = append(a.sources, s)
	}
	return true
}

// confirmRow makes the last row's values the session's currval, or reports that
// upstream would not have given them. It leaves upstream owing nothing.
func (f *front) confirmRow(a *answer, row []int64) bool {
	for i, value := range row {
		if a.names[i].Name != "" && !f.confirm(a.names[i], value) {
			f.facts.valid = false
			return false
		}
	}
	return f.wait().Usable()
}

// giveUp leaves a query to upstream if no row has been sent and no error met, and otherwise fails it.
func (f *front) giveUp(a *answer, err error) outcome {
	switch {
	case err == nil && a.head != nil:
		return declined
	case err == nil:
		err = sqlerr.New(codes.SerializationFailure, "a relation took the name of a sequence while this statement drew from it").WithHint("Run the statement again.")
	}
	if !f.wait().Skipping {
		f.answers = append(f.answers, a.head...)
		f.fail(err)
	}
	return failed
}

// draw returns the values of so many rows, in row order.
func (f *front) draw(ctx context.Context, sources []source, rows int) ([]int64, error) {
	values := make([]int64, rows*len(sources))
	for i := 0; i < len(values); {
		from, dst := sources[i%len(sources)], values[i:]
		if len(sources) > 1 {
			dst = dst[:1]
		}
		n := from.TryFill(dst)
		if n == 0 {
			f.client.Block()
			var err error
			if n, err = from.Fill(ctx, dst); err != nil {
				return nil, err
			}
		}
		i += n
	}
	return values, nil
}

func (f *front) appendRows(a *answer, values []int64) {
	for row := range slices.Chunk(values, len(a.names)) {
		f.answers = wire.AppendIntRow(f.answers, row, a.formats)
	}
	f.proxy.count.localValues.Add(uint64(len(values)))
	if len(f.answers) > flushBytes {
		f.client.Block()
		f.flush()
	}
}

func appendColumns(dst []byte, q *rewrite.IDQuery, formats wire.Formats) []byte {
	description := pgproto3.RowDescription{Fields: make([]pgproto3.FieldDescription, len(q.Calls))}
	for i, c := range q.Calls {
		description.Fields[i] = pgproto3.FieldDescription{
			Name: []byte(c.Column), DataTypeOID: pgtype.Int8OID, DataTypeSize: 8, TypeModifier: -1, Format: int16(formats.At(i)),
		}
	}
	return wire.Append(dst, &description)
}
