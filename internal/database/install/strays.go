package install

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/database/catalog"
)

var (
	commentOrString = regexp.MustCompile(`'[^']*'|--[^\n]*|/\*(?s:.*?)\*/`)
	callStart       = regexp.MustCompile(`(?:([\pL\pN_$]+)\s*\.\s*)?([\pL\pN_$]+)\s*\(`)
	// Quotes come doubled in a string that a function executes.
	namedArgument  = regexp.MustCompile(`^[\s(]*e?'+((?:[^'%|]|'')+?)'+(?:\s*\)?::[\w.]+)*[\s)]*$`)
	serialArgument = regexp.MustCompile(`^[\s(]*(?:pg_catalog\.)?pg_get_serial_sequence\s*\(\s*'+([^'%|]+)'+(?:::\w+)?\s*,\s*'+[^'%|]+'+(?:::\w+)?\s*\)(?:\s*\)?::[\w.]+)*[\s)]*$`)
)

// fold drops what differs between two spellings of a name.
func fold(text string) string { return strings.ToLower(strings.ReplaceAll(text, `"`, "")) }

// functionCall is one call in folded text.
type functionCall struct {
	schema, name string
	argument     string // the first
	more         bool   // others follow
}

// callsIn reads source text, since PostgreSQL does not record what a function's body calls.
func callsIn(source string) (calls []functionCall) {
	text := commentOrString.ReplaceAllStringFunc(fold(source), func(part string) string {
		if part[0] == '\'' {
			return part
		}
		return " "
	})
	for _, at := range callStart.FindAllStringSubmatchIndex(text, -1) {
		found := functionCall{schema: text[max(at[2], 0):max(at[3], 0)], name: text[at[4]:at[5]]}
		depth := 0
		end := strings.IndexFunc(text[at[1]:], func(r rune) bool {
			switch r {
			case '(':
				depth++
			case ')':
				depth--
			}
			return depth < 0 || depth == 0 && r == ','
		})
		if end >= 0 {
			found.argument, found.more = text[at[1]:at[1]+end], text[at[1]+end] == ','
		}
		calls = append(calls, found)
	}
	return calls
}

// NativeCall is a call of PostgreSQL's own nextval, currval or setval, which fails on a handle.
type NativeCall struct {
	what, function  string
	view            bool   // no insert runs it
	sequence, table string // one says which sequence it names, folded; neither if it computes the name
	inDefault       bool   // adopt can send it to seqwire
}

// Computed reports whether the code works out the sequence's name when it runs.
func (c NativeCall) Computed() bool { return c.sequence+c.table == "" }

func (c NativeCall) String() string {
	switch {
	case c.Computed():
		return fmt.Sprintf("%s calls %s on a name that it computes", c.what, c.function)
	case c.table != "":
		return fmt.Sprintf("%s calls %s on a sequence of %s", c.what, c.function, c.table)
	}
	return fmt.Sprintf("%s calls %s on %s", c.what, c.function, c.sequence)
}

// MayReach reports whether the call could be on a sequence, once adopt has done what it can.
func (c NativeCall) MayReach(n catalog.Native) bool {
	names := func(written, name string) bool {
		return written == fold(name) || written == fold(n.Name.Schema+"."+name)
	}
	return (n.Adopted() || !c.inDefault) && (c.Computed() || names(c.sequence, n.Name.Name) || n.Table != "" && names(c.table, n.Table))
}

// NativeCalls finds those in a database's code.
func NativeCalls(ctx context.Context, cat *catalog.Catalog) (found []NativeCall, _ error) {
	all, err := cat.Code(ctx)
	for _, code := range all {
		for _, call := range callsIn(code.Source) {
			native := call.name == "setval" || !call.more && (call.name == "nextval" || call.name == "currval")
			if !native || call.schema != "" && call.schema != "pg_catalog" {
				continue
			}
			c := NativeCall{what: code.What, function: call.name, view: code.View}
			if name := namedArgument.FindStringSubmatch(call.argument); name != nil {
				c.sequence, c.inDefault = strings.ReplaceAll(name[1], "''", "'"), code.Default && strings.HasSuffix(call.argument, "'::regclass")
			} else if table := serialArgument.FindStringSubmatch(call.argument); table != nil {
				c.table = table[1]
			}
			found = append(found, c)
		}
	}
	return slices.Compact(found), err
}
