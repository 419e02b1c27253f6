package proxy

import (
	"strings"
	"unicode/utf8"

	"github.com/seqwire/seqwire/sqlparse"
)

// dialect is the settings that decide how upstream reads a client's bytes.
type dialect uint32

const (
	backslashEscapes dialect = 1 << iota // standard_conforming_strings is off
	notUTF8
	// hidesASCII marks an encoding in which a character's second byte may look
	// like a backslash or a letter.
	hidesASCII
)

func (s *session) currentDialect() dialect { return dialect(s.dialect.Load()) }

// Setting takes in a setting that upstream has reported.
func (s *session) Setting(name, value string) {
	var mask, set dialect
	switch name {
	case "standard_conforming_strings":
		mask = backslashEscapes
		if value == "off" {
			set = mask
		}
	case "client_encoding":
		mask = notUTF8 | hidesASCII
		switch value {
		case "UTF8", "UNICODE":
		case "SJIS", "SHIFT_JIS_2004", "BIG5", "GBK", "UHC", "GB18030", "JOHAB":
			set = mask
		default:
			set = notUTF8
		}
	}
	for {
		old := s.dialect.Load()
		if s.dialect.CompareAndSwap(old, old&^uint32(mask)|uint32(set)) {
			return
		}
	}
}

func (d dialect) options() sqlparse.Options {
	return sqlparse.Options{BackslashEscapes: d&backslashEscapes != 0}
}

// readable reports whether our scanner splits sql as upstream will.
func (d dialect) readable(sql string) bool { return d&hidesASCII == 0 || isASCII(sql) }

// portable reports whether text is the same in the client's encoding as in UTF-8.
func (d dialect) portable(text string) bool {
	return isASCII(text) || d&notUTF8 == 0 && utf8.ValidString(text)
}

// dependsOnDialect reports whether sql could scan differently in another dialect.
func dependsOnDialect(sql string) bool { return strings.IndexByte(sql, '\\') >= 0 || !isASCII(sql) }

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
