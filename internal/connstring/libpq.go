package connstring

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// secretParams have values that are never shown.
var secretParams = []string{"password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"}

// publicParams say where and how safely to connect, so PublicURL keeps them.
var publicParams = []string{
	"hostaddr", "target_session_attrs", "connect_timeout", "passfile", "require_auth", "channel_binding", "options",
	"seqwire_app", "seqwire_delegate", "seqwire_every", "seqwire_list_from",
	"sslmode", "sslnegotiation", "sslrootcert", "sslcert", "sslkey", "sslcertmode", "sslsni", "ssl_min_protocol_version", "ssl_max_protocol_version",
}

// otherParams are the rest of those that connection strings commonly have.
var otherParams = []string{
	"host", "port", "user", "dbname", "database", "service", "servicefile", "application_name", "fallback_application_name",
	"client_encoding", "search_path", "timezone", "gssencmode", "krbsrvname", "requirepeer", "requiressl", "sslcrl", "sslcrldir",
	"min_protocol_version", "max_protocol_version", "pool_max_conns", "tls", "tls-ca", "tls-cert", "tls-key", "tls-server-name",
}

// isKnown tells a parameter's name from a piece of a password.
func isKnown(name string) bool {
	return slices.Contains(slices.Concat(secretParams, publicParams, otherParams, harmless, otherLogins), strings.ToLower(name))
}

// harmless parameters are ignored. Go turns TCP keepalives on by itself.
var harmless = []string{
	"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
	"load_balance_hosts", "sslcompression", "sslkeylogfile", "gsslib", "gssdelegation",
}

// otherLogins are ways to log in that seqwire lacks.
var otherLogins = []string{
	"scram_client_key", "scram_server_key", "oauth_issuer", "oauth_client_id", "oauth_client_secret", "oauth_scope",
}

// applyLibpqParams acts on the parameters that libpq knows and pgx does not, and
// on their variables. pgx would send them to the server as settings, which fails
// the login. None that guards the connection is dropped in silence.
func applyLibpqParams(cfg *pgconn.Config) error {
	p := parameters(cfg.RuntimeParams)
	for _, name := range harmless {
		delete(p, name)
	}
	if name := p.take("fallback_application_name", ""); name != "" && p["application_name"] == "" {
		p["application_name"] = name
	}
	routes := Routes(cfg)
	for _, step := range []func(parameters, []*pgconn.FallbackConfig) error{refuseUnsupported, limitVersions, refuseRevocationLists, useHostAddrs} {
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

// refuseRevocationLists fails wherever libpq would consult a list, since a
// revoked certificate would otherwise be accepted in silence.
func refuseRevocationLists(p parameters, routes []*pgconn.FallbackConfig) error {
	_, given := p["sslcrl"]
	listed := p.take("sslcrl", "PGSSLCRL")+p.take("sslcrldir", "PGSSLCRLDIR") != ""
	if home, err := os.UserHomeDir(); err == nil && !given && !listed {
		_, err = os.Stat(filepath.Join(home, ".postgresql", "root.crl"))
		listed = err == nil
	}
	verifies := func(r *pgconn.FallbackConfig) bool {
		return r.TLSConfig != nil && (r.TLSConfig.RootCAs != nil || !r.TLSConfig.InsecureSkipVerify || r.TLSConfig.VerifyPeerCertificate != nil)
	}
	if listed && slices.ContainsFunc(routes, verifies) {
		return errors.New("revocation lists (sslcrl, sslcrldir, their PG variables or ~/.postgresql/root.crl) are not supported; " +
			"to connect without one, write sslcrl= and sslcrldir= with no value")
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
	list := p.take("hostaddr", "PGHOSTADDR")
	if list == "" {
		return nil
	}
	addrs := strings.Split(list, ",")
	hosts := slices.CompactFunc(slices.Clone(routes), func(a, b *pgconn.FallbackConfig) bool { return a.Host == b.Host && a.Port == b.Port })
	if len(hosts) != len(addrs) || len(routes)%len(addrs) != 0 || slices.ContainsFunc(routes, isSocket) {
		return errors.New("hostaddr (or PGHOSTADDR) needs a different host name for each of its addresses")
	}
	for i, r := range routes {
		addr := addrs[i*len(addrs)/len(routes)]
		if _, err := netip.ParseAddr(addr); addr != "" && err != nil {
			return errors.New("hostaddr (or PGHOSTADDR) takes IP addresses")
		}
		r.Host = cmp.Or(addr, r.Host)
	}
	return nil
}
