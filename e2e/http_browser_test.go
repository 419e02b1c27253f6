package e2e

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// browser is one tab of headless Chromium, driven by the DevTools protocol over
// a pipe. Chromium ends when the pipe closes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string

	requested  []string // every URL that the page asked for
	complaints []string // uncaught exceptions, and breaches of the security policy
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	program := testenv.Need(t, cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	profile, err := os.MkdirTemp("", "seqwire-chromium")
	must(t, err)
	cmd := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server", "--hide-scrollbars",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it will not start as root otherwise
	}
	b := &browser{t: t}
	in, commands, err := os.Pipe()
	must(t, err)
	replies, out, err := os.Pipe()
	must(t, err)
	b.commands, b.replies, b.reader = commands, replies, bufio.NewReader(replies)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{in, out}, &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	_, _ = in.Close(), out.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_, _, _ = cmd.Wait(), commands.Close(), replies.Close()
		_ = os.RemoveAll(profile)
	})

	tab := b.call("Target.createTarget", `{"url": "about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", `{"flatten": true, "targetId": `+jsString(tab)+`}`).SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.call(domain+".enable", "{}")
	}
	b.resize(1280)
	return b
}

func (b *browser) resize(width int) {
	b.call("Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width": %d, "height": 900, "deviceScaleFactor": 1, "mobile": false}`, width))
}

// inView reports whether all of an element is inside the window.
func (b *browser) inView(selector string) bool {
	return b.eval("(r => r.width > 0 && r.left >= 0 && r.top >= 0 && r.right <= innerWidth && r.bottom <= innerHeight)"+
		"(document.querySelector("+jsString(selector)+").getBoundingClientRect())") == "true"
}

// devtoolsResult has the fields of every result that the tests read.
type devtoolsResult struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
}

func (b *browser) call(method, params string) devtoolsResult {
	b.t.Helper()
	b.lastID++
	session := ""
	if b.session != "" {
		session = `, "sessionId": ` + jsString(b.session)
	}
	_, err := fmt.Fprintf(b.commands, "{\"id\": %d, \"method\": %q, \"params\": %s%s}\x00", b.lastID, method, params, session)
	must(b.t, err)
	must(b.t, b.replies.SetReadDeadline(time.Now().Add(patience)))
	for {
		raw, err := b.reader.ReadString(0)
		must(b.t, err)
		var m struct {
			ID     int
			Method string
			Error  *struct{ Message string }
			Result devtoolsResult
			Params struct {
				Request struct{ URL string }
				Entry   struct{ Source string }
			}
		}
		must(b.t, json.Unmarshal([]byte(strings.TrimSuffix(raw, "\x00")), &m))
		switch {
		case m.Method == "Network.requestWillBeSent":
			b.requested = append(b.requested, m.Params.Request.URL)
		case m.Method == "Runtime.exceptionThrown" || m.Params.Entry.Source == "security":
			b.complaints = append(b.complaints, raw)
		case m.Error != nil && method != "Runtime.evaluate": // which fails while a page loads
			b.t.Fatalf("%s: %s", method, m.Error.Message)
		case m.ID == b.lastID:
			return m.Result
		}
	}
}

func jsString(s string) string {
	quoted, _ := json.Marshal(s) // a string cannot fail
	return string(quoted)
}

func (b *browser) open(url string) { b.call("Page.navigate", `{"url": `+jsString(url)+`}`) }

// eval returns a JavaScript expression's value as text, or "" if it throws.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", `{"expression": `+jsString("String("+expression+")")+`}`).Result.Value
}

// sees waits until the element is visible and has each of the words.
func (b *browser) sees(selector string, words ...string) {
	b.t.Helper()
	eventually(b.t, func() error {
		text := b.eval("(e => e.checkVisibility() ? e.innerText : '')(document.querySelector(" + jsString(selector) + "))")
		for _, word := range words {
			if !strings.Contains(text, word) {
				return fmt.Errorf("%s does not show %q, but %.1000q; the browser complains of %q", selector, word, text, b.complaints)
			}
		}
		return nil
	})
}

// enter types over what a field holds.
func (b *browser) enter(selector, text string) {
	b.t.Helper()
	b.eval("(e => { e.focus(); e.select() })(document.querySelector(" + jsString(selector) + "))")
	b.call("Input.insertText", `{"text": `+jsString(text)+`}`)
}

// screenshot saves the window into the directory in SEQWIRE_SCREENSHOTS, if any.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("SEQWIRE_SCREENSHOTS"); dir != "" {
		must(b.t, os.WriteFile(dir+"/"+name+".png", b.call("Page.captureScreenshot", "{}").Data, 0o644))
	}
}
