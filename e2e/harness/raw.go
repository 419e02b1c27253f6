package harness

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgproto3/v2"
)

// transports are the flags that choose each way of serving a connection.
var transports = map[string][]string{"loop": nil, "goroutines": {"--no-event-loop"}}

func EachTransport(t *testing.T, test func(t *testing.T, flags ...string)) {
	for name, flags := range transports {
		t.Run(name, func(t *testing.T) { test(t, flags...) })
	}
}

// RawClient speaks the protocol through a codec other than the server's own.
type RawClient struct {
	t        testing.TB
	Conn     net.Conn
	Frontend *pgproto3.Frontend
	Key      pgproto3.BackendKeyData
}

func DialRaw(t testing.TB, addr string) *RawClient {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	Must(t, conn.SetDeadline(time.Now().Add(Patience)))
	return &RawClient{t: t, Conn: conn, Frontend: pgproto3.NewFrontend(pgproto3.NewChunkReader(conn), conn)}
}

func LoginRaw(t testing.TB, addr, database string) *RawClient {
	t.Helper()
	c := DialRaw(t, addr)
	c.Send(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": "postgres", "database": database}})
	if replies := c.Until("Ready"); replies[len(replies)-1] != "Ready I" {
		t.Fatalf("login: %q", replies)
	}
	return c
}

// Send writes the messages in one piece.
func (c *RawClient) Send(messages ...pgproto3.FrontendMessage) {
	c.t.Helper()
	var batch []byte
	for _, m := range messages {
		var err error
		batch, err = m.Encode(batch)
		Must(c.t, err)
	}
	c.Write(string(batch))
}

func (c *RawClient) Write(bytes string) {
	c.t.Helper()
	_, err := io.WriteString(c.Conn, bytes)
	Must(c.t, err)
}

// Query returns the replies to a simple query, a line each.
func (c *RawClient) Query(sql string) string {
	c.t.Helper()
	c.Send(&pgproto3.Query{String: sql})
	return strings.Join(c.Until("Ready"), "\n")
}

// StartSleeping returns once the server is running a very long statement.
func (c *RawClient) StartSleeping() {
	c.t.Helper()
	c.Send(&pgproto3.Query{String: "BEGIN"}, &pgproto3.Query{String: "SELECT pg_sleep(3600)"})
	c.Until("Ready")
}

// Until returns the replies up to one with the prefix, or up to "Closed".
func (c *RawClient) Until(prefix string) (replies []string) {
	c.t.Helper()
	for {
		reply := c.Receive()
		replies = append(replies, reply)
		if strings.HasPrefix(reply, prefix) || reply == "Closed" {
			return replies
		}
	}
}

// Receive returns the next reply as a line of a transcript.
func (c *RawClient) Receive() string {
	c.t.Helper()
	message, err := c.Frontend.Receive()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return "Closed"
	}
	Must(c.t, err)
	switch m := message.(type) {
	case *pgproto3.BackendKeyData:
		c.Key = *m
	case *pgproto3.ReadyForQuery:
		return "Ready " + string(m.TxStatus)
	case *pgproto3.CommandComplete:
		return "Complete " + string(m.CommandTag)
	case *pgproto3.ParameterStatus:
		return fmt.Sprintf("Status %s=%s", m.Name, m.Value)
	case *pgproto3.ParameterDescription:
		return fmt.Sprint("Parameters ", m.ParameterOIDs)
	case *pgproto3.ErrorResponse:
		return reportLine(m)
	case *pgproto3.NoticeResponse:
		return reportLine((*pgproto3.ErrorResponse)(m))
	case *pgproto3.RowDescription:
		line := "Columns"
		for _, f := range m.Fields {
			line += fmt.Sprintf(" %q:%d/%d", f.Name, f.DataTypeOID, f.Format)
		}
		return line
	case *pgproto3.DataRow:
		line := "Row"
		for _, v := range m.Values {
			if v == nil {
				line += " NULL"
			} else {
				line += fmt.Sprintf(" %q", v)
			}
		}
		return line
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
}

func reportLine(m *pgproto3.ErrorResponse) string {
	line := fmt.Sprintf("%s %s %s", m.Severity, m.Code, m.Message)
	if m.Position > 0 {
		line += fmt.Sprintf(" (at %d)", m.Position)
	}
	return line
}

func IsError(reply string) bool { return strings.HasPrefix(reply, "ERROR ") }
