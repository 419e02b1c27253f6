package auth

import (
	"crypto/tls"
	"fmt"
	"sync/atomic"
)

// Certificate is the server's TLS identity, which can be replaced while it runs.
type Certificate struct {
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
}

// LoadCertificate reads a certificate chain and its key from PEM files.
func LoadCertificate(certFile, keyFile string) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile}
	return c, c.Reload()
}

// Reload reads the files again. After an error the old certificate remains.
func (c *Certificate) Reload() error {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("TLS certificate %s with key %s: %w", c.certFile, c.keyFile, err)
	}
	c.current.Store(&pair)
	return nil
}

// Config returns a server configuration that presents the current certificate,
// and keeps to it across a reload. Sessions are not resumed, as a resumed one
// would not say which certificate the client is bound to.
func (c *Certificate) Config() *tls.Config {
	return &tls.Config{
		Certificates:           []tls.Certificate{*c.current.Load()},
		MinVersion:             tls.VersionTLS12,
		SessionTicketsDisabled: true,
	}
}
