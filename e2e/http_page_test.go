package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestStatusPage(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	s := startSite(t, "--auth-file", writeFile(t, "users", "\"boss\" \"b\"\n\"app\" \"a\""), "--admin-users", "boss")
	conn := connect(t, s.urlAs("boss:b"))
	b.open(s.as("app:a").base)

	b.sees("#health", "Ready")
	b.sees("#empty", "No sequences yet", fmt.Sprint("psql -h 127.0.0.1 -p ", s.Port, " -U ADMIN_USER"), "CREATE SEQUENCE")
	b.sees("#nodes", s.Addr, "this node", "0 ms", "live")
	b.screenshot("empty")

	b.enter("#id", " 1,541,815,603,606,036,487 ")
	b.sees("#decoded", "2022-06-28 16:07:40.105 UTC", "378 (datacenter 11, machine 26)", "Sequence\n7")
	b.enter("#id", "<i>x</i>")
	b.sees("#decoded", `"<i>x</i>" is not an ID`)
	b.enter("#id", "9223372036854775808")
	b.sees("#decoded", "does not fit a bigint")

	// From here on the page is never reloaded: it refreshes itself.
	mustExec(t, conn, `CREATE SEQUENCE "<b>x</b>" START 9007199254740993; COMMENT ON SEQUENCE "<b>x</b>" IS '<img src=x onerror=alert(1)>';
		CREATE SEQUENCE secret USING scrambled; CREATE SEQUENCE small AS smallint START 30000; CREATE SEQUENCE spent MAXVALUE 2`)
	mustExec(t, conn, `SELECT nextval('"<b>x</b>"'), nextval('secret'), nextval('small') FROM generate_series(1, 250);
		SELECT nextval('spent'), nextval('spent')`)
	b.sees("#sequences", "<b>x</b>", "<img src=x onerror=alert(1)>", "750 of 1,000", "2,000 of 2,000", "Only admins see", "exhausted")
	wantEqual(t, "elements made from text", b.eval("document.querySelectorAll('main :is(b, i, img)').length"), "0")
	wantEqual(t, "the empty state", b.eval("document.querySelector('#empty').checkVisibility()"), "false")
	b.sees("#troubled", "2 in need of attention")
	b.sees("#sequences tr", "spent", "No values left (bigint)")
	b.sees("#sequences tr:nth-child(2)", "small", "92.3%", "2,518 values left (smallint)")
	if left := b.eval("document.querySelector('#sequences tr:nth-child(2) td:last-child').innerText"); !strings.HasSuffix(left, " s") && !strings.HasSuffix(left, " min") {
		t.Errorf("small runs out in %q", left)
	}
	const third = "document.querySelector('#sequences tr:nth-child(3) "
	wantEqual(t, "the range", b.eval(third+".current').title"), "9007199254740993 to 9007199254741992")
	wantEqual(t, "the bar", b.eval(third + ".current .bar div').offsetWidth * 4 / " + third + ".bar').offsetWidth")[:1], "3")
	wantEqual(t, "the sparkline", b.eval(third+"polyline').points.length > 1"), "true")
	b.screenshot("few")

	s.Kill()
	b.sees("#alert", "does not answer")
	b.screenshot("down")
	s.restart()
	b.sees("#health", "Ready")

	conn = connect(t, s.urlAs("boss:b"))
	var many strings.Builder
	for i := range 10000 {
		fmt.Fprintf(&many, "CREATE SEQUENCE tenant_%d;", i)
	}
	mustExec(t, conn, many.String())
	b.sees("#matched", "10,004; the first 100 are shown")
	b.screenshot("many")
	b.enter("#search", "TENANT_987")
	b.sees("#matched", "11 of 10,004 match")
	mustExec(t, conn, "SELECT nextval('tenant_9876') FROM generate_series(1, 4321)")
	b.sees("#sequences", "tenant_9876", "4,321")
	wantEqual(t, "the focus after a refresh", b.eval("document.activeElement.id"), "search")
	b.enter("#search", "nothing & more")
	b.sees("#sequences", "No sequence matches")

	if series := len(s.as("app:a").scrape()); series > 900 {
		t.Errorf("10,004 sequences make %d series", series)
	}

	for _, url := range b.requested {
		if !strings.HasPrefix(url, s.base+"/") && !strings.HasPrefix(url, s.as("app:a").base+"/") {
			t.Errorf("the page loaded %s", url)
		}
	}
	wantEqual(t, "the browser's complaints", strings.Join(b.complaints, "\n"), "")
	a, err := s.as("app:a").request(http.MethodGet, "/", nil)
	must(t, err)
	wantText(t, a.header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';")
}

func TestStatusPageNeverMisleads(t *testing.T) {
	t.Parallel()
	const id, itsTime = "1541815603606036480", "2022-06-28 16:07:40.105 UTC"
	b, users := startBrowser(t), writeFile(t, "users", `"boss" "b"`)
	s := startSite(t, "--auth-file", users)
	conn := connect(t, s.urlAs("boss:b"))
	b.open(s.as("boss:b").base)
	b.sees("#empty", " -U boss")
	b.sees("#lead", "On demand")

	for _, paste := range []string{
		"https://shop.example/orders/" + id + "?tab=items", "id=" + id, `{"qty":3,"id":"` + id + `"}`, strings.Repeat("padding ", 20) + id,
	} {
		b.enter("#id", "42")
		b.sees("#decoded", "unlikely to be a snowflake", "too small")
		b.enter("#id", paste)
		b.sees("#decoded", id, itsTime, "378")
		wantEqual(t, "IDs shown for "+paste, b.eval("document.querySelectorAll('#decoded dl').length"), "1")
	}
	b.enter("#id", "2026052200017")
	b.sees("#decoded", "daily number")
	b.enter("#id", strings.Repeat(" x", 1000)+id)
	b.sees("#decoded", "over 2,000 characters")

	// Far from its end by share, but an hour's draws would use it up.
	comment := strings.Repeat("A comment that goes on. ", 20) + "The end."
	mustExec(t, conn, `CREATE SEQUENCE "A slow" AS integer START 2000000000; CREATE SEQUENCE "Quick" AS smallint; CREATE SEQUENCE fine;
		COMMENT ON SEQUENCE "Quick" IS '`+comment+`'; COMMIT; SELECT setval('"A slow"', 2000000000), nextval('fine')`)
	mustExec(t, conn, `SELECT nextval('"Quick"') FROM generate_series(1, 10000)`)
	b.sees("#sequences tr .trouble", "22,767 values left (smallint)", "Runs out in")
	b.sees("#sequences tr:nth-child(2)", "A slow", "(integer)")
	wantEqual(t, "the comment is cut", b.eval("(e => e.scrollHeight > e.clientHeight)(document.querySelector('.comment'))"), "false")
	b.screenshot("wide")
	b.resize(390)
	b.eval("document.querySelector('.trouble').scrollIntoView({block: 'center', inline: 'nearest'}), document.querySelector('#list .scroll').scrollLeft = 0")
	wantEqual(t, "the trouble shows on a phone", b.inView(".trouble"), true)
	b.screenshot("narrow")

	b.enter("#id", id)
	b.sees("#decoded", itsTime)
	s.signal(syscall.SIGSTOP)
	b.enter("#id", "1641815603606036480")
	wantEqual(t, "the old time shows under the new ID", strings.Contains(b.eval("document.querySelector('#decoded').innerText"), itsTime), false)
	b.sees("#alert", "does not answer", "still waiting") // so it did not wait for the request to time out
	b.sees("#decoded", "does not answer")
	b.eval("scrollTo(0, document.body.scrollHeight)")
	wantEqual(t, "the notice stays in view", b.inView("#alert"), true)
	b.screenshot("stopped")
	s.signal(syscall.SIGCONT)
	b.sees("#health", "Ready")
	b.sees("#decoded", "2023-03-31")

	b.enter("#search", `public."Quick"`)
	b.sees("#matched", "1 of 3 match")
	b.eval("window.old = true, location.reload()")
	eventually(t, func() error {
		if state := b.eval("window.old + ' ' + document.querySelector('#search').value"); state != `undefined public."Quick"` {
			return fmt.Errorf("after a reload: %s", state)
		}
		return nil
	})
	b.sees("#matched", "1 of 3 match")

	must(t, os.WriteFile(users, []byte(`"boss" "changed"`), 0o600))
	s.signal(syscall.SIGHUP)
	b.sees("#alert", "no longer accepts your password")
	wantEqual(t, "the browser's complaints", strings.Join(b.complaints, "\n"), "")
}

// Its screenshot is the one in the manual.
func TestStatusPageOfACluster(t *testing.T) {
	t.Parallel()
	b, store := startBrowser(t), postgresStore(t)
	s, second, third := startSite(t, "--store", store), startPeer(t, store), startPeer(t, store)
	conn := connect(t, s.URL())
	b.open(s.base)
	b.sees("#nodes", s.Addr, second.Addr, third.Addr)

	mustExec(t, conn, `CREATE SEQUENCE orders; COMMENT ON SEQUENCE orders IS 'Keys of the shop''s orders';
		CREATE SEQUENCE receipts USING scrambled; CREATE SEQUENCE visits AS integer START 2000000000`)
	eventually(t, func() error {
		mustExec(t, conn, "SELECT nextval('orders'), nextval('receipts'), nextval('visits'), snowflake_id() FROM generate_series(1, 30)")
		if points := b.eval("document.querySelector('#sequences polyline').points.length > 3"); points != "true" {
			return errors.New("the page shows no history of rates")
		}
		return nil
	})
	b.sees("#sequences tr", "visits", "values left (integer)")
	b.enter("#id", "https://shop.example/orders/1541815603606036480")
	b.sees("#decoded", "2022-06-28")
	b.screenshot("status-page")
}
