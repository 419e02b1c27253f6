package main

import (
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// generate keeps one request in flight on each connection, from one thread, and
// returns the round trips that it finished in the time.
func generate(addr string, clients int, length time.Duration, x exchange) (trips int, _ error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(epoll)
	sockets, replies := make([]int, clients), make([][]byte, clients)
	for i := range clients {
		sockets[i], err = openExchange(addr, x)
		if err != nil {
			return 0, err
		}
		defer unix.Close(sockets[i])
		replies[i] = make([]byte, 0, 64<<10)
		if err := unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, sockets[i], &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(i)}); err != nil {
			return 0, err
		}
	}
	for _, fd := range sockets {
		transfer(unix.SYS_SENDTO, fd, x.request) // a failure shows at the read
	}
	events := make([]unix.EpollEvent, clients)
	for end := time.Now().Add(length); time.Now().Before(end); {
		// It never sleeps, so the server does not pay for waking it.
		ready, err := unix.EpollWait(epoll, events, 0)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
		for _, event := range events[:max(ready, 0)] {
			fd, reply := sockets[event.Fd], replies[event.Fd]
			reply, err = receive(fd, reply)
			if err != nil {
				return 0, err
			}
			if x.answered(reply) {
				if !x.good(reply) {
					return 0, fmt.Errorf("the server answered %.200q", reply)
				}
				trips, reply = trips+1, reply[:0]
				transfer(unix.SYS_SENDTO, fd, x.request)
			}
			replies[event.Fd] = reply
		}
	}
	return trips, nil
}

// openExchange returns a blocking socket that has been through the opening.
func openExchange(addr string, x exchange) (int, error) {
	to, err := net.ResolveTCPAddr("tcp4", addr)
	if err != nil {
		return 0, err
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	err = errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.Connect(fd, &unix.SockaddrInet4{Port: to.Port, Addr: [4]byte(to.IP.To4())}))
	for _, request := range x.opening {
		transfer(unix.SYS_SENDTO, fd, request)
		for reply := make([]byte, 0, 4<<10); err == nil && !x.answered(reply); {
			reply, err = receive(fd, reply)
		}
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, err
}

// receive appends what has come on a socket.
func receive(fd int, reply []byte) ([]byte, error) {
	n := transfer(unix.SYS_RECVFROM, fd, reply[len(reply):cap(reply)])
	if n <= 0 {
		return nil, fmt.Errorf("the server hung up after %.200q", reply)
	}
	return reply[:len(reply)+n], nil
}
