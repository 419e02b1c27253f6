package storeurl

import (
	"net"
	"testing"
)

// A load balancer whose store is down takes the connection and then resets it.
func TestAStoreThatResetsConnectionsIsDown(t *testing.T) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go func() {
		for {
			conn, err := l.AcceptTCP()
			if err != nil {
				return
			}
			_, _ = conn.Read(make([]byte, 1))
			_ = conn.SetLinger(0)
			_ = conn.Close()
		}
	}()
	for _, scheme := range []string{"redis", "postgres"} {
		down := false
		s, err := Open(t.Context(), scheme+"://u:p@"+l.Addr().String()+"/0", Options{OnDown: func(error) { down = true }})
		if err != nil || !down {
			t.Fatalf("%s: down is %t, with error %v", scheme, down, err)
		}
		_ = s.Close()
	}
}
