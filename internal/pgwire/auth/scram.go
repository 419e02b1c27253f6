package auth

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"
	"github.com/xdg-go/scram"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
)

const (
	boundMechanism = mechanism + "-PLUS"

	// maxSASLBytes is what PostgreSQL reads from a client not yet logged in.
	maxSASLBytes = 1024
)

// Authenticate runs SCRAM-SHA-256 with a client, up to but not including
// AuthenticationOk. presented is the certificate the client was shown, or nil
// without TLS; with one, channel binding is offered.
func (u *Users) Authenticate(conn io.ReadWriter, user string, presented *x509.Certificate) error {
	if u.Trusting() {
		return nil
	}
	return exchange(conn, user, u.account(user).StoredCredentials, presented)
}

// Verify is Authenticate for a login that is in no auth file, given its verifier.
func Verify(conn io.ReadWriter, user, verifier string, presented *x509.Certificate) error {
	credentials, err := parseVerifier(verifier)
	if err != nil {
		return sqlerr.Fatal(codes.InvalidPassword, `user "%s": %v`, user, err)
	}
	return exchange(conn, user, credentials, presented)
}

func exchange(conn io.ReadWriter, user string, credentials scram.StoredCredentials, presented *x509.Certificate) error {
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return credentials, nil })
	if err != nil {
		return err
	}
	offered, conversation := []string{mechanism}, server.NewConversation()
	if presented != nil {
		// Ed25519 certificates have no hash to bind to, and go without.
		binding, err := scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{presented}})
		if err == nil {
			offered, conversation = []string{boundMechanism, mechanism}, server.NewConversationWithChannelBinding(binding)
		}
	}

	reply, err := ask(conn, &pgproto3.AuthenticationSASL{AuthMechanisms: offered})
	if err != nil {
		return err
	}
	f := wire.FieldsOf(reply)
	chosen, first := string(f.String()), string(f.Value())
	if f.Done() != nil || !slices.Contains(offered, chosen) || (chosen == boundMechanism) != strings.HasPrefix(first, "p=") {
		return sqlerr.Fatal(codes.ProtocolViolation, "client selected an invalid SASL authentication mechanism")
	}
	challenge, err := conversation.Step(first)
	if err != nil {
		return sqlerr.Fatal(codes.ProtocolViolation, "malformed SCRAM message").WithDetail("%v", err)
	}
	reply, err = ask(conn, &pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)})
	if err != nil {
		return err
	}
	proof, err := conversation.Step(string(reply))
	if err != nil || !conversation.Valid() {
		return sqlerr.Fatal(codes.InvalidPassword, `password authentication failed for user "%s"`, user)
	}
	_, err = conn.Write(wire.Append(nil, &pgproto3.AuthenticationSASLFinal{Data: []byte(proof)}))
	return err
}

func ask(conn io.ReadWriter, request pgproto3.BackendMessage) ([]byte, error) {
	if _, err := conn.Write(wire.Append(nil, request)); err != nil {
		return nil, err
	}
	kind, body, err := wire.ReadMessage(conn, maxSASLBytes)
	if err == nil && kind != 'p' {
		err = sqlerr.Fatal(codes.ProtocolViolation, "expected SASL response, got message type %d", kind)
	}
	return body, err
}
