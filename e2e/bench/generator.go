package main

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// exchange is a conversation in bytes that were made beforehand.
type exchange struct {
	opening [][]byte // sent once each, in turn, and answered as one request is
	request []byte

	// answered reports whether the bytes are the whole reply, and good whether
	// that reply gave the IDs.
	answered, good func(reply []byte) bool
}

// postgresExchange is what a driver sends for a prepared statement: no Describe,
// and one Sync for a whole pipeline.
func postgresExchange(ids int) exchange {
	login := encode(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "postgres"}})
	sync := encode(&pgproto3.Sync{})
	one := slices.Concat(encode(&pgproto3.Bind{PreparedStatement: "s"}), encode(&pgproto3.Execute{}))
	ready := encode(&pgproto3.ReadyForQuery{TxStatus: 'I'})
	success := slices.Concat(encode(&pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")}), ready)
	return exchange{
		opening:  [][]byte{login, slices.Concat(encode(&pgproto3.Parse{Name: "s", Query: drawNextval}), sync)},
		request:  slices.Concat(bytes.Repeat(one, ids), sync),
		answered: func(reply []byte) bool { return bytes.HasSuffix(reply, ready) },
		good:     func(reply []byte) bool { return bytes.HasSuffix(reply, success) }, // an error skips the rest
	}
}

func redisExchange(ids int) exchange {
	return exchange{
		request:  bytes.Repeat([]byte("*2\r\n$4\r\nINCR\r\n$3\r\nids\r\n"), ids),
		answered: func(reply []byte) bool { return bytes.Count(reply, []byte{'\n'}) == ids },
		good:     func(reply []byte) bool { return bytes.IndexByte(reply, '-') < 0 },
	}
}

func encode(m pgproto3.Message) []byte {
	encoded, err := m.Encode(nil)
	if err != nil {
		panic(err) // only for a gigabyte
	}
	return encoded
}

// generated is a server under our own load generator, which does one write and
// one read for a round trip, and parses next to nothing.
type generated struct {
	name, addr string
	pid        int
	exchange   func(ids int) exchange
}

func (g generated) label() string     { return g.name }
func (generated) takes(workload) bool { return true }

func (g generated) drive(_ context.Context, b *bench, w workload) (sample, error) {
	ids, length := max(1, w.pipeline), time.Duration(b.seconds)*time.Second
	return measure(g.pid, func() (done, perSecond float64, err error) {
		trips, err := generate(g.addr, w.clients, length, g.exchange(ids))
		return float64(trips * ids), float64(trips*ids) / length.Seconds(), err
	})
}
