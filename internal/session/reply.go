package session

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
)

// report sends an error or a notice in the client's encoding.
func (s *Session) report(e *sqlerr.Error) {
	s.out = wire.AppendErrorIn(s.out, e, s.query, s.settings.Encoding.Approximate)
}

// notice sends a notice or a warning, unless the client wants none.
func (s *Session) notice(e *sqlerr.Error) {
	if s.scratch != nil && s.settings.Wants(e.Severity) {
		s.report(e)
	}
}

func (s *Session) reportSettings() {
	s.settings.Report(s.reported, func(name, value string) {
		s.out = wire.Append(s.out, &pgproto3.ParameterStatus{Name: name, Value: s.settings.Encoding.Approximate(value)})
	})
	s.reported = s.settings.Values
}

// describeRows sends a RowDescription, from the plan's cache when it can.
func (s *Session) describeRows(p *plan, formats wire.Formats) {
	format := formats.At(0)
	if formats.Len() > 1 || format != wire.Text && format != wire.Binary || s.settings.Encoding.Converts() {
		s.out = s.appendDescription(s.out, p.columns, formats)
		return
	}
	if p.described[format] == nil {
		p.described[format] = s.appendDescription(nil, p.columns, formats)
	}
	s.out = append(s.out, p.described[format]...)
}

func (s *Session) appendDescription(dst []byte, columns []eval.Column, formats wire.Formats) []byte {
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, c := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name:         []byte(s.settings.Encoding.Approximate(c.Name)),
			DataTypeOID:  uint32(c.Type),
			DataTypeSize: c.Type.Len(),
			TypeModifier: c.Modifier,
			Format:       int16(formats.At(i)),
		}
	}
	return wire.Append(dst, &pgproto3.RowDescription{Fields: fields})
}

// sendRow appends a DataRow, or nothing if a value cannot be sent.
func (s *Session) sendRow(columns []eval.Column, formats wire.Formats, row []datum.Value) error {
	if err := s.makeRoomForRow(columns, row); err != nil {
		return err
	}
	out, start := wire.Begin(s.out, 'D')
	out = binary.BigEndian.AppendUint16(out, uint16(len(row)))
	for i, v := range row {
		if v.IsNull() {
			out = append(out, 0xff, 0xff, 0xff, 0xff)
			continue
		}
		at := len(out) + 4
		var err error
		out, err = s.appendValue(append(out, 0, 0, 0, 0), columns[i].Type, formats.At(i), v)
		if err != nil {
			return err
		}
		binary.BigEndian.PutUint32(out[at-4:], uint32(len(out)-at))
	}
	s.out = wire.End(out, start)
	return nil
}

func (s *Session) appendValue(dst []byte, t datum.Type, format int, v datum.Value) ([]byte, error) {
	encoding, at := s.settings.Encoding, len(dst)
	switch {
	case format != wire.Text && format != wire.Binary:
		return nil, sqlerr.New(codes.InvalidParameterValue, "unsupported format code: %d", format)
	case !encoding.Converts():
	case format == wire.Text || t.IsString():
		dst = datum.Append(dst, s.env, t, int16(format), v)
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
	return datum.Append(dst, s.env, t, int16(format), v), nil
}
