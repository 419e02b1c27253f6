package standalone

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
)

func TestEncryptionIsDeclinedAndVersionsNegotiated(t *testing.T) {
	c := DialRaw(t, StartNode(t).Addr)
	expect := func(want string) {
		got := make([]byte, len(want))
		_, err := io.ReadFull(c.Conn, got)
		Must(t, err)
		WantEqual(t, "reply", string(got), want)
	}
	c.Send(&pgproto3.GSSEncRequest{})
	expect("N")
	c.Send(&pgproto3.SSLRequest{})
	expect("N")
	c.Send(&pgproto3.StartupMessage{ProtocolVersion: 3<<16 | 9999, Parameters: map[string]string{
		"user": "u", "_pq_.new": "1", "options": `-c application_name=a\ b --TimeZone=UTC+3`,
	}})
	expect("v\x00\x00\x00\x15\x00\x03\x00\x00\x00\x00\x00\x01_pq_.new\x00")
	WantText(t, strings.Join(c.Until("Ready"), "\n"), "server_version=15", "application_name=a b", "TimeZone=UTC+3", "Ready I")
}

func TestCancelRequest(t *testing.T) {
	EachTransport(t, func(t *testing.T, flags ...string) {
		n := StartNode(t, flags...)
		c := LoginRaw(t, n.Addr, "any")
		cancel := func(secret uint32) {
			canceller := DialRaw(t, n.Addr)
			canceller.Send(&pgproto3.CancelRequest{ProcessID: c.Key.ProcessID, SecretKey: secret})
			WantEqual(t, "reply to a cancel", canceller.Receive(), "Closed")
		}
		cancel(c.Key.SecretKey) // nothing is running, and it must not linger

		c.Send(&pgproto3.Query{String: "SELECT snowflake_id() FROM generate_series(1, 300000)"})
		c.Until("Row")
		cancel(c.Key.SecretKey + 1)
		WantText(t, strings.Join(c.Until("Ready"), "\n"), "Complete SELECT 300000")

		c.Send(&pgproto3.Query{String: "SELECT snowflake_id() FROM generate_series(1, 2000000000)"})
		c.Until("Row")
		cancel(c.Key.SecretKey)
		replies := c.Until("Ready")
		WantText(t, replies[len(replies)-2], "ERROR 57014")

		c.StartSleeping()
		cancel(c.Key.SecretKey)
		WantText(t, strings.Join(c.Until("Ready"), "\n"), "ERROR 57014", "Ready E")
	})
}

// TestOneClientCannotHoldUpAnother would hang if anything slow ran on the loop.
func TestOneClientCannotHoldUpAnother(t *testing.T) {
	EachTransport(t, func(t *testing.T, flags ...string) {
		n := StartNode(t, flags...)
		bystander := LoginRaw(t, n.Addr, "any")
		bystander.Query("CREATE SEQUENCE s")

		LoginRaw(t, n.Addr, "any").StartSleeping()
		LoginRaw(t, n.Addr, "any").Write("Q\x00\x00\x10\x00SELECT ")
		deaf := LoginRaw(t, n.Addr, "any")
		deaf.Send(&pgproto3.Query{String: "SELECT nextval('s') FROM generate_series(1, 2000000000)"})
		deaf.Until("Row")
		for range 200 {
			WantText(t, bystander.Query("SELECT nextval('s')"), "Complete SELECT 1")
		}
	})
}

func TestMessagesMayArriveInPieces(t *testing.T) {
	EachTransport(t, func(t *testing.T, flags ...string) {
		c := LoginRaw(t, StartNode(t, flags...).Addr, "any")
		for _, b := range []byte("Q\x00\x00\x00\x0dSELECT 7\x00") {
			c.Write(string(b))
		}
		WantText(t, strings.Join(c.Until("Ready"), "\n"), `Row "7"`)
		WantText(t, c.Query("SELECT length('"+strings.Repeat("x", 1<<20)+"')"), `Row "1048576"`)
	})
}

