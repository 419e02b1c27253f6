package upstream

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
)

// maxLoginBytes is PostgreSQL's own limit on an authentication message.
const maxLoginBytes = 65535

const boundMechanism = "SCRAM-SHA-256-PLUS\x00"

// errRefused means that upstream turned the login down. Connect gives the client
// upstream's own error.
var errRefused = errors.New("upstream refused the login")

// Policy is what the proxy asks of a login, beyond what upstream does.
type Policy struct {
	// Trust lets in a client that upstream did not challenge.
	Trust bool
	// Certificate is the one that the proxy shows its clients, in DER.
	Certificate []byte
}

// Greeting is what upstream says to a client it has let in.
type Greeting struct {
	Messages []byte // up to and including ReadyForQuery, not yet sent
	Key      wire.CancelKey
	Settings map[string]string
}

// Lost is the error for an upstream connection that failed.
func Lost(err error) *sqlerr.Error {
	return sqlerr.Fatal(codes.ConnectionFailure, "seqwire lost its connection to the upstream database").
		WithDetail("%v", err).
		WithHint("Connect again. A transaction that was open has been rolled back, unless its COMMIT had been sent.")
}

// run sends the client's startup packet and relays the exchange that follows.
func (l *login) run(startup *wire.Startup) error {
	if _, err := l.upstream.Write(startup.Raw); err != nil {
		return passedOver{err}
	}
	l.Settings = map[string]string{}
	for first := true; ; first = false {
		kind, body, err := wire.ReadMessage(l.upstream, maxLoginBytes)
		switch {
		case err != nil && first:
			return passedOver{err}
		case err != nil:
			return Lost(err)
		case first:
			_ = l.upstream.SetDeadline(time.Now().Add(loginTimeout))
			_ = l.client.SetDeadline(time.Now().Add(loginTimeout))
		}
		if kind == 'R' {
			if err := l.authenticate(body); err != nil {
				return err
			}
			continue
		}
		l.Messages = frame(l.Messages, kind, body)
		switch f := wire.FieldsOf(body); kind {
		case 'K':
			if pid := f.Int32(); !f.Failed() {
				l.Key = wire.CancelKey{PID: uint32(pid), Secret: string(body[4:])}
			}
		case 'S':
			name, value := f.String(), f.String()
			l.Settings[string(name)] = string(value)
		case 'E':
			var refusal pgproto3.ErrorResponse
			if refusal.Decode(body) == nil && refusal.Code == string(codes.CannotConnectNow) && !l.challenged {
				return passedOver{errors.New(refusal.Message)}
			}
			l.noRule = refusal.Code == string(codes.InvalidAuthorizationSpecification) && !l.challenged && !l.accepted
			return errRefused
		case 'Z':
			if !l.accepted {
				return Lost(errors.New("it was ready for queries before it accepted the login"))
			}
			return nil
		}
	}
}

type login struct {
	Greeting
	upstream *Conn
	client   net.Conn
	policy   Policy

	challenged bool
	accepted   bool
	noRule     bool // pg_hba.conf turned the connection away
	unbound    bool // channel binding was taken out of upstream's offer
}

func (l *login) authenticate(request []byte) error {
	if len(request) < 4 {
		return Lost(errors.New("it sent a malformed authentication request"))
	}
	switch code := binary.BigEndian.Uint32(request); code {
	case pgproto3.AuthTypeOk:
		if !l.challenged && !l.policy.Trust {
			return sqlerr.Fatal(codes.InvalidAuthorizationSpecification, "the upstream database asked for no password, so seqwire refuses the login").
				WithDetail("Upstream sees seqwire's address, not the client's, so a trust rule there would admit everyone who can reach seqwire.").
				WithHint("Require a password from seqwire's address in pg_hba.conf, or start seqwire with --auth=trust.")
		}
		l.accepted = true
		fallthrough
	case pgproto3.AuthTypeSASLFinal:
		l.Messages = frame(l.Messages, 'R', request)
		return nil
	case pgproto3.AuthTypeSASL:
		if bytes.Contains(request, []byte(boundMechanism)) && !l.canBind() {
			request, l.unbound = bytes.Replace(request, []byte(boundMechanism), nil, 1), true
		}
	case pgproto3.AuthTypeCleartextPassword, pgproto3.AuthTypeMD5Password, pgproto3.AuthTypeSASLContinue:
	default:
		return sqlerr.Fatal(codes.FeatureNotSupported, "seqwire cannot relay the upstream database's authentication method (code %d)", code).
			WithHint("Use scram-sha-256, md5 or a method that takes a password for seqwire's address in pg_hba.conf.")
	}
	return l.challenge(request)
}

// challenge passes a request to the client and its answer to upstream.
func (l *login) challenge(request []byte) error {
	l.challenged = true
	if _, err := l.client.Write(frame(l.Messages, 'R', request)); err != nil {
		return err
	}
	l.Messages = nil
	kind, answer, err := wire.ReadMessage(l.client, maxLoginBytes)
	if err != nil {
		return err
	}
	if l.unbound && binary.BigEndian.Uint32(request) == pgproto3.AuthTypeSASL && wouldBind(answer) {
		return sqlerr.Fatal(codes.InvalidAuthorizationSpecification, "SCRAM channel binding cannot pass through seqwire, because its TLS certificate is not the upstream database's").
			WithDetail("With TLS on both legs, upstream rejects a client that is able to bind to the channel and does not.").
			WithHint("Give seqwire upstream's certificate and key (--tls-cert, --tls-key), or connect with channel_binding=disable, or put sslmode=disable in --upstream.")
	}
	if _, err := l.upstream.Write(frame(nil, kind, answer)); err != nil {
		return Lost(err)
	}
	return nil
}

// canBind reports whether client and upstream would bind to the same thing.
// SCRAM binds to the server's certificate, so that takes one on both legs.
func (l *login) canBind() bool {
	_, clientTLS := l.client.(*tls.Conn)
	up, upstreamTLS := l.upstream.Conn.(*tls.Conn)
	if !clientTLS || !upstreamTLS {
		return false
	}
	certs := up.ConnectionState().PeerCertificates
	return len(certs) > 0 && bytes.Equal(certs[0].Raw, l.policy.Certificate)
}

// wouldBind reports whether a SASLInitialResponse says that the client can bind
// to the channel and believes the server cannot. The flag is under the client's
// proof, so it cannot be changed on the way.
func wouldBind(answer []byte) bool {
	f := wire.FieldsOf(answer)
	_ = f.String()
	return bytes.HasPrefix(f.Value(), []byte("y,"))
}

func frame(dst []byte, kind byte, body []byte) []byte {
	dst, start := wire.Begin(dst, kind)
	return wire.End(append(dst, body...), start)
}
