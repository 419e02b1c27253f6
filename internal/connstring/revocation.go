package connstring

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// revocationList is of Go's older type. The newer one cannot hold a version 1
// list, which is what `openssl ca` writes unless it numbers them.
type revocationList = pkix.CertificateList

// revocations says where the certificate revocation lists are. They are read
// for each handshake, since they are renewed while a node runs.
type revocations struct{ file, dir string }

func checkRevocation(p parameters, routes []*pgconn.FallbackConfig) error {
	named := p["sslcrl"] != "" || p["sslcrldir"] != ""
	source := revocations{p.take("sslcrl", "PGSSLCRL"), p.take("sslcrldir", "PGSSLCRLDIR")}
	if home, err := os.UserHomeDir(); err == nil && source == (revocations{}) {
		file := filepath.Join(home, ".postgresql", "root.crl")
		if _, err := os.Stat(file); err == nil {
			source.file = file
		}
	}
	for _, r := range routes {
		config := r.TLSConfig
		if config == nil || source == (revocations{}) {
			continue
		}
		if config.InsecureSkipVerify && config.VerifyPeerCertificate == nil {
			if named {
				return errors.New("sslcrl and sslcrldir need sslmode=verify-ca or verify-full")
			}
			continue
		}
		if _, err := source.read(); err != nil {
			return err
		}
		config.VerifyConnection = func(state tls.ConnectionState) error { return source.verify(config.RootCAs, state.PeerCertificates) }
	}
	return nil
}

func (r revocations) read() (lists []*revocationList, err error) {
	var files []string
	if r.dir != "" {
		// These are the names that `openssl rehash` gives.
		files, err = filepath.Glob(filepath.Join(r.dir, "*.r[0-9]*"))
		if err != nil {
			return nil, fmt.Errorf("sslcrldir: %w", err)
		}
	}
	if r.file != "" {
		files = append(files, r.file)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("sslcrl: %w", err)
		}
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "X509 CRL" {
				continue
			}
			list, err := x509.ParseDERCRL(block.Bytes) //nolint:staticcheck // see revocationList
			if err != nil {
				return nil, fmt.Errorf("sslcrl: %s: %w", file, err)
			}
			lists = append(lists, list)
		}
	}
	if len(lists) == 0 {
		return nil, errors.New("sslcrl or sslcrldir holds no PEM revocation list")
	}
	return lists, nil
}

// verify accepts the certificates that a server sent if they have a chain to a
// root in which none is revoked.
func (r revocations) verify(roots *x509.CertPool, sent []*x509.Certificate) error {
	lists, err := r.read()
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range sent[1:] {
		options.Intermediates.AddCert(cert)
	}
	chains, err := sent[0].Verify(options)
	for _, chain := range chains {
		err = checkChain(chain, lists)
		if err == nil {
			break
		}
	}
	return err
}

// checkChain wants, as libpq does, a current list from every issuer in the chain.
func checkChain(chain []*x509.Certificate, lists []*revocationList) error {
	for i, cert := range chain[:max(len(chain)-1, 1)] {
		issuer, current := chain[min(i+1, len(chain)-1)], false
		for _, list := range lists {
			if issuer.CheckCRLSignature(list) != nil { //nolint:staticcheck // see revocationList
				continue
			}
			for _, entry := range list.TBSCertList.RevokedCertificates {
				if entry.SerialNumber.Cmp(cert.SerialNumber) == 0 {
					return fmt.Errorf("certificate %q is revoked", cert.Subject)
				}
			}
			next := list.TBSCertList.NextUpdate
			current = current || next.IsZero() || time.Now().Before(next)
		}
		if !current {
			return fmt.Errorf("sslcrl has no current revocation list from %q", issuer.Subject)
		}
	}
	return nil
}
