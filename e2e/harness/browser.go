package harness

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

// Browser is one tab of headless Chromium, driven by the DevTools protocol over
// a pipe. Chromium ends when the pipe closes.
type Browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string

	Requested  []string // every URL that the page asked for
	Complaints []string // uncaught exceptions, and breaches of the security policy
}

func StartBrowser(t *testing.T) *Browser {
	t.Helper()
	program := testenv.Need(t, cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	profile, err := os.MkdirTemp("", "seqwire-chromium")
	Must(t, err)
	cmd := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server", "--hide-scrollbars",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it will not start as root otherwise
	}
	b := &Browser{t: t}
	in, commands, err := os.Pipe()
	Must(t, err)
	replies, out, err := os.Pipe()
	Must(t, err)
	b.commands, b.replies, b.reader = commands, replies, bufio.NewReader(replies)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{in, out}, &syscall.SysProcAttr{Setpgid: true}
	Must(t, cmd.Start())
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
	b.Resize(1280)
	return b
}

func (b *Browser) Resize(width int) {
	b.call("Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width": %d, "height": 900, "deviceScaleFactor": 1, "mobile": false}`, width))
}

// InView reports whether all of an element is inside the window.
func (b *Browser) InView(selector string) bool {
	return b.Eval("(r => r.width > 0 && r.left >= 0 && r.top >= 0 && r.right <= innerWidth && r.bottom <= innerHeight)"+
		"(document.querySelector("+jsString(selector)+").getBoundingClientRect())") == "true"
}

// DevtoolsResult has the fields of every result that the tests read.
type DevtoolsResult struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
}

func (b *Browser) call(method, params string) DevtoolsResult {
	b.t.Helper()
	b.lastID++
	session := ""
	if b.session != "" {
		session = `, "sessionId": ` + jsString(b.session)
	}
	_, err := fmt.Fprintf(b.commands, "{\"id\": %d, \"method\": %q, \"params\": %s%s}\x00", b.lastID, method, params, session)
	Must(b.t, err)
	Must(b.t, b.replies.SetReadDeadline(time.Now().Add(Patience)))
	for {
		raw, err := b.reader.ReadString(0)
		Must(b.t, err)
		var m struct {
			ID     int
			Method string
			Error  *struct{ Message string }
			Result DevtoolsResult
			Params struct {
				Request struct{ URL string }
				Entry   struct{ Source string }
			}
		}
		Must(b.t, json.Unmarshal([]byte(strings.TrimSuffix(raw, "\x00")), &m))
		switch {
		case m.Method == "Network.requestWillBeSent":
			b.Requested = append(b.Requested, m.Params.Request.URL)
		case m.Method == "Runtime.exceptionThrown" || m.Params.Entry.Source == "security":
			b.Complaints = append(b.Complaints, raw)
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

func (b *Browser) Open(url string) { b.call("Page.navigate", `{"url": `+jsString(url)+`}`) }

// Eval returns a JavaScript expression's value as text, or "" if it throws.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", `{"expression": `+jsString("String("+expression+")")+`}`).Result.Value
}

// Sees waits until the element is visible and has each of the words.
func (b *Browser) Sees(selector string, words ...string) {
	b.t.Helper()
	Eventually(b.t, func() error {
		text := b.Eval("(e => e.checkVisibility() ? e.innerText : '')(document.querySelector(" + jsString(selector) + "))")
		for _, word := range words {
			if !strings.Contains(text, word) {
				return fmt.Errorf("%s does not show %q, but %.1000q; the browser complains of %q", selector, word, text, b.Complaints)
			}
		}
		return nil
	})
}

// Enter types over what a field holds.
func (b *Browser) Enter(selector, text string) {
	b.t.Helper()
	b.Eval("(e => { e.focus(); e.select() })(document.querySelector(" + jsString(selector) + "))")
	b.call("Input.insertText", `{"text": `+jsString(text)+`}`)
}

// Screenshot saves the whole page into the directory in SEQWIRE_SCREENSHOTS, if any.
func (b *Browser) Screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("SEQWIRE_SCREENSHOTS"); dir != "" {
		Must(b.t, os.WriteFile(dir+"/"+name+".png", b.call("Page.captureScreenshot", `{"captureBeyondViewport": true}`).Data, 0o644))
	}
}
