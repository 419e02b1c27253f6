// Package connstring deals with the parameters of a PostgreSQL connection string
// that libpq knows and pgx does not. pgx would send them to the server as
// settings, which fails the login.
//
// Each is honoured, ignored because it only tunes the connection, or refused.
// None that guards the connection is dropped in silence.
package connstring

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// harmless parameters are ignored. Go turns TCP keepalives on by itself.
var harmless = []string{
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
	"load_balance_hosts", "sslcompression", "sslkeylogfile", "gsslib", "gssdelegation",
}

// otherLogins are ways to log in that seqwire lacks.
var otherLogins = []string{
	"scram_client_key", "scram_server_key", "oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope",
}

// Complete acts on the libpq parameters that pgx left among cfg's run-time
// parameters, and on their environment variables. Call it once, after parsing.
func Complete(cfg *pgconn.Config) error {
	p := parameters(cfg.RuntimeParams)
	for _, name := range harmless {
		delete(p, name)
	}
	if name := p.take("fallback_application_name", ""); name != "" && p["application_name"] == "" {
		p["application_name"] = name
	}
	routes := routesOf(cfg)
	for _, step := range []func(parameters, []*pgconn.FallbackConfig) error{refuseUnsupported, limitVersions, checkRevocation, useHostAddrs} {
		if err := step(p, routes); err != nil {
			return err
		}
	}
	cfg.Host = routes[0].Host
	return nil
}

type parameters map[string]string

// take removes a parameter and returns its value, or else the variable's.
func (p parameters) take(name, variable string) string {
	value, given := p[name]
	if !given {
		return os.Getenv(variable)
	}
	delete(p, name)
	return value
}

// routesOf lists the ways to the server. With sslmode=prefer a host has two.
func routesOf(cfg *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: cfg.Host, Port: cfg.Port, TLSConfig: cfg.TLSConfig}}, cfg.Fallbacks...)
}

func isSocket(r *pgconn.FallbackConfig) bool {
	network, _ := pgconn.NetworkAddress(r.Host, r.Port)
	return network == "unix"
}

func isPlainTCP(r *pgconn.FallbackConfig) bool { return r.TLSConfig == nil && !isSocket(r) }

func refuseUnsupported(p parameters, routes []*pgconn.FallbackConfig) error {
	for _, name := range otherLogins {
		if p.take(name, "") != "" {
			return fmt.Errorf("%s is not supported; log in with a password or a certificate", name)
		}
	}
	if mode := p.take("gssencmode", "PGGSSENCMODE"); mode != "" && mode != "disable" && mode != "prefer" {
		return errors.New("gssencmode (or PGGSSENCMODE) must be disable or prefer, because seqwire has no GSSAPI encryption; use sslmode=verify-full")
	}
	if p.take("requirepeer", "PGREQUIREPEER") != "" && slices.ContainsFunc(routes, isSocket) {
		return errors.New("requirepeer (or PGREQUIREPEER) is not supported; keep the socket in a directory that only the server can write")
	}
	if p.take("requiressl", "PGREQUIRESSL") == "1" && slices.ContainsFunc(routes, isPlainTCP) {
		return errors.New("requiressl (or PGREQUIRESSL) is not supported; write sslmode=require")
	}
	return nil
}

var tlsVersions = map[string]uint16{
	"": 0, "tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

func limitVersions(p parameters, routes []*pgconn.FallbackConfig) error {
	oldest, oldestKnown := tlsVersions[strings.ToLower(p.take("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"))]
	newest, newestKnown := tlsVersions[strings.ToLower(p.take("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"))]
	oldest = cmp.Or(oldest, tls.VersionTLS12)
	switch {
	case !oldestKnown || !newestKnown:
		return errors.New("ssl_min_protocol_version and ssl_max_protocol_version take TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3")
	case newest != 0 && newest < oldest:
		return errors.New("ssl_max_protocol_version is below ssl_min_protocol_version, which is TLSv1.2 unless set")
	}
	for _, r := range routes {
		if r.TLSConfig != nil {
			r.TLSConfig.MinVersion, r.TLSConfig.MaxVersion = oldest, newest
		}
	}
	return nil
}

// useHostAddrs dials each host at its hostaddr. TLS still expects the host's name.
func useHostAddrs(p parameters, routes []*pgconn.FallbackConfig) error {
	list := p.take("hostaddr", "")
	if list == "" {
		return nil
	}
	addrs := strings.Split(list, ",")
	hosts := slices.CompactFunc(slices.Clone(routes), func(a, b *pgconn.FallbackConfig) bool { return a.Host == b.Host && a.Port == b.Port })
	if len(hosts) != len(addrs) || len(routes)%len(addrs) != 0 || slices.ContainsFunc(routes, isSocket) {
		return errors.New("hostaddr needs a different host name for each of its addresses")
	}
	for i, r := range routes {
		addr := addrs[i*len(addrs)/len(routes)]
		if _, err := netip.ParseAddr(addr); addr != "" && err != nil {
			return errors.New("hostaddr takes IP addresses")
		}
		r.Host = cmp.Or(addr, r.Host)
	}
	return nil
}
