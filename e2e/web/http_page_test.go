package web

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

func TestStatusPage(t *testing.T) {
	t.Parallel()
	b := StartBrowser(t)
	s := StartSite(t, "--auth-file", WriteFile(t, "users", "\"boss\" \"b\"\n\"app\" \"a\""), "--admin-users", "boss")
	conn := Connect(t, s.URLAs("boss:b"))
	b.Open(s.As("app:a").Base)

	b.Sees("#health", "Ready")
	b.Sees("#empty", "No sequences yet", fmt.Sprint("psql -h 127.0.0.1 -p ", s.Port, " -U ADMIN_USER"), "CREATE SEQUENCE")
	b.Sees("#nodes", s.Addr, "this node", "0 ms", "live")
	b.Screenshot("empty")

	b.Enter("#id", " 1,541,815,603,606,036,487 ")
	b.Sees("#decoded", "2022-06-28 16:07:40.105 UTC", "378 (datacenter 11, machine 26)", "Sequence\n7")
	b.Enter("#id", "<i>x</i>")
	b.Sees("#decoded", `"<i>x</i>" is not an ID`)
	b.Enter("#id", "9223372036854775808")
	b.Sees("#decoded", "does not fit a bigint")

	// From here on the page is never reloaded: it refreshes itself.
	MustExec(t, conn, `CREATE SEQUENCE "<b>x</b>" START 9007199254740993; COMMENT ON SEQUENCE "<b>x</b>" IS '<img src=x onerror=alert(1)>';
		CREATE SEQUENCE secret USING scrambled; CREATE SEQUENCE small AS smallint START 30000; CREATE SEQUENCE spent MAXVALUE 2`)
	MustExec(t, conn, `SELECT nextval('"<b>x</b>"'), nextval('secret'), nextval('small') FROM generate_series(1, 250);
		SELECT nextval('spent'), nextval('spent')`)
	b.Sees("#sequences", "<b>x</b>", "<img src=x onerror=alert(1)>", "750 of 1,000", "2,000 of 2,000", "Only admins see", "exhausted")
	WantEqual(t, "elements made from text", b.Eval("document.querySelectorAll('main :is(b, i, img)').length"), "0")
	WantEqual(t, "the empty state", b.Eval("document.querySelector('#empty').checkVisibility()"), "false")
	b.Sees("#health", "2 problems")
	b.Sees("#findings li", "spent", "no values left (MAXVALUE 2)", "ALTER SEQUENCE public.spent NO MAXVALUE")
	b.Sees("#findings li:nth-child(2)", "small", "92% used (smallint)", "2,518 values left", "AS bigint")
	b.Sees("#sequences tr:nth-child(2)", "small", "92.3%")
	if left := b.Eval("document.querySelector('#sequences tr:nth-child(2) td:last-child').innerText"); !strings.HasSuffix(left, " s") && !strings.HasSuffix(left, " min") {
		t.Errorf("small runs out in %q", left)
	}
	const third = "document.querySelector('#sequences tr:nth-child(3) "
	WantEqual(t, "the range", b.Eval(third+".current').title"), "9007199254740993 to 9007199254741992")
	WantEqual(t, "the bar", b.Eval(third + ".current .bar div').offsetWidth * 4 / " + third + ".bar').offsetWidth")[:1], "3")
	WantEqual(t, "the sparkline", b.Eval(third+"polyline').points.length > 1"), "true")
	b.Screenshot("few")

	s.Kill()
	b.Sees("#alert", "does not answer")
	b.Screenshot("down")
	s.Restart()
	b.Sees("#health", "problems")

	conn = Connect(t, s.URLAs("boss:b"))
	var many strings.Builder
	for i := range 10000 {
		fmt.Fprintf(&many, "CREATE SEQUENCE tenant_%d;", i)
	}
	MustExec(t, conn, many.String())
	b.Sees("#matched", "10,004; the first 100 are shown")
	b.Screenshot("many")
	b.Enter("#search", "TENANT_987")
	b.Sees("#matched", "11 of 10,004 match")
	MustExec(t, conn, "SELECT nextval('tenant_9876') FROM generate_series(1, 4321)")
	b.Sees("#sequences", "tenant_9876", "4,321")
	WantEqual(t, "the focus after a refresh", b.Eval("document.activeElement.id"), "search")
	b.Enter("#search", "nothing & more")
	b.Sees("#sequences", "No sequence matches")
	b.Eval("location.hash = '#q=tenant_555'")
	b.Sees("#matched", "11 of 10,004 match")

	if series := len(s.As("app:a").Scrape()); series > 900 {
		t.Errorf("10,004 sequences make %d series", series)
	}

	for _, url := range b.Requested {
		if !strings.HasPrefix(url, s.Base+"/") && !strings.HasPrefix(url, s.As("app:a").Base+"/") {
			t.Errorf("the page loaded %s", url)
		}
	}
	WantEqual(t, "the browser's complaints", strings.Join(b.Complaints, "\n"), "")
	a, err := s.As("app:a").Request(http.MethodGet, "/", nil)
	Must(t, err)
	WantText(t, a.Header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';")
}

func TestStatusPageNeverMisleads(t *testing.T) {
	t.Parallel()
	const id, itsTime = "1541815603606036480", "2022-06-28 16:07:40.105 UTC"
	b, users := StartBrowser(t), WriteFile(t, "users", `"boss" "b"`)
	s := StartSite(t, "--auth-file", users)
	conn := Connect(t, s.URLAs("boss:b"))
	b.Open(s.As("boss:b").Base)
	b.Sees("#empty", " -U boss")
	b.Sees("#lead", "On demand")

	for _, paste := range []string{
		"https://shop.example/orders/" + id + "?tab=items", "id=" + id, `{"qty":3,"id":"` + id + `"}`, strings.Repeat("padding ", 20) + id,
		"/api/v1/orders/" + id, "ord_" + id, `{"title":"Flat # 4","id":` + id + `}`, "/search?q=order%20" + id,
	} {
		b.Enter("#id", "42")
		b.Sees("#decoded", "unlikely to be a snowflake", "too small")
		b.Enter("#id", paste)
		b.Sees("#decoded", id, itsTime, "378")
		WantEqual(t, "IDs shown for "+paste, b.Eval("document.querySelectorAll('#decoded dl').length"), "1")
	}
	b.Enter("#id", "[101,102,103,104]")
	b.Sees("#decoded", "is not an ID")
	b.Enter("#id", "1.54182E+18")
	b.Sees("#decoded", "has been rounded")
	b.Enter("#id", "2026052200017")
	b.Sees("#decoded", "daily number")
	b.Enter("#id", strings.Repeat(" x", 1000)+id)
	b.Sees("#decoded", "over 2,000 characters")

	// Far from its end by share, but an hour's draws would use it up.
	comment := strings.Repeat("A comment that goes on. ", 20) + "The end."
	MustExec(t, conn, `CREATE SEQUENCE "A slow" AS integer START 2000000000; CREATE SEQUENCE "Quick" AS smallint; CREATE SEQUENCE fine;
		COMMENT ON SEQUENCE "Quick" IS '`+comment+`'; COMMIT; SELECT setval('"A slow"', 2000000000), nextval('fine')`)
	MustExec(t, conn, `SELECT nextval('"Quick"') FROM generate_series(1, 10000)`)
	b.Sees("#findings", "(smallint), and has 22,767 values left, which last", "A slow", "(integer)")
	b.Sees("#sequences tr", "Quick")
	WantEqual(t, "the comment is cut", b.Eval("(e => e.scrollHeight > e.clientHeight)(document.querySelector('.comment'))"), "false")
	b.Resize(390)

	// The reload comes long before the change of password. A browser fetches the icon late,
	// and a refusal of that would hold every request behind a login prompt.
	b.Enter("#search", `public."Quick"`)
	b.Sees("#matched", "1 of 3 match")
	b.Eval("window.old = true, location.reload()")
	Eventually(t, func() error {
		if state := b.Eval("window.old + ' ' + document.querySelector('#search').value"); state != `undefined public."Quick"` {
			return fmt.Errorf("after a reload: %s", state)
		}
		return nil
	})
	b.Sees("#matched", "1 of 3 match")

	b.Enter("#id", id)
	b.Sees("#decoded", itsTime)
	s.Signal(syscall.SIGSTOP)
	b.Enter("#id", "1641815603606036480")
	WantEqual(t, "the old time shows under the new ID", strings.Contains(b.Eval("document.querySelector('#decoded').innerText"), itsTime), false)
	b.Sees("#alert", "does not answer", "still waiting") // so it did not wait for the request to time out
	b.Sees("#decoded", "does not answer")
	b.Eval("scrollTo(0, document.body.scrollHeight)")
	WantEqual(t, "the notice stays in view", b.InView("#alert"), true)
	b.Screenshot("stopped")
	s.Signal(syscall.SIGCONT)
	b.Sees("#health", "problem")
	b.Sees("#decoded", "2023-03-31")

	Must(t, os.WriteFile(users, []byte(`"boss" "changed"`), 0o600))
	s.Signal(syscall.SIGHUP)
	b.Sees("#alert", "no longer accepts your password")
	WantEqual(t, "the browser's complaints", strings.Join(b.Complaints, "\n"), "")
}
