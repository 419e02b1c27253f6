package e2e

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

func eachTransport(t *testing.T, test func(t *testing.T, flags ...string)) {
	for name, flags := range transports {
		t.Run(name, func(t *testing.T) { test(t, flags...) })
	}
}

// rawClient speaks the protocol through a codec other than the server's own.
type rawClient struct {
	t        testing.TB
	conn     net.Conn
	frontend *pgproto3.Frontend
	key      pgproto3.BackendKeyData
}

func dialRaw(t testing.TB, addr string) *rawClient {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return &rawClient{t: t, conn: conn, frontend: pgproto3.NewFrontend(pgproto3.NewChunkReader(conn), conn)}
}

func loginRaw(t testing.TB, addr, database string) *rawClient {
	t.Helper()
	c := dialRaw(t, addr)
	c.send(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": "postgres", "database": database}})
	if replies := c.until("Ready"); replies[len(replies)-1] != "Ready I" {
		t.Fatalf("login: %q", replies)
	}
	return c
}

// send writes the messages in one piece.
func (c *rawClient) send(messages ...pgproto3.FrontendMessage) {
	c.t.Helper()
	var batch []byte
	for _, m := range messages {
		var err error
		batch, err = m.Encode(batch)
		must(c.t, err)
	}
	c.write(string(batch))
}

func (c *rawClient) write(bytes string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, bytes)
	must(c.t, err)
}

// query returns the replies to a simple query, a line each.
func (c *rawClient) query(sql string) string {
	c.t.Helper()
	c.send(&pgproto3.Query{String: sql})
	return strings.Join(c.until("Ready"), "\n")
}

// startSleeping returns once the server is running a very long statement.
func (c *rawClient) startSleeping() {
	c.t.Helper()
	c.send(&pgproto3.Query{String: "BEGIN"}, &pgproto3.Query{String: "SELECT pg_sleep(3600)"})
	c.until("Ready")
}

// until returns the replies up to one with the prefix, or up to "Closed".
func (c *rawClient) until(prefix string) (replies []string) {
	c.t.Helper()
	for {
		reply := c.receive()
		replies = append(replies, reply)
		if strings.HasPrefix(reply, prefix) || reply == "Closed" {
			return replies
		}
	}
}

// receive returns the next reply as a line of a transcript.
func (c *rawClient) receive() string {
	c.t.Helper()
	message, err := c.frontend.Receive()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return "Closed"
	}
	must(c.t, err)
	switch m := message.(type) {
	case *pgproto3.BackendKeyData:
		c.key = *m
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