func TestBadInputTouchesNoOtherConnection(t *testing.T) {
	EachTransport(t, func(t *testing.T, flags ...string) {
		n := StartNode(t, flags...)
		bystander := Connect(t, n.URL())
		const sync = "S\x00\x00\x00\x04"
		for name, tc := range map[string]struct{ bytes, reply, end string }{
			"unknown type":     {"?\x00\x00\x00\x04", "FATAL 08P01", "Closed"},
			"short length":     {"Q\x00\x00\x00\x03", "FATAL 08P01", "Closed"},
			"negative length":  {"Q\xff\xff\xff\xf0", "FATAL 08P01", "Closed"},
			"huge length":      {"Q\x7f\xff\xff\xff", "FATAL 54000", "Closed"},
			"no terminator":    {"Q\x00\x00\x00\x05x", "ERROR 08P01", "Ready I"},
			"trailing bytes":   {"Q\x00\x00\x00\x07;\x00x", "ERROR 08P01", "Ready I"},
			"invalid UTF-8":    {"Q\x00\x00\x00\x0fSELECT '\xff'\x00", "ERROR 22021", "Ready I"},
			"length of -2":     {"B\x00\x00\x00\x10\x00\x00\x00\x00\x00\x01\xff\xff\xff\xfe\x00\x00" + sync, "ERROR 08P01", "Ready I"},
			"missing values":   {"B\x00\x00\x00\x0a\x00\x00\x00\x00\xff\xff" + sync, "ERROR 08P01", "Ready I"},
			"describe nothing": {"D\x00\x00\x00\x06X\x00" + sync, "ERROR 08P01", "Ready I"},
			"function call":    {"F\x00\x00\x00\x04", "ERROR 0A000", "Ready I"},
		} {
			c := LoginRaw(t, n.Addr, "any")
			c.Write(tc.bytes)
			if got := c.Until("Ready"); len(got) != 2 || !strings.HasPrefix(got[0], tc.reply) || got[1] != tc.end {
				t.Errorf("%s: got %q, want %s and %s", name, got, tc.reply, tc.end)
			}
		}
		for _, sql := range []string{strings.Repeat("(", 1e5) + "1" + strings.Repeat(")", 1e5), "1" + strings.Repeat("+1", 1e5)} {
			WantError(t, Connect(t, n.URL()), "54001", "SELECT "+sql)
		}
		browser := DialRaw(t, n.Addr)
		browser.Write("GET ")
		WantText(t, browser.Receive(), "FATAL 08P01")
		Value[int64](t, bystander, "SELECT snowflake_id()")
	})
}

func TestStalledStartupIsClosed(t *testing.T) {
	t.Parallel() // it waits out the login timeout
	n := StartNode(t, "--max-connections", "1")
	stalled := DialRaw(t, n.Addr)
	stalled.Write("\x00\x00\x00\x20\x00\x03")
	Value[int64](t, Connect(t, n.URL()), "SELECT snowflake_id()")
	WantEqual(t, "the stalled connection", stalled.Receive(), "Closed")
}

func TestLimits(t *testing.T) {
	n := StartNode(t, "--max-connections", "2")
	c, other := LoginRaw(t, n.Addr, "any"), Connect(t, n.URL())
	_, err := pgx.Connect(t.Context(), n.URL())
	WantEqual(t, "one connection too many", SQLState(err), "53300")
	Must(t, other.Close(t.Context()))
	Eventually(t, func() error {
		conn, err := pgx.Connect(t.Context(), n.URL())
		if err == nil {
			err = conn.Close(t.Context())
		}
		return err
	})

	overflow := func(limit int, message func(name string) pgproto3.FrontendMessage) {
		var batch []pgproto3.FrontendMessage
		for i := range limit + 1 {
			batch = append(batch, message(fmt.Sprint(i)))
		}
		c.Send(append(batch, &pgproto3.Sync{})...)
		replies := c.Until("Ready")
		WantEqual(t, "replies", len(replies), limit+2)
		WantText(t, replies[limit], "ERROR 54000", fmt.Sprint(limit))
	}
	overflow(10_000, func(name string) pgproto3.FrontendMessage { return &pgproto3.Parse{Name: name, Query: "SELECT 1"} })
	overflow(256, func(name string) pgproto3.FrontendMessage {
		return &pgproto3.Bind{DestinationPortal: name, PreparedStatement: "0"}
	})
	WantText(t, c.Query("DEALLOCATE ALL; PREPARE p AS SELECT 1"), "Complete PREPARE")
}

func TestIdleTimeouts(t *testing.T) {
	EachTransport(t, func(t *testing.T, flags ...string) {
		n := StartNode(t, flags...)
		for sql, code := range map[string]string{
			"SET idle_session_timeout = 20":                       "57P05",
			"SET idle_in_transaction_session_timeout = 20; BEGIN": "25P03",
		} {
			c := LoginRaw(t, n.Addr, "any")
			c.Query(sql)
			WantText(t, strings.Join(c.Until("Closed"), "\n"), "FATAL "+code)
		}
	})
}
