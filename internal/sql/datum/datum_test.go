package datum

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// The text and binary forms are compared with PostgreSQL's in package eval.

type plainEnv struct{}

func (plainEnv) Location() *time.Location       { return time.FixedZone("", -12600) }
func (plainEnv) ObjectName(Type, uint32) string { return "" }
func (plainEnv) ObjectID(context.Context, Type, string) (uint32, error) {
	return 0, sqlerr.New(codes.UndefinedObject, "no such object")
}

func codeOf(err error) codes.Code {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		return e.Code
	}
	return ""
}

func TestBadParameters(t *testing.T) {
	const arrayOfInt4 = "\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x17"
	for _, c := range []struct {
		typ    Type
		format int16
		src    string
		want   codes.Code
	}{
		{Int4, 2, "1", "22023"},
		{Text, TextFormat, "\xff", "22021"},
		{Text, BinaryFormat, "a\x00", "22021"},
		{Int8, BinaryFormat, "\x00\x00\x00\x01", "08P01"},
		{Int2, BinaryFormat, "\x00\x00\x00\x01", "22P03"},
		{RegClass, BinaryFormat, "orders", "22P03"},
		{Name, BinaryFormat, strings.Repeat("a", 64), "42622"},
		{TimestampTZ, BinaryFormat, "\x7f\xff\xff\xff\xff\xff\xff\xfe", "22008"},
		{Numeric, BinaryFormat, "\x00\x01\x00\x00\x00\x00\x00\x00\x27\x10", "22P03"},
		{Numeric, BinaryFormat, "\x00\x01\x7f\xff\x00\x00\x00\x00\x00\x01", "22003"},
		{Numeric, TextFormat, "1e999999999", "22003"},
		{Int4Array, BinaryFormat, arrayOfInt4 + "\x7f\xff\xff\xff\x00\x00\x00\x01", "54000"},
		{Int4Array, BinaryFormat, arrayOfInt4 + "\x00\x00\x00\x01\x00\x00\x00\x01\xff\xff\xff\xfe", "22P03"},
		{Int8Array, BinaryFormat, arrayOfInt4 + "\x00\x00\x00\x00\x00\x00\x00\x01", "42804"},
		{Int4Array, TextFormat, "{" + strings.Repeat("1,", maxInputElements) + "1}", "54000"},
		{Inet, BinaryFormat, "\x02", "0A000"},
	} {
		if _, err := Decode(t.Context(), plainEnv{}, c.typ, c.format, []byte(c.src)); codeOf(err) != c.want {
			t.Errorf("%s %.40q: got %s (%v), want %s", c.typ, c.src, codeOf(err), err, c.want)
		}
	}
}

func TestDecodeDoesNotAliasItsInput(t *testing.T) {
	src := []byte("orders")
	v, err := Decode(t.Context(), plainEnv{}, Text, BinaryFormat, src)
	clear(src)
	if err != nil || v.Text() != "orders" {
		t.Errorf("got %q, %v", v.Text(), err)
	}
}

// FuzzDecode shows that any parameter is either refused with a SQLSTATE, or
// survives being written and read again.
func FuzzDecode(f *testing.F) {
	types := Types()
	for t, text := range map[Type]string{
		Bool: "t", Char: `\303`, Int8: "-1", Float4: "1e-5", Numeric: "-12345.678e2", Bytea: `a\001`, JSON: "[1]",
		UUID: strings.Repeat("a", 32), Date: "0001-01-01 BC", TimestampTZ: "2024-05-22 13:30:00.5+02", Interval: "1.5 years -2 days 3:04",
		TextArray: `{a,"b \" c",NULL}`, OIDVector: "1 2", RegClass: "7",
	} {
		v, err := Parse(f.Context(), plainEnv{}, t, text)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(uint8(slices.Index(types, t)), false, []byte(text))
		f.Add(uint8(slices.Index(types, t)), true, appendBinary(nil, t, v))
	}
	f.Fuzz(func(t *testing.T, index uint8, isBinary bool, src []byte) {
		typ := types[int(index)%len(types)]
		v, err := Decode(t.Context(), plainEnv{}, typ, int16(NewBool(isBinary).n), src)
		if err != nil && codeOf(err) == "" {
			t.Fatalf("error without a SQLSTATE: %v", err)
		}
		if err != nil || v.IsNull() {
			return
		}
		for _, format := range []int16{TextFormat, BinaryFormat} {
			written := Append([]byte{}, plainEnv{}, typ, format, v)
			if elem := cmp.Or(typ.Elem(), typ); elem == Interval && format == TextFormat || elem == ACLItem {
				continue // large intervals are read through a float64, and aclitem has no binary form
			}
			again, err := Decode(t.Context(), plainEnv{}, typ, format, written)
			if err != nil || Compare(v, again) != 0 || !bytes.Equal(v.AppendKey(nil), again.AppendKey(nil)) {
				t.Fatalf("%s %q is written as %q, which does not read back: %v", typ, src, written, err)
			}
		}
	})
}
