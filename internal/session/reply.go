package session

import (
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/sql/budget"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
	"github.com/seqwire/seqwire/internal/sql/settings"
)

// replies encodes what a session sends, as the client's settings ask.
type replies struct {
	*scratch // borrowed for the length of one Feed

	settings *settings.State
	reported *settings.Values // as the client last heard
	env      eval.Host
	memory   *budget.Account
	query    string // the text that error positions refer to
}

// report sends an error or a notice in the client's encoding.
func (r *replies) report(e *sqlerr.Error) {
	r.out = wire.AppendErrorIn(r.out, e, r.query, r.settings.Encoding.Approximate)
}

// notice sends a notice or a warning, unless the client wants none.
func (r *replies) notice(e *sqlerr.Error) {
	if r.scratch != nil && r.settings.Wants(e.Severity) {
		r.report(e)
	}
}

func (r *replies) reportSettings() {
	r.settings.Report(r.reported, func(name, value string) {
		r.out = wire.Append(r.out, &pgproto3.ParameterStatus{Name: name, Value: r.settings.Encoding.Approximate(value)})
	})
	r.reported = r.settings.Values
}

// describeRows sends a RowDescription, from the plan's cache when it can.
func (r *replies) describeRows(p *plan, formats wire.Formats) {
	format := formats.At(0)
	if formats.Len() > 1 || format != wire.Text && format != wire.Binary || r.settings.Encoding.Converts() {
		r.out = r.appendDescription(r.out, p.columns, formats)
		return
	}
	if p.described[format] == nil {
		p.described[format] = r.appendDescription(nil, p.columns, formats)
	}
	r.out = append(r.out, p.described[format]...)
}

func (r *replies) appendDescription(dst []byte, columns []eval.Column, formats wire.Formats) []byte {
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, c := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name:         []byte(r.settings.Encoding.Approximate(c.Name)),
			DataTypeOID:  uint32(c.Type),
			DataTypeSize: c.Type.Len(),
			TypeModifier: c.Modifier,
			Format:       int16(formats.At(i)),
		}
	}
	return wire.Append(dst, &pgproto3.RowDescription{Fields: fields})
}

// sendRow appends a DataRow, or nothing if a value cannot be sent.
func (r *replies) sendRow(columns []eval.Column, formats wire.Formats, row []datum.Value) error {
	if err := r.makeRoomForRow(columns, row); err != nil {
		return err
	}
	out, start := wire.Begin(r.out, 'D')
	out = binary.BigEndian.AppendUint16(out, uint16(len(row)))
	for i, v := range row {
		if v.IsNull() {
			out = append(out, 0xff, 0xff, 0xff, 0xff)
			continue
		}
		at := len(out) + 4
		var err error
		out, err = r.appendValue(append(out, 0, 0, 0, 0), columns[i].Type, formats.At(i), v)
		if err != nil {
			return err
		}
		binary.BigEndian.PutUint32(out[at-4:], uint32(len(out)-at))
	}
	r.out = wire.End(out, start)
	return nil
}

func (r *replies) appendValue(dst []byte, t datum.Type, format int, v datum.Value) ([]byte, error) {
	encoding, at := r.settings.Encoding, len(dst)
	switch {
	case format != wire.Text && format != wire.Binary:
		return nil, sqlerr.New(codes.InvalidParameterValue, "unsupported format code: %d", format)
	case !encoding.Converts():
	case format == wire.Text || t.IsString():
		dst = datum.Append(dst, r.env, t, int16(format), v)
		text, err := encoding.Encode(dst[at:])
		return dst[:at+len(text)], err
	case t.IsArray() && t.Elem().IsString():
		// A binary array states the length of each element, so convert first.
		elems := make([]datum.Value, len(v.Elems()))
		for i, e := range v.Elems() {
			if !e.IsNull() {
				text, err := encoding.Encode([]byte(e.Text()))
				if err != nil {
					return nil, err
				}
				elems[i] = datum.NewText(string(text))
			}
		}
		v = datum.NewArray(elems)
	}
	return datum.Append(dst, r.env, t, int16(format), v), nil
}

// makeRoomForRow grows the output at one go for a large row, if the budget allows.
func (r *replies) makeRoomForRow(columns []eval.Column, row []datum.Value) error {
	bytes := 0
	for i, v := range row {
		bytes += v.Size()
		if !columns[i].Type.IsString() {
			bytes += v.Size() // for hex digits and escapes
		}
	}
	if bytes <= budget.AllowanceBytes/2 || len(r.out)+bytes <= cap(r.out) {
		return nil
	}
	if err := r.memory.Take(len(r.out) + bytes - cap(r.out)); err != nil {
		return err
	}
	r.out = slices.Grow(r.out, bytes)
	return nil
}
