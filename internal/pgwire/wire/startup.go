package wire

import (
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// maxStartupBytes is PostgreSQL's own limit on the first packet.
const maxStartupBytes = 10000

// ALPN is the protocol's name in a TLS handshake.
const ALPN = "postgresql"

// Request says what a connection's first packet asks for.
type Request uint32

// The requests, by the code that takes the place of a protocol version.
const (
	Login         Request = 3 << 16
	CancelRequest Request = 1234<<16 | 5678
	SSLRequest    Request = 1234<<16 | 5679
	GSSRequest    Request = 1234<<16 | 5680
)

// Parameter is one name and value of a startup packet.
type Parameter struct{ Name, Value string }

// CancelKey is the identity that BackendKeyData gives a connection.
type CancelKey struct {
	PID    uint32
	Secret string // raw bytes: four in protocol 3.0, up to 256 later
}

// Startup is a connection's first packet.
type Startup struct {
	Request Request
	Raw     []byte // the whole packet, length included

	Minor      int         // for Login: the minor protocol version asked for
	User       string      // for Login
	Database   string      // for Login: the user's name when none was given
	Parameters []Parameter // for Login: all but user and database, in order

	Key CancelKey // for CancelRequest
}

// ReadStartup reads one startup packet and not a byte more, so plaintext sent
// behind an SSLRequest can never be taken for part of the TLS stream.
func ReadStartup(r io.Reader) (*Startup, error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, err
	}
	n := binary.BigEndian.Uint32(length[:])
	if n < 8 || n > maxStartupBytes {
		return nil, sqlerr.Fatal(codes.ProtocolViolation, "invalid length of startup packet")
	}
	s := &Startup{Raw: append(make([]byte, 0, n), length[:]...)[:n]}
	if _, err := io.ReadFull(r, s.Raw[4:]); err != nil {
		return nil, err
	}
	code, body := binary.BigEndian.Uint32(s.Raw[4:]), s.Raw[8:]
	s.Request = Request(code)
	switch s.Request {
	case SSLRequest, GSSRequest:
		return s, nil
	case CancelRequest:
		if len(body) < 8 {
			return nil, sqlerr.Fatal(codes.ProtocolViolation, "invalid length of cancel request packet")
		}
		s.Key = CancelKey{PID: binary.BigEndian.Uint32(body), Secret: string(body[4:])}
		return s, nil
	}
	if code>>16 != 3 {
		return nil, sqlerr.Fatal(codes.FeatureNotSupported,
			"unsupported frontend protocol %d.%d: server supports 3.0 to 3.0", code>>16, code&0xffff)
	}
	s.Request, s.Minor = Login, int(code&0xffff)
	return s, s.readParameters(body)
}

func (s *Startup) readParameters(body []byte) error {
	f := FieldsOf(body)
	for name := f.String(); len(name) > 0; name = f.String() {
		switch value := string(f.String()); string(name) {
		case "user":
			s.User = value
		case "database":
			s.Database = value
		default:
			s.Parameters = append(s.Parameters, Parameter{string(name), value})
		}
	}
	if f.Done() != nil {
		return sqlerr.Fatal(codes.ProtocolViolation, "invalid startup packet layout: expected terminator as last byte")
	}
	if s.User == "" {
		return sqlerr.Fatal(codes.InvalidAuthorizationSpecification, "no PostgreSQL user name specified in startup packet")
	}
	if s.Database == "" {
		s.Database = s.User
	}
	return nil
}

// Value returns the value that a login gives a setting, or "".
func (s *Startup) Value(name string) (value string) {
	for _, p := range s.Parameters {
		if strings.EqualFold(p.Name, name) {
			value = p.Value
		}
	}
	return value
}

// With returns a copy of a login with one more parameter, which comes last and
// so overrides any other of its name.
func (s *Startup) With(name, value string) *Startup {
	c := *s
	c.Parameters = append(slices.Clip(s.Parameters), Parameter{name, value})
	c.Raw = slices.Concat(s.Raw[:len(s.Raw)-1], []byte(name+"\x00"+value+"\x00\x00"))
	binary.BigEndian.PutUint32(c.Raw, uint32(len(c.Raw)))
	return &c
}

// IsProtocolOption reports whether the parameter asks for a protocol extension
// rather than a setting.
func (p Parameter) IsProtocolOption() bool { return strings.HasPrefix(p.Name, "_pq_.") }

// AppendNegotiation appends NegotiateProtocolVersion if the client asked for
// more than plain protocol 3.0.
func (s *Startup) AppendNegotiation(dst []byte) []byte {
	reply := pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: uint32(Login)}
	for _, p := range s.Parameters {
		if p.IsProtocolOption() {
			reply.UnrecognizedOptions = append(reply.UnrecognizedOptions, p.Name)
		}
	}
	if s.Minor == 0 && reply.UnrecognizedOptions == nil {
		return dst
	}
	return Append(dst, &reply)
}
