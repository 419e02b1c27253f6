package storekit

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/connstring"
)

// ParseURL reads the URL of a store.
func ParseURL(text string) (*connstring.URL, error) {
	if !strings.Contains(text, "://") {
		return nil, errors.New("store URL must start with a scheme, as in postgres://host/database")
	}
	u, err := connstring.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("store URL: %w", err)
	}
	return u, nil
}

// Target is a URL whose only parameters are those of TLS, made ready to dial.
type Target struct {
	*connstring.URL
	Addrs []string    // host:port
	TLS   *tls.Config // nil for none
}

// ParseTarget parses a URL with one of the schemes.
func ParseTarget(raw, defaultPort string, schemes ...string) (*Target, error) {
	u, err := ParseURL(raw)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(schemes, u.Scheme) {
		return nil, fmt.Errorf("store URL must start with %s://", schemes[0])
	}
	t := &Target{URL: u}
	for i, host := range u.Hosts {
		if host.Name == "" {
			return nil, fmt.Errorf("store URL: host %d is missing", i+1)
		}
		t.Addrs = append(t.Addrs, net.JoinHostPort(host.Name, cmp.Or(host.Port, defaultPort)))
	}
	t.TLS, err = parseTLS(u.Params, u.Scheme == "rediss")
	if err != nil {
		return nil, fmt.Errorf("store URL: %w", err)
	}
	return t, nil
}

var tlsParameters = []string{"tls", "tls-ca", "tls-cert", "tls-key", "tls-server-name"}

func parseTLS(query map[string]string, implied bool) (*tls.Config, error) {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case !slices.Contains(tlsParameters, name):
			return nil, fmt.Errorf("unknown parameter %q; the known ones are %s", name, strings.Join(tlsParameters, ", "))
		case query[name] == "":
			return nil, fmt.Errorf("parameter %s needs exactly one value", name)
		}
	}
	switch mode := query["tls"]; {
	case mode == "false" && (len(query) > 1 || implied):
		return nil, errors.New("tls=false contradicts the rest of the URL")
	case mode == "false", len(query) == 0 && !implied:
		return nil, nil
	case mode != "" && mode != "true":
		return nil, errors.New("parameter tls must be true or false")
	case (query["tls-cert"] == "") != (query["tls-key"] == ""):
		return nil, errors.New("tls-cert and tls-key go together")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: query["tls-server-name"]}
	if path := query["tls-ca"]; path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("tls-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls-ca: %s holds no PEM certificate", path)
		}
	}
	if query["tls-cert"] != "" {
		// Each handshake reads the files, so that a renewed certificate takes effect.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(query["tls-cert"], query["tls-key"])
			return &pair, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, fmt.Errorf("tls-cert and tls-key: %w", err)
		}
	}
	return config, nil
}
