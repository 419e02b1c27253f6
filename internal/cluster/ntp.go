package cluster

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/beevik/ntp"
)

// ntpHost returns the host of a server that may have a port.
func ntpHost(server string) (string, error) {
	if _, err := netip.ParseAddr(server); err == nil || !strings.Contains(server, ":") {
		return server, nil
	}
	host, port, err := net.SplitHostPort(server)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return host, err
}

func checkNTPServer(server string) error {
	if host, err := ntpHost(server); server != "" && (err != nil || host == "" || strings.ContainsAny(host, "/, ")) {
		return fmt.Errorf("NTP server %q: write one host, or host:port", server)
	}
	return nil
}

// watchNTP goes on asking the server, after a first try that ended in err.
func (n *Node) watchNTP(ctx context.Context, err error) {
	interval := ntpInterval
	host, _ := ntpHost(n.cfg.NTPServer)
	if ip, _ := netip.ParseAddr(host); ip.IsLoopback() || ip.IsPrivate() || host == "localhost" {
		interval = beatInterval
	}
	for failing := false; ; err = n.askNTP() {
		if err != nil && !failing {
			n.cfg.Log.Warn("no usable answer from the NTP server; retrying", "server", n.cfg.NTPServer, "error", err)
		}
		failing = err != nil
		if !sleep(ctx, interval, nil) {
			return
		}
	}
}

// askNTP makes the server a witness, if it answers.
func (n *Node) askNTP() error {
	dialer := net.Dialer{Timeout: ntpTimeout}
	answer, err := ntp.QueryWithOptions(n.cfg.NTPServer, ntp.QueryOptions{
		Timeout: ntpTimeout,
		Dialer:  func(_, remote string) (net.Conn, error) { return dialer.Dial("udp", remote) },
	})
	if err == nil {
		err = answer.Validate()
	}
	if err != nil {
		return err
	}
	// The offset is from the system's clock, which need not be this node's.
	before := n.monotonic()
	truth := time.Now().Round(0).Add(answer.ClockOffset)
	after := n.monotonic()

	n.mu.Lock()
	defer n.mu.Unlock()
	n.clocks.ntpAt = after
	n.clocks.ntp = witness{node: n.cfg.NTPServer, earliest: truth.Add(-after - answer.RTT/2), latest: truth.Add(-before + answer.RTT/2)}
	return nil
}
