package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"
	wire "github.com/jeroenrinzema/psql-wire"
)

// A peer is this program run again with peerVariable set, so that it has a
// process and CPU time of its own. Its listener is descriptor 3, and it ends
// when its standard input does.
const (
	peerVariable  = "SEQWIRE_BENCH_PEER"
	psqlWirePeer  = "psql-wire counter"
	responderPeer = "do-nothing responder"

	// certVariable names the directory of a certificate, for the responder to speak TLS.
	certVariable = "SEQWIRE_BENCH_CERT"
)

func (b *bench) startPeer(name string, env ...string) (endpoint, error) {
	self, err := os.Executable()
	if err != nil {
		return endpoint{}, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return endpoint{}, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return endpoint{}, err
	}
	defer socket.Close()
	cmd := exec.Command(self)
	cmd.Env, cmd.ExtraFiles, cmd.Stderr = append(env, peerVariable+"="+name), []*os.File{socket}, os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return endpoint{}, err
	}
	if err := cmd.Start(); err != nil {
		return endpoint{}, err
	}
	b.closers = append(b.closers, func() {
		stdin.Close()
		_ = cmd.Wait() // if it failed, so did a trial
	})
	url := "postgres://postgres@" + listener.Addr().String() + "/postgres?sslmode=disable"
	return endpoint{name: name, url: url, pid: cmd.Process.Pid, statement: drawNextval}, nil
}

func servePeer(name string) error {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	switch name {
	case psqlWirePeer:
		return servePsqlWire(os.NewFile(3, "listener"))
	case responderPeer:
		return serveResponder(3, os.Getenv(certVariable))
	}
	return fmt.Errorf("there is no peer %q", name)
}

// asksForBatch is all the SQL that the peers understand.
func asksForBatch(query []byte) bool { return bytes.Contains(query, []byte("generate_series")) }

// servePsqlWire is the plainest use of that library: a counter in memory.
func servePsqlWire(socket *os.File) error {
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	var counter atomic.Int64
	columns := wire.WithColumns(wire.Columns{{Name: "nextval", Oid: pgtype.Int8OID, Width: 8}})
	server, err := wire.NewServer(func(_ context.Context, query wire.Query) (wire.PreparedStatements, error) {
		rows := 1
		if asksForBatch([]byte(query.Query)) {
			rows = batchRows
		}
		tag := fmt.Sprint("SELECT ", rows)
		return wire.Prepared(wire.NewStatement(func(_ context.Context, w wire.DataWriter, _ []wire.Parameter) error {
			for range rows {
				if err := w.Row([]any{counter.Add(1)}); err != nil {
					return err
				}
			}
			return w.Complete(tag)
		}, columns)), nil
	}, wire.Logger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	return server.Serve(listener)
}
