package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/beevik/ntp"

	"github.com/seqwire/seqwire/internal/sleep"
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

var (
	errVagueNTP = errors.New("its margin of error is over the drift limit, so it cannot vouch for this clock")
	errSlowDown = errors.New("it wants to be asked less often")
	errDenied   = errors.New("it denies access")
)

// ntpPace is how often a server is asked.
type ntpPace struct{ interval time.Duration }

func newNTPPace(server string) *ntpPace {
	host, _ := ntpHost(server)
	if ip, _ := netip.ParseAddr(host); ip.IsLoopback() || ip.IsPrivate() || host == "localhost" {
		return &ntpPace{beatInterval}
	}
	return &ntpPace{ntpInterval}
}

// watchNTP goes on asking the server, after a first try that ended in err.
func (n *Node) watchNTP(ctx context.Context, pace *ntpPace, err error) {
	for failing := false; ; err = n.askNTP(pace) {
		if errors.Is(err, errDenied) {
			n.cfg.Log.Error("the NTP server is not asked again until a restart; name another", "server", n.cfg.NTPServer, "error", err)
			return
		}
		if err != nil && !failing {
			n.cfg.Log.Warn("no usable answer from the NTP server; retrying", "server", n.cfg.NTPServer, "error", err)
		}
		failing = err != nil
		if sleep.For(ctx, pace.interval) != nil {
			return
		}
	}
}

// askNTP makes the server a witness if it answers, and slows the pace if it asks for that.
func (n *Node) askNTP(pace *ntpPace) error {
	dialer := net.Dialer{Timeout: ntpTimeout}
	answer, err := ntp.QueryWithOptions(n.cfg.NTPServer, ntp.QueryOptions{
		Timeout: ntpTimeout,
		Dialer:  func(_, remote string) (net.Conn, error) { return dialer.Dial("udp", remote) },
	})
	if err != nil {
		return err
	}
	switch answer.KissCode {
	case "DENY", "RSTR":
		return fmt.Errorf("%w (%s)", errDenied, answer.KissCode)
	case "RATE":
		pace.interval = min(max(2*pace.interval, answer.Poll), maxNTPInterval)
		return errSlowDown
	}
	if err := answer.Validate(); err != nil {
		return err
	}
	// The offset is from the system's clock, which need not be this node's.
	before := n.monotonic()
	truth := time.Now().Round(0).Add(answer.ClockOffset)
	after := n.monotonic()

	// The margin is half the round trip, plus the server's own doubt of its time.
	margin := answer.RootDistance
	n.mu.Lock()
	defer n.mu.Unlock()
	c := &n.clocks
	c.ntp = witness{node: n.cfg.NTPServer, earliest: truth.Add(-after - margin), latest: truth.Add(-before + margin)}
	c.ntpUntil, c.ntpVague = after+max(ntpValidity, 3*pace.interval), margin > n.cfg.MaxDrift
	if c.ntpVague {
		return fmt.Errorf("%w: give or take %s", errVagueNTP, margin.Round(time.Millisecond))
	}
	return nil
}
