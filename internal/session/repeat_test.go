package session

import (
	"bytes"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"pgregory.net/rapid"
)

// TestRepeatsChangeNoReply sends a pipeline in one piece, and to a twin session
// a message at a time, where nothing can be taken for a repeat.
func TestRepeatsChangeNoReply(t *testing.T) {
	type batch = []pgproto3.FrontendMessage
	describe, execute := &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}
	one := &pgproto3.Bind{PreparedStatement: "one"}
	bound := func(name, rows string) *pgproto3.Bind {
		return &pgproto3.Bind{PreparedStatement: "bound", Parameters: [][]byte{[]byte(name), []byte(rows)}}
	}
	requests := []batch{
		{one, execute},
		{&pgproto3.Bind{PreparedStatement: "twin"}, execute},
		{&pgproto3.Bind{PreparedStatement: "other"}, execute},
		{&pgproto3.Bind{PreparedStatement: "absent"}, execute},
		{one, describe, execute},
		{&pgproto3.Bind{PreparedStatement: "one", ResultFormatCodes: []int16{1}}, describe, execute},
		{one, &pgproto3.Execute{MaxRows: 1}},
		{one, execute, execute},
		{one, &pgproto3.Close{ObjectType: 'S', Name: "one"}, execute},
		{&pgproto3.Bind{DestinationPortal: "p", PreparedStatement: "one"}, execute},
		{one, &pgproto3.Execute{Portal: "p"}},
		{bound("short", "1"), execute},
		{bound("s", "0"), execute},
		{bound("s", "2"), execute},
		{bound("s", "2"), &pgproto3.Execute{MaxRows: 1}, execute},
		{&pgproto3.Parse{Query: "SELECT nextval('s'), nextval('s')"}},
		{&pgproto3.Parse{Query: "SELECT lastval(), currval('s')"}},
		{&pgproto3.Bind{}, execute},
		{one},
		{&pgproto3.Sync{}},
	}
	rapid.Check(t, func(rt *rapid.T) {
		var pieces [][]byte
		for range rapid.IntRange(1, 8).Draw(rt, "runs") {
			request := rapid.SampledFrom(requests).Draw(rt, "request")
			for range rapid.SampledFrom([]int{1, 2, 5, 40, 1500}).Draw(rt, "copies") {
				for _, m := range request {
					pieces = append(pieces, encode(m))
				}
			}
		}
		pieces = append(pieces, []byte(endBatch), query("SELECT lastval(), nextval('s')"))
		replies := func(pieces ...[]byte) (all []byte) {
			s, r := start(t)
			feed(t, s, append(query("CREATE SEQUENCE short MAXVALUE 30"), prepareAll...))
			feed(t, s, encode(&pgproto3.Parse{Name: "twin", Query: "SELECT nextval('s')"}, &pgproto3.Parse{Name: "other", Query: "SELECT nextval('short')"}))
			s.transport = onWrite{r, func() { all = append(all, r.out...) }}
			for _, piece := range pieces {
				feed(t, s, piece)
			}
			return all
		}
		if whole, apart := replies(bytes.Join(pieces, nil)), replies(pieces...); !bytes.Equal(whole, apart) {
			rt.Fatalf("whole: %.300q\napart: %.300q", whole, apart)
		}
	})
}

func TestRepeatedSnowflakesIncrease(t *testing.T) {
	s, r := start(t)
	feed(t, s, encode(&pgproto3.Parse{Name: "one", Query: "SELECT snowflake_id()"}))
	feed(t, s, []byte(strings.Repeat(runOne, 500)))
	rows := strings.Split(string(r.out), "D\x00\x00\x00\x1d")[1:]
	if len(rows) != 500 {
		t.Fatalf("%d rows", len(rows))
	}
	for i := 1; i < len(rows); i++ {
		if rows[i][:25] <= rows[i-1][:25] {
			t.Fatalf("row %d, %q, is not above the one before", i, rows[i])
		}
	}
}
