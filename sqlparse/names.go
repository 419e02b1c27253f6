package sqlparse

import (
	"strings"
	"unicode/utf8"
)

// QuoteIdent writes a name so that it reads back as itself, with quotes only
// where they are needed, as quote_ident does.
func QuoteIdent(name string) string {
	plain := name != "" && !isDigit(name[0]) && category(name) == Unreserved
	for i := 0; plain && i < len(name); i++ {
		c := name[i]
		plain = 'a' <= c && c <= 'z' || isDigit(c) || c == '_'
	}
	if plain {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteLiteral writes a string literal that reads back as s whatever
// standard_conforming_strings is, as quote_literal does.
func QuoteLiteral(s string) string {
	quoted := "'" + strings.ReplaceAll(s, "'", "''") + "'"
	if strings.Contains(s, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

// ParseName reads a relation's name from a string, as regclass and nextval do.
// That is looser than SQL: keywords and most punctuation need no quotes.
func ParseName(text string) (Name, error) {
	parts, ok := SplitIdentifiers(text, '.')
	if !ok || len(parts) == 0 {
		return Name{}, &Error{Code: codeInvalidName, Message: "invalid name syntax", Offset: -1}
	}
	if len(parts) > 3 {
		message := "improper relation name (too many dotted names): " + strings.Join(parts, ".")
		return Name{}, &Error{Code: codeSyntax, Message: message, Offset: -1}
	}
	return makeName(parts, 0), nil
}

// SplitIdentifiers reads a list of names, such as a search_path, and reports
// whether it is well formed. Names are truncated, and folded unless quoted.
func SplitIdentifiers(text string, separator byte) (names []string, ok bool) {
	const space = " \t\n\r\f"
	rest := strings.TrimLeft(text, space)
	if rest == "" {
		return nil, true
	}
	for {
		var name string
		name, rest, ok = cutIdentifier(rest, separator)
		if !ok {
			return nil, false
		}
		names = append(names, truncate(name))
		rest = strings.TrimLeft(rest, space)
		if rest == "" {
			return names, true
		}
		if rest[0] != separator {
			return nil, false
		}
		rest = strings.TrimLeft(rest[1:], space)
	}
}

func cutIdentifier(s string, separator byte) (name, rest string, ok bool) {
	if !strings.HasPrefix(s, `"`) {
		i := 0
		for i < len(s) && s[i] != separator && !isSpace(s[i]) {
			i++
		}
		return fold(s[:i]), s[i:], i > 0
	}
	for i := 1; i < len(s); i++ {
		if s[i] != '"' {
			continue
		}
		i++
		if i == len(s) || s[i] != '"' {
			return strings.ReplaceAll(s[1:i-1], `""`, `"`), s[i:], true
		}
	}
	return "", "", false
}

// makeName takes one to three parts.
func makeName(parts []string, offset int) Name {
	var all [3]string
	copy(all[3-len(parts):], parts)
	return Name{At: At(offset), Catalog: all[0], Schema: all[1], Name: all[2]}
}

// fold lowers ASCII letters only, as PostgreSQL does in UTF-8.
func fold(s string) string {
	for i := range len(s) {
		if lower(s[i]) != s[i] {
			b := []byte(s)
			for ; i < len(b); i++ {
				b[i] = lower(b[i])
			}
			return string(b)
		}
	}
	return s
}

// truncate cuts a name to MaxNameBytes, between characters.
func truncate(name string) string {
	if len(name) <= MaxNameBytes {
		return name
	}
	n := MaxNameBytes
	for n > MaxNameBytes-utf8.UTFMax && !utf8.RuneStart(name[n]) {
		n--
	}
	return name[:n]
}
