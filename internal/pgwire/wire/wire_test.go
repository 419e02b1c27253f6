package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"testing"

	oldproto "github.com/jackc/pgproto3/v2"
	"github.com/jeroenrinzema/psql-wire/codes"
	"pgregory.net/rapid"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

func packet(code uint32, body string) []byte {
	p := binary.BigEndian.AppendUint32(nil, uint32(8+len(body)))
	return append(binary.BigEndian.AppendUint32(p, code), body...)
}

func TestIntRowsMatchAnotherCodec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var values []int64
		starts := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{-150, 0, 95, 995, math.MaxInt64 - 150, math.MinInt64}))
		for _, v := range rapid.SliceOfN(starts, 1, 4).Draw(t, "starts") {
			step := rapid.Int64Range(-3, 60).Draw(t, "step")
			for range rapid.IntRange(1, 150).Draw(t, "count") {
				values = append(values, v)
				v += step
			}
		}
		format := rapid.IntRange(Text, Binary).Draw(t, "format")
		var want, single, replies []byte
		for _, v := range values {
			cell := strconv.AppendInt(nil, v, 10)
			if format == Binary {
				cell = binary.BigEndian.AppendUint64(nil, uint64(v))
			}
			want, _ = (&oldproto.DataRow{Values: [][]byte{cell}}).Encode(want)
			single = AppendIntRow(single, []int64{v}, Formats{0, byte(format)})
			replies = append(AppendIntRow(append(replies, "before"...), []int64{v}, Formats{0, byte(format)}), "after"...)
		}
		if got := AppendIntReplies(nil, []byte("before"), values, Formats{0, byte(format)}, []byte("after")); !bytes.Equal(got, replies) {
			t.Fatalf("replies for %v:\ngot  %q\nwant %q", values, got, replies)
		}
		if got := AppendIntRows(nil, values, format); !bytes.Equal(got, want) || !bytes.Equal(single, want) {
			t.Fatalf("rows for %v:\nbatch  %q\nsingle %q\nwant   %q", values, got, single, want)
		}
	})
}

func TestBadStartupPackets(t *testing.T) {
	for name, tc := range map[string]struct {
		packet []byte
		code   codes.Code
	}{
		"too short":     {[]byte{0, 0, 0, 7, 0, 3, 0}, codes.ProtocolViolation},
		"negative":      {[]byte{0xff, 0xff, 0xff, 0xfe}, codes.ProtocolViolation},
		"HTTP":          {[]byte("GET / HTTP/1.1\r\n"), codes.ProtocolViolation},
		"protocol 2":    {packet(2<<16, "user\x00a\x00\x00"), codes.FeatureNotSupported},
		"no terminator": {packet(3<<16, "user\x00a\x00"), codes.ProtocolViolation},
		"no user":       {packet(3<<16, "database\x00a\x00\x00"), codes.InvalidAuthorizationSpecification},
		"short cancel":  {packet(uint32(CancelRequest), "abc"), codes.ProtocolViolation},
	} {
		_, err := ReadStartup(bytes.NewReader(tc.packet))
		if e, ok := errors.AsType[*sqlerr.Error](err); !ok || e.Code != tc.code {
			t.Errorf("%s: got %v, want %s", name, err, tc.code)
		}
	}
}

func TestPositionCountsCharacters(t *testing.T) {
	const query = "SELECT 'é€', x"
	var got oldproto.ErrorResponse
	msg := AppendError(nil, sqlerr.New(codes.Syntax, "a\x00b\xff").At(len(query)-1), query)
	if err := got.Decode(msg[HeaderBytes:]); err != nil || got.Position != 14 || got.Message != `a\0b?` {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func FuzzReadStartup(f *testing.F) {
	f.Add(packet(3<<16|9, "user\x00a\x00_pq_.x\x00y\x00\x00"))
	f.Add(packet(uint32(CancelRequest), "12345678"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		s, err := ReadStartup(r)
		if err != nil {
			return
		}
		if read := data[:len(data)-r.Len()]; !bytes.Equal(read, s.Raw) {
			t.Fatalf("read %q for the packet %q", read, s.Raw)
		}
		s.AppendNegotiation(nil)
	})
}
