package transport

import (
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seqwire/seqwire/internal/netloop/poll"
	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// buggy is a session that panics in the method that it names.
type buggy string

func (b buggy) in(method string) {
	if string(b) == method {
		panic("a planted bug")
	}
}

func (b buggy) Feed(in []byte) (int, error) { b.in("Feed"); return len(in), io.EOF }
func (b buggy) Idle() bool                  { b.in("Idle"); return true }
func (b buggy) Interrupt(*sqlerr.Error)     { b.in("Interrupt") }
func (b buggy) Close()                      { b.in("Close") }

func (b buggy) IdleLimit() (time.Duration, func() *sqlerr.Error) { b.in("IdleLimit"); return 0, nil }

func TestPanicInAnyMethodOfASessionClosesItsConnection(t *testing.T) {
	started, err := poll.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer started.Stop()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var caught atomic.Int32
	defer panics.Watch(slog.New(slog.DiscardHandler), func() { caught.Add(1) })()

	for _, loops := range []*poll.Loops{started, nil} {
		for _, method := range []buggy{"Feed", "Idle", "IdleLimit", "Interrupt", "Close"} {
			caught.Store(0)
			client, err := net.Dial("tcp", listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			accepted, err := listener.Accept()
			if err != nil {
				t.Fatal(err)
			}
			c, closed := New(accepted), make(chan struct{})
			c.Start(method, loops, func() { close(closed) })
			switch method {
			case "Idle":
				c.Drain(sqlerr.Shutdown())
			case "Interrupt":
				c.End(sqlerr.Shutdown())
			default:
				_, _ = client.Write([]byte{1})
			}
			select {
			case <-closed:
			case <-time.After(time.Minute):
				t.Fatalf("%s: the connection stayed open", method)
			}
			_ = client.Close()
			if caught.Load() != 1 {
				t.Errorf("%s: %d reports, want 1", method, caught.Load())
			}
		}
	}
}
