package poll

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// HungUp reports whether the peer has closed its end, even with input still unread.
func HungUp(conn net.Conn) (gone bool) {
	if plain, ok := Bare(conn).(syscall.Conn); ok {
		if raw, err := plain.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { gone = hungUp(int(fd)) })
		}
	}
	return gone
}

// HungUp is the same for a socket on a loop. It needs the handler's lock.
func (s *Socket) HungUp() bool { return hungUp(s.fd) }

func hungUp(fd int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
	return n > 0
}
