package wire

import (
	"encoding/binary"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// Messages with no body, ready to append.
const (
	ParseComplete      = "1\x00\x00\x00\x04"
	BindComplete       = "2\x00\x00\x00\x04"
	CloseComplete      = "3\x00\x00\x00\x04"
	NoData             = "n\x00\x00\x00\x04"
	EmptyQueryResponse = "I\x00\x00\x00\x04"
	PortalSuspended    = "s\x00\x00\x00\x04"
)

// Append encodes a message of our own making. pgproto3 refuses only bodies of
// a gigabyte and lists of 65,536 entries, which our limits rule out.
func Append(dst []byte, m pgproto3.Message) []byte {
	out, err := m.Encode(dst)
	if err != nil {
		panic("wire: " + err.Error())
	}
	return out
}

// AppendReady appends ReadyForQuery with the transaction status 'I', 'T' or 'E'.
func AppendReady(dst []byte, status byte) []byte {
	return append(dst, 'Z', 0, 0, 0, 5, status)
}

// AppendTag appends CommandComplete.
func AppendTag(dst []byte, tag string) []byte {
	dst, start := Begin(dst, 'C')
	return End(append(append(dst, tag...), 0), start)
}

// AppendSelectTag appends the CommandComplete of a SELECT.
func AppendSelectTag(dst []byte, rows int64) []byte {
	if rows == 1 {
		return append(dst, "C\x00\x00\x00\x0dSELECT 1\x00"...)
	}
	dst, start := Begin(dst, 'C')
	dst = strconv.AppendInt(append(dst, "SELECT "...), rows, 10)
	return End(append(dst, 0), start)
}

// AppendError appends an ErrorResponse, or a NoticeResponse for the milder
// severities. The error's position is counted in the characters of query.
func AppendError(dst []byte, e *sqlerr.Error, query string) []byte {
	return AppendErrorIn(dst, e, query, func(text string) string { return text })
}

// AppendErrorIn is AppendError for a client whose encoding is not UTF-8.
func AppendErrorIn(dst []byte, e *sqlerr.Error, query string, encode func(string) string) []byte {
	m := pgproto3.ErrorResponse{
		Severity:            string(e.Severity),
		SeverityUnlocalized: string(e.Severity),
		Code:                string(e.Code),
		Message:             encode(fieldText(e.Message)),
		Detail:              encode(fieldText(e.Detail)),
		Hint:                encode(fieldText(e.Hint)),
	}
	if e.Position > 0 && query != "" && e.Position <= len(query)+1 {
		m.Position = int32(utf8.RuneCountInString(query[:e.Position-1]) + 1)
	}
	if e.Severity == sqlerr.SeverityError || e.Severity == sqlerr.SeverityFatal {
		return Append(dst, &m)
	}
	return Append(dst, (*pgproto3.NoticeResponse)(&m))
}

// fieldText keeps a client's own bytes, quoted back at it, from ending the
// field early or breaking the client's decoder.
func fieldText(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", `\0`), "?")
}

// AppendIntRow appends a DataRow of int8 columns.
func AppendIntRow(dst []byte, values []int64, formats Formats) []byte {
	dst, start := Begin(dst, 'D')
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(values)))
	for i, v := range values {
		if formats.At(i) == Binary {
			dst = binary.BigEndian.AppendUint64(append(dst, 0, 0, 0, 8), uint64(v))
			continue
		}
		at := len(dst) + 4
		dst = strconv.AppendInt(append(dst, 0, 0, 0, 0), v, 10)
		dst[at-1] = byte(len(dst) - at)
	}
	return End(dst, start)
}
