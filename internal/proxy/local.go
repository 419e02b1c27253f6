package proxy

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/pipeline"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/sqlparse"
)

// answer is an ID query that the proxy runs itself.
type answer struct {
	draws
	formats wire.Formats
	head    []byte // goes before the first row

	sources  []source
	fillers  []filler
	callback bool // upstream could run the query instead
	refusal  error
	token    string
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
	switch f.answer(p, a) {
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
	switch result := f.answer(p, a); {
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
func (f *front) answer(p *prepared, a *answer) outcome {
	if !f.findSources(p, a, f.guess) {
		a.callback = false
		return f.giveUp(a, a.refusal)
	}
	if f.waiting && (!f.wait().Usable() || !f.findSources(p, a, f.guess)) {
		return declined
	}
	width := len(a.names)
	chunk := int64(max(1, chunkValues/width))
	ctx, slow := f.ctx, f.asStatement
	if a.rows > chunk {
		var done func()
		ctx, done = slow()
		defer done()
		slow = func() (context.Context, func()) { return ctx, func() {} }
	}
	for left, misses := a.rows, 0; a.head != nil || left > 0 && f.failure == nil; {
		if s := f.pipe.State(); !s.Owed && !s.Usable() {
			return f.giveUp(a, nil)
		}
		values, err := f.draw(a, int(min(left, chunk)), slow)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return f.giveUp(a, err)
		}
		if !f.confirm(a, values) {
			before := slices.Clone(a.fillers)
			misses++
			if misses > 2 || !f.findSources(p, a, f.guessAgain) || a.head == nil && !slices.Equal(before, a.fillers) {
				return f.giveUp(a, nil)
			}
			continue
		}
		f.answers, misses, left = append(f.answers, a.head...), 0, left-min(left, chunk)
		if a.head != nil {
			a.head = nil
			f.proxy.count.localAnswers.Add(1)
		}
		f.appendRows(a, values)
	}
	return answered
}

// giveUp leaves a query to upstream if it can, and otherwise fails it.
func (f *front) giveUp(a *answer, err error) outcome {
	switch {
	case a.head != nil && (err == nil || a.callback && sqlerr.From(err).Code != codes.QueryCanceled):
		return declined
	case err == nil:
		err = sqlerr.New(codes.SerializationFailure, "a sequence changed hands while this statement drew from it").WithHint("Run the statement again.")
	}
	if !f.wait().Skipping {
		f.answers = append(f.answers, a.head...)
		f.fail(err)
	}
	return failed
}

// findSources reports whether every column is guessed to draw from seqwire.
func (f *front) findSources(p *prepared, a *answer, guessFor func(rewrite.Relation) *guess) bool {
	a.sources, a.fillers, a.callback = a.sources[:0], a.fillers[:0], false
	if !f.learn() {
		return false
	}
	for i, name := range a.names {
		s, call := snowflakes, &p.Statements[0].Calls[i]
		switch {
		case call.Func == rewrite.SnowflakeID:
			var ours bool
			ours, a.refusal = f.answersSnowflake(call)
			if !ours {
				return false
			}
		case !f.facts.Installed || f.facts.Rivals && !call.Qualified || a.rows == 0:
			return false
		case f.facts.depositType == "":
			// An older install cannot confirm an adopted sequence's values.
			f.learnNames(a.names)
			if seq := f.facts.Sequences[name]; !seq.InStore || seq.Namesake {
				return false
			}
			n := storeName(name)
			s.Key += hex.EncodeToString([]byte(sqlparse.QuoteIdent(n.Schema) + "." + sqlparse.QuoteIdent(n.Name)))
		default:
			g := guessFor(name)
			if g == nil || g.Sequence == nil {
				return false
			}
			if g.Sequence.Stamp != "" || f.filler(*g.Sequence) != nil {
				a.refusal = g.refusal
			}
			if g.refusal != nil || g.token == "" {
				return false
			}
			s, a.callback, a.token = *g.Sequence, g.Callback, g.token
		}
		a.sources, a.fillers = append(a.sources, s), append(a.fillers, f.filler(s))
	}
	return !slices.Contains(a.fillers, nil)
}

// answersSnowflake reports whether a call of snowflake_id is one that upstream
// would serve from this node's store, or has no function for.
func (f *front) answersSnowflake(c *rewrite.Call) (ours bool, refusal error) {
	if !f.facts.Installed {
		return f.facts.snowflakeID == noFunction && !c.Qualified, nil
	}
	g := f.remembered(anyName)
	// Upstream confirms no snowflake, so only a guess within the lease vouches for the store.
	if g == nil || g.refusal != nil || !within(factsLast, g.made, f.proxy.cfg.Now()) {
		g = f.guessAgain(anyName)
	}
	if g == nil || f.facts.snowflakeID != publicFunction {
		return false, nil
	}
	return g.refusal == nil, g.refusal
}

// draw returns the values of so many rows. Each source's ascend through them.
func (f *front) draw(a *answer, rows int, slow func() (context.Context, func())) ([]int64, error) {
	width := len(a.fillers)
	if width == 1 {
		values := f.scratch(rows)
		return values, f.fill(a.fillers[0], values, slow)
	}
	values := make([]int64, rows*width)
	for first, from := range a.fillers {
		if slices.Index(a.fillers, from) < first {
			continue
		}
		var columns []int
		for i, other := range a.fillers {
			if other == from {
				columns = append(columns, i)
			}
		}
		drawn := f.scratch(rows * len(columns))
		if err := f.fill(from, drawn, slow); err != nil {
			return nil, err
		}
		for i, v := range drawn {
			values[i/len(columns)*width+columns[i%len(columns)]] = v
		}
	}
	return values, nil
}

// confirm asks upstream whether nextval could have given these values, and makes
// the last row's the session's currval. If so, it leaves upstream owing nothing.
func (f *front) confirm(a *answer, values []int64) bool {
	var calls, params []string
	for i, s := range a.sources {
		if s == snowflakes {
			continue
		}
		value, n := strconv.FormatInt(values[len(values)-len(a.sources)+i], 10), len(params)
		if f.facts.depositType == "" {
			calls = append(calls, fmt.Sprintf("seqwire.remember($%d::pg_catalog.text, $%d)", n+1, n+2))
			params = append(params, unhex(s.Key[1:]), value)
		} else {
			calls = append(calls, fmt.Sprintf("seqwire.confirm($%d, $%d, $%d, $%d, $%d, $%d)", n+1, n+2, n+3, n+4, n+5, n+6))
			params = append(params, a.names[i].Schema, a.names[i].Name, s.Key, s.Stamp, value, a.token)
		}
	}
	if calls == nil {
		return f.wait().Usable()
	}
	rows := f.ask("SELECT "+strings.Join(calls, " AND "), params...)
	return len(rows) == 1 && rows[0][0] == "t"
}

func (f *front) appendRows(a *answer, values []int64) {
	if len(a.names) == 1 {
		f.answers = wire.AppendIntRows(f.answers, values, a.formats.At(0))
	} else {
		for row := range slices.Chunk(values, len(a.names)) {
			f.answers = wire.AppendIntRow(f.answers, row, a.formats)
		}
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
