package testenv

import (
	"errors"
	"net"
	"syscall"
	"testing"
	"time"
)

// BlackHole returns a loopback address that, like a machine that is switched
// off, neither accepts a connection nor refuses it. It is a listener whose queue
// is full, so the kernel drops each new attempt.
func BlackHole(t testing.TB) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	Check(t, err)
	t.Cleanup(func() { listener.Close() })
	raw, err := listener.SyscallConn()
	Check(t, err)
	Check(t, raw.Control(func(fd uintptr) { err = syscall.Listen(int(fd), 1) }))
	Check(t, err)
	for queued := 0; queued < 16; {
		conn, err := net.DialTimeout("tcp", listener.Addr().String(), 200*time.Millisecond)
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			if queued >= 2 {
				return listener.Addr().String()
			}
			continue // the machine is busy
		}
		Check(t, err)
		t.Cleanup(func() { conn.Close() })
		queued++
	}
	t.Fatal("the listener's queue never fills")
	return ""
}
