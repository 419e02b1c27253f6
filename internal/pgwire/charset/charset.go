// Package charset converts between a client's encoding and UTF-8, the only
// encoding inside the server. Text that has passed Decode is valid UTF-8 and
// holds no NUL.
package charset

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"
	"golang.org/x/text/encoding/charmap"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// Encoding is a value of client_encoding.
type Encoding struct {
	Name    string
	aliases string
	table   *charmap.Charmap // nil when no conversion is needed
}

var encodings = []Encoding{
	{"UTF8", "unicode", nil},
	{"SQL_ASCII", "", nil},
	{"LATIN1", "iso88591", charmap.ISO8859_1},
	{"LATIN2", "iso88592", charmap.ISO8859_2},
	{"LATIN5", "iso88599", charmap.ISO8859_9},
	{"LATIN9", "iso885915", charmap.ISO8859_15},
	{"KOI8R", "koi8", charmap.KOI8R},
	{"WIN1250", "windows1250", charmap.Windows1250},
	{"WIN1251", "windows1251 win", charmap.Windows1251},
	{"WIN1252", "windows1252", charmap.Windows1252},
}

// UTF8 is the default encoding.
var UTF8 = &encodings[0]

// Names lists the supported encodings.
func Names() []string {
	names := make([]string, len(encodings))
	for i, e := range encodings {
		names[i] = e.Name
	}
	return names
}

// Find returns the named encoding, or nil. As in PostgreSQL, only the letters
// and digits of the name count.
func Find(name string) *Encoding {
	name = clean(name)
	for i, e := range encodings {
		if name == clean(e.Name) || name != "" && strings.Contains(" "+e.aliases+" ", " "+name+" ") {
			return &encodings[i]
		}
	}
	return nil
}

func clean(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(name))
}

// Converts reports whether text differs between the client and the server.
func (e *Encoding) Converts() bool { return e.table != nil }

// Decode returns a client's text as UTF-8. The result may alias text.
func (e *Encoding) Decode(text []byte) ([]byte, error) {
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, invalid([]byte{0})
	}
	if e.table == nil {
		if !utf8.Valid(text) {
			return nil, invalid(firstInvalid(text))
		}
		return text, nil
	}
	out := make([]byte, 0, len(text))
	for _, b := range text {
		r := e.table.DecodeByte(b)
		if r == utf8.RuneError {
			return nil, untranslatable([]byte{b}, e, UTF8)
		}
		out = utf8.AppendRune(out, r)
	}
	return out, nil
}

// Encode converts UTF-8 text for the client in place, which works because no
// supported encoding is longer. It returns the part of text that is in use.
func (e *Encoding) Encode(text []byte) ([]byte, error) {
	if e.table == nil {
		return text, nil
	}
	out := text[:0]
	for rest := text; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		b, ok := e.table.EncodeRune(r)
		if !ok {
			return nil, untranslatable(rest[:size], UTF8, e)
		}
		out, rest = append(out, b), rest[size:]
	}
	return out, nil
}

// Approximate converts text that must be sent come what may, such as an error
// message, with a question mark for each character the client lacks.
func (e *Encoding) Approximate(text string) string {
	if e.table == nil {
		return text
	}
	out := make([]byte, 0, len(text))
	for _, r := range text {
		b, ok := e.table.EncodeRune(r)
		if !ok {
			b = '?'
		}
		out = append(out, b)
	}
	return string(out)
}

// firstInvalid returns the first bad sequence, as long as its lead byte claims.
func firstInvalid(text []byte) []byte {
	for {
		r, size := utf8.DecodeRune(text)
		if r != utf8.RuneError || size > 1 {
			text = text[size:]
			continue
		}
		switch lead := text[0]; {
		case lead&0xe0 == 0xc0:
			size = 2
		case lead&0xf0 == 0xe0:
			size = 3
		case lead&0xf8 == 0xf0:
			size = 4
		}
		return text[:min(size, len(text))]
	}
}

func invalid(sequence []byte) error {
	return sqlerr.New(codes.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": %s`, hex(sequence))
}

func untranslatable(sequence []byte, from, to *Encoding) error {
	return sqlerr.New(codes.UntranslatableCharacter,
		`character with byte sequence %s in encoding "%s" has no equivalent in encoding "%s"`, hex(sequence), from.Name, to.Name)
}

func hex(sequence []byte) string { return fmt.Sprintf("% #x", sequence) }
