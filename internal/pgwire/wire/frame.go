// Package wire frames the PostgreSQL protocol. It checks every length a peer
// sends before it trusts it, and it allocates nothing for the messages that
// carry IDs. Rarer messages are encoded and decoded by pgproto3.
package wire

import (
	"encoding/binary"
	"io"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// HeaderBytes is the size of a message's type byte and length word.
const HeaderBytes = 5

// BodyLength returns the body size that a message header declares. A length
// that is impossible or above limit is FATAL, as the next frame cannot be found.
func BodyLength(header []byte, limit int) (int, error) {
	n := int(int32(binary.BigEndian.Uint32(header[1:HeaderBytes]))) - 4
	if n < 0 || n > limit {
		return 0, badLength(n, limit)
	}
	return n, nil
}

func badLength(n, limit int) error {
	if n < 0 {
		return sqlerr.Fatal(codes.ProtocolViolation, "invalid message length")
	}
	return sqlerr.Fatal(codes.ProgramLimitExceeded, "message of %d bytes exceeds the limit of %d", n, limit)
}

// ReadMessage reads exactly one message, so that nothing is left in a buffer
// when the connection changes hands. It is meant for the login exchange.
func ReadMessage(r io.Reader, limit int) (kind byte, body []byte, err error) {
	var header [HeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	n, err := BodyLength(header[:], limit)
	if err != nil {
		return 0, nil, err
	}
	body = make([]byte, n)
	_, err = io.ReadFull(r, body)
	return header[0], body, err
}

// Begin appends a message header and returns the offset that End needs.
func Begin(dst []byte, kind byte) (out []byte, start int) {
	return append(dst, kind, 0, 0, 0, 0), len(dst) + 1
}

// End fills in the length of the message begun at start.
func End(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}
