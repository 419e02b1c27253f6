package link

import (
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"

	"github.com/seqwire/seqwire/internal/netloop/poll"
	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

type consumerFunc func([]byte) (int, error)

func (f consumerFunc) Consume(data []byte) (int, error) { return f(data) }

// fedLink returns a link that has a byte to read.
func fedLink(t *testing.T) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	far, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = far.Close() })
	near, err := listener.Accept()
	if err == nil {
		_, err = far.Write([]byte{1})
	}
	if err != nil {
		t.Fatal(err)
	}
	l := New(near)
	t.Cleanup(l.Close)
	return l
}

func TestPanicOfAConsumerEndsOnlyItsPump(t *testing.T) {
	started, err := poll.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Stop)
	var caught atomic.Int32
	defer panics.Watch(slog.New(slog.DiscardHandler), func() { caught.Add(1) })()

	for _, loops := range []*poll.Loops{started, nil} {
		for _, blocks := range []bool{false, true} {
			caught.Store(0)
			a, b := fedLink(t), fedLink(t)
			Join(loops, a, b)
			err := a.Pump(consumerFunc(func([]byte) (int, error) {
				if blocks {
					a.Block()
				}
				panic("a planted bug")
			}))
			if e, ok := errors.AsType[*sqlerr.Error](err); !ok || e.Code != "XX000" || caught.Load() != 1 {
				t.Errorf("got %v and %d reports, want XX000 and 1", err, caught.Load())
			}
			served := errors.New("served")
			if err := b.Pump(consumerFunc(func([]byte) (int, error) { return 0, served })); !errors.Is(err, served) {
				t.Errorf("the other link of the loop: %v", err)
			}
		}
	}
}
