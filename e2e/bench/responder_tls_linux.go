package main

import (
	"crypto/tls"
	"io"
	"net"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// responderTLS loads the certificate in dir, or returns nil if there is no dir.
func responderTLS(dir string) (*tls.Config, error) {
	if dir == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"))
	return &tls.Config{Certificates: []tls.Certificate{pair}}, err
}

// acceptTLS agrees to a client's request for TLS. The first Read shakes hands.
func acceptTLS(fd int, config *tls.Config) (io.ReadWriter, error) {
	var request [8]byte
	if _, err := io.ReadFull(rawSocket{fd: fd}, request[:]); err != nil {
		return nil, err
	}
	_, err := rawSocket{fd: fd}.Write([]byte{'S'})
	return tls.Server(rawSocket{fd: fd}, config), err
}

// rawSocket is a blocking socket that the Go scheduler does not hear of. Only its
// Read and Write may be called.
type rawSocket struct {
	net.Conn
	fd int
}

func (s rawSocket) Read(p []byte) (int, error) {
	if n := transfer(unix.SYS_RECVFROM, s.fd, p); n > 0 {
		return n, nil
	}
	return 0, io.EOF
}

func (s rawSocket) Write(p []byte) (sent int, _ error) {
	for sent < len(p) {
		n := transfer(unix.SYS_SENDTO, s.fd, p[sent:])
		if n <= 0 {
			return sent, io.ErrClosedPipe
		}
		sent += n
	}
	return sent, nil
}
