package testenv

import (
	"encoding/binary"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// NTP answers time requests on loopback, with this machine's time plus an offset.
type NTP struct {
	Addr       string
	offset     atomic.Int64
	dispersion atomic.Int64
	kiss       atomic.Pointer[string]
}

// StartNTP starts a responder that lasts as long as the test. Stratum 16 says
// that it is not synchronised.
func StartNTP(t testing.TB, stratum byte) *NTP {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	n := &NTP{Addr: conn.LocalAddr().String()}
	go func() {
		for packet := make([]byte, 48); ; {
			_, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			now := time.Now().Add(time.Duration(n.offset.Load()))
			stamp := uint64(now.Unix()+2208988800)<<32 | uint64(now.Nanosecond())<<32/1e9
			packet[0], packet[1] = 4<<3|4, stratum // version 4, server
			copy(packet[24:], packet[40:])         // the client's transmit time, as the origin
			binary.BigEndian.PutUint32(packet[8:], uint32(n.dispersion.Load()<<16/1e9))
			if code := n.kiss.Load(); code != nil {
				packet[1] = 0
				copy(packet[12:], *code)
			}
			for _, field := range []int{16, 32, 40} {
				binary.BigEndian.PutUint64(packet[field:], stamp)
			}
			_, _ = conn.WriteTo(packet, from)
		}
	}()
	return n
}

// SetOffset puts the responder's time ahead of this machine's.
func (n *NTP) SetOffset(d time.Duration) { n.offset.Store(int64(d)) }

// SetDispersion makes the responder say that its time may be out by d.
func (n *NTP) SetDispersion(d time.Duration) { n.dispersion.Store(int64(d)) }

// Kiss makes every reply a kiss of death with a code such as RATE or DENY.
func (n *NTP) Kiss(code string) { n.kiss.Store(&code) }
