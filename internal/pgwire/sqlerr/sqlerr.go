// Package sqlerr is the form in which errors and notices reach a client: a
// SQLSTATE, a message, and what helps the client act on it.
package sqlerr

import (
	"fmt"

	"github.com/jeroenrinzema/psql-wire/codes"
)

// Severity is the level that PostgreSQL prints before a message.
type Severity string

// The severities seqwire sends. The first two go in an ErrorResponse, the
// others in a NoticeResponse.
const (
	SeverityFatal   Severity = "FATAL"
	SeverityError   Severity = "ERROR"
	SeverityWarning Severity = "WARNING"
	SeverityNotice  Severity = "NOTICE"
)

// Error is an error or a notice. Its chaining methods change it in place, so
// make a new one for each use.
type Error struct {
	Severity Severity
	Code     codes.Code
	Message  string
	Detail   string
	Hint     string

	// Position is one more than the byte offset of the fault in the query
	// text, or 0 for none. It is turned into a character count when sent.
	Position int
}

func (e *Error) Error() string { return e.Message }

// New returns an ERROR.
func New(code codes.Code, format string, args ...any) *Error {
	return &Error{Severity: SeverityError, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Fatal returns an error that ends the connection.
func Fatal(code codes.Code, format string, args ...any) *Error {
	return New(code, format, args...).WithSeverity(SeverityFatal)
}

// Warning returns a WARNING.
func Warning(code codes.Code, format string, args ...any) *Error {
	return New(code, format, args...).WithSeverity(SeverityWarning)
}

// Notice returns a NOTICE.
func Notice(code codes.Code, format string, args ...any) *Error {
	return New(code, format, args...).WithSeverity(SeverityNotice)
}

// Unsupported returns 0A000 for something PostgreSQL has and seqwire lacks.
// The subject completes the sentence "seqwire does not support …".
func Unsupported(subject string) *Error {
	return New(codes.FeatureNotSupported, "seqwire does not support %s", subject).
		WithHint("seqwire serves sequences and IDs. Send other SQL to your database, or put seqwire in front of it with --upstream.")
}

// WithSeverity sets the severity.
func (e *Error) WithSeverity(s Severity) *Error {
	e.Severity = s
	return e
}

// At sets the position from a byte offset in the query text, unless the error
// has one already.
func (e *Error) At(offset int) *Error {
	if e.Position == 0 {
		e.Position = offset + 1
	}
	return e
}

// WithDetail sets the detail.
func (e *Error) WithDetail(format string, args ...any) *Error {
	e.Detail = fmt.Sprintf(format, args...)
	return e
}

// WithHint sets the hint.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}
