package connstring

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// ParseRelay parses a URL for a caller that dials the hosts itself and relays
// other people's logins. pgx makes some of its checks only when it connects, so
// those are made here or refused.
func ParseRelay(rawURL string) (*pgconn.Config, error) {
	cfg, err := pgconn.ParseConfig(rawURL)
	if err != nil {
		return nil, err
	}
	if err := Complete(cfg); err != nil {
		return nil, err
	}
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
	return cfg, presentCertificate(cfg, rawURL)
}

// presentCertificate uses only a certificate that the URL names. One from the
// environment is the operator's own, and would vouch for every client.
func presentCertificate(cfg *pgconn.Config, rawURL string) error {
	_, rawQuery, _ := strings.Cut(rawURL, "?")
	query, _ := url.ParseQuery(strings.NewReplacer("+", "%2B", ";", "%3B").Replace(rawQuery)) // pgx has checked the escapes
	if query.Get("sslcert") == "" || cfg.SSLCertMode == "disable" {
		return nil
	}
	load := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(query.Get("sslcert"), query.Get("sslkey"))
		if err != nil {
			return nil, fmt.Errorf("sslcert needs an sslkey in the URL, without a password: %w", err)
		}
		return &pair, nil
	}
	for _, r := range routesOf(cfg) {
		if r.TLSConfig == nil {
			continue
		}
		if _, err := load(nil); err != nil {
			return err
		}
		r.TLSConfig.GetClientCertificate = load
	}
	return nil
}
