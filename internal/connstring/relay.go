package connstring

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Relay is Postgres for a caller that dials the hosts itself and relays other
// people's logins. pgx makes some of its checks only when it connects, so those
// are made here or refused.
func Relay(text string) (*pgconn.Config, error) {
	u, err := Parse(text)
	if err != nil {
		return nil, err
	}
	conn, err := Postgres(text)
	if err != nil {
		return nil, err
	}
	cfg := &conn.Config
	if cfg.RequireAuth != "" || cfg.ChannelBinding == "require" || cfg.SSLCertMode == "require" {
		return nil, errors.New("require_auth, channel_binding=require and sslcertmode=require (or their PG variables) cannot be enforced here, " +
			"because each client logs in for itself; set them on the clients")
	}
	// No server sees these parameters, so none would report a misspelt one.
	for name := range cfg.RuntimeParams {
		if lower := strings.ToLower(name); strings.Contains(lower, "ssl") || strings.HasPrefix(lower, "tls") || strings.HasPrefix(lower, "gss") {
			return nil, fmt.Errorf("unknown parameter %q; TLS takes libpq's, such as sslmode", name)
		}
	}
	return cfg, presentCertificate(cfg, u.Params["sslcert"], u.Params["sslkey"])
}

// presentCertificate uses only a certificate that the URL names. One from the
// environment is the operator's own, and would vouch for every client.
func presentCertificate(cfg *pgconn.Config, certFile, keyFile string) error {
	if certFile == "" || cfg.SSLCertMode == "disable" {
		return nil
	}
	for _, r := range Routes(cfg) {
		if r.TLSConfig == nil {
			continue
		}
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return fmt.Errorf("sslcert needs an sslkey in the URL, without a password: %w", err)
		}
		r.TLSConfig.Certificates = []tls.Certificate{pair}
	}
	return nil
}
