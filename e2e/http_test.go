package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// site is a node with --http.
type site struct {
	*node
	httpAddr string
	base     string // of every request
	client   *http.Client
}

func startSite(t testing.TB, flags ...string) site {
	t.Helper()
	addr, release, err := testenv.ReservePort()
	must(t, err)
	t.Cleanup(release)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	return site{startNode(t, append(flags, "--http", addr)...), addr, "http://" + addr, client}
}

// as returns the site as seen with a "user:password".
func (s site) as(login string) site {
	s.base = strings.Replace(s.base, "://", "://"+login+"@", 1)
	return s
}

type httpAnswer struct {
	status int
	header http.Header
	body   string
}

func (s site) request(method, path string, header http.Header) (httpAnswer, error) {
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.base+path, nil)
	must(s.t, err)
	if header != nil {
		req.Header = header
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return httpAnswer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return httpAnswer{resp.StatusCode, resp.Header, string(body)}, err
}

// get returns the body of an answer that must have the status. No answer may be
// cached, and a failure may not start like an ID.
func (s site) get(path string, status int) string {
	s.t.Helper()
	a, err := s.request(http.MethodGet, path, nil)
	must(s.t, err)
	if a.status != status || status != http.StatusOK && !strings.HasPrefix(a.body, "error: ") {
		s.t.Fatalf("GET %s: got %d %.300q, want status %d", path, a.status, a.body, status)
	}
	wantEqual(s.t, path+": Cache-Control", a.header.Get("Cache-Control"), "no-store")
	return a.body
}

func (s site) ids(path string) (ids []int64) {
	s.t.Helper()
	for line := range strings.SplitSeq(s.get(path, http.StatusOK), "\n") {
		id, err := strconv.ParseInt(line, 10, 64)
		must(s.t, err)
		ids = append(ids, id)
	}
	return ids
}

func (s site) waitForStatus(path string, status int, text string) {
	s.t.Helper()
	eventually(s.t, func() error {
		a, err := s.request(http.MethodGet, path, nil)
		if err == nil && (a.status != status || !strings.Contains(a.body, text)) {
			err = fmt.Errorf("GET %s: got %d %.300q, want %d and %q", path, a.status, a.body, status, text)
		}
		return err
	})
}

func TestLeafRoutes(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	conn := connect(t, s.URL())
	mustExec(t, conn, `CREATE SEQUENCE orders; CREATE SEQUENCE "Order-Tag" START 9007199254740993; CREATE SEQUENCE "a/b ü" START 7;
		CREATE SCHEMA billing; CREATE SEQUENCE billing.invoice START 500; CREATE SEQUENCE "com.shop" START 40; CREATE SEQUENCE tiny MAXVALUE 3;
		CREATE SEQUENCE tag START 60; CREATE SEQUENCE "tag/" START 70`)
	const segment = "/api/segment/get/"
	for name, want := range map[string]string{
		"orders": "1", "Order-Tag": "9007199254740993", "a%2Fb%20%C3%BC": "7", "billing.invoice": "500", "com.shop": "40",
		"tag/?count=2": "60\n61", "tag%2F": "70",
	} {
		wantEqual(t, name, s.get(segment+name, http.StatusOK), want)
	}
	wantEqual(t, "the wire's turn", value[int64](t, conn, "SELECT nextval('orders')"), 2)
	wantEqual(t, "three", s.get(segment+"public.orders?count=3", http.StatusOK), "3\n4\n5")
	wantAscending(t, "more than a range", s.ids(segment+"orders?count=10000"), 10000)

	flakes := slices.Concat(s.ids("/api/snowflake/get/any"), s.ids("/api/snowflake/get/other/?count=10000"), column[int64](t, conn, "SELECT snowflake_id()"))
	wantAscending(t, "snowflakes", flakes, 10002)

	for _, name := range []string{"missing", "ORDERS", "", "12345", "%00%FF", strings.Repeat("x", 5000)} {
		wantText(t, s.get(segment+name, http.StatusNotFound), "does not exist")
	}
	s.get("/api/segment/orders", http.StatusNotFound)
	for _, count := range []string{"0", "-1", "10001", "", "ten", "1.5", "99999999999999999999", "1&count=2", "%zz"} {
		wantText(t, s.get(segment+"orders?count="+count, http.StatusBadRequest), "from 1 to 10000")
	}
	wantText(t, s.get(segment+"tiny?count=4", http.StatusConflict), "reached maximum value")

	for _, c := range []struct {
		method, from string
		status       int
	}{
		{http.MethodHead, "", http.StatusMethodNotAllowed},
		{http.MethodGet, "cross-site", http.StatusForbidden},
		{http.MethodPost, "", http.StatusOK},
	} {
		a, err := s.request(c.method, segment+"orders", http.Header{"Sec-Fetch-Site": {c.from}})
		must(t, err)
		wantEqual(t, c.method+" "+c.from, a.status, c.status)
	}
	wantEqual(t, "refusals drew nothing", s.get(segment+"orders", http.StatusOK), "10007")

	s.restart()
	if id := s.ids(segment + "orders")[0]; id <= 10007 {
		t.Errorf("after a crash: got %d again", id)
	}
}

var guardedRoutes = []string{"/", "/page.js", "/metrics", "/api/status", "/api/decode?id=1", "/api/segment/get/s", "/api/snowflake/get/k"}

func TestHTTPPasswords(t *testing.T) {
	t.Parallel()
	users := writeFile(t, "users", `"app" "first-secret"`)
	s := startSite(t, "--auth-file", users)
	mustExec(t, connect(t, s.urlAs("app:first-secret")), "CREATE SEQUENCE s")
	s.get("/healthz", http.StatusOK)
	s.get("/readyz", http.StatusOK)
	for _, path := range guardedRoutes {
		s.as("app:first-secret").get(path, http.StatusOK)
		s.get(path, http.StatusUnauthorized)
	}
	for _, login := range []string{"app:wrong-secret", "app:", "ghost:first-secret", ":"} {
		s.as(login).get("/api/segment/get/s", http.StatusUnauthorized)
	}

	must(t, os.WriteFile(users, []byte(`"app" "second-secret"`), 0o600))
	s.signal(syscall.SIGHUP)
	s.waitForLog("reloaded")
	s.as("app:first-secret").get("/api/segment/get/s", http.StatusUnauthorized)
	wantEqual(t, "the new password", s.as("app:second-secret").get("/api/segment/get/s", http.StatusOK), "2")
	if strings.Contains(s.Log(), "-secret") {
		t.Error("a password is in the log")
	}
}

func TestHTTPS(t *testing.T) {
	t.Parallel()
	cert := testenv.NewCert(t)
	flags := []string{"--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile}
	trusting := func(s site, cert *testenv.Cert) site {
		s.base = "https://" + s.httpAddr
		s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: cert.Config(), ForceAttemptHTTP2: true}, Timeout: patience}
		return s
	}
	plain := startSite(t, flags...)
	secure := trusting(plain, cert)
	mustExec(t, connect(t, plain.URL()+"?sslmode=require"), "CREATE SEQUENCE s")
	for _, path := range guardedRoutes {
		secure.get(path, http.StatusOK)
		wantText(t, plain.get(path, http.StatusForbidden), "requires TLS")
	}
	wantAscending(t, "a long answer", secure.ids("/api/segment/get/s?count=10000"), 10000)
	plain.get("/readyz", http.StatusOK)
	secure.get("/readyz", http.StatusOK)

	renewed := testenv.NewCert(t)
	must(t, errors.Join(os.Rename(renewed.CertFile, cert.CertFile), os.Rename(renewed.KeyFile, cert.KeyFile)))
	if _, err := trusting(plain, renewed).request(http.MethodGet, "/", nil); err == nil {
		t.Fatal("the old certificate passed for the new one")
	}
	plain.signal(syscall.SIGHUP)
	trusting(plain, renewed).waitForStatus("/", http.StatusOK, "seqwire")

	either := startSite(t, append(flags, "--allow-plaintext")...)
	either.get("/metrics", http.StatusOK)
	trusting(either, renewed).get("/metrics", http.StatusOK)
}

func TestHTTPAddressMistakes(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	for addr, words := range map[string]string{":0": "--auth-file", "7480": "host:port", taken.Addr().String(): "already in use"} {
		seqwire(t, "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--http", addr).fails(t, "--http "+addr, words)
	}
}

func TestOversizedHTTPRequest(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	a, err := s.request(http.MethodGet, "/healthz", http.Header{"Cookie": {strings.Repeat("x", 64<<10)}})
	must(t, err)
	wantEqual(t, "status", a.status, http.StatusRequestHeaderFieldsTooLarge)
	s.get("/healthz", http.StatusOK)
}

func TestReadinessFailsWhileDraining(t *testing.T) {
	t.Parallel()
	s := startSite(t, "--drain-timeout", "10m")
	silent, err := net.Dial("tcp", s.httpAddr)
	must(t, err)
	defer silent.Close()
	conn := connect(t, s.URL())
	mustExec(t, conn, "BEGIN")
	s.get("/readyz", http.StatusOK)

	s.signal(syscall.SIGTERM)
	s.waitForStatus("/readyz", http.StatusServiceUnavailable, "draining")
	s.get("/healthz", http.StatusOK)
	wantEqual(t, "seqwire_ready", s.scrape()["seqwire_ready"], 0)
	mustExec(t, conn, "COMMIT")
	s.waitForLog("stopped")
}

func TestReadinessInAStoreOutage(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	link := testenv.NewLink(t, pg.Addr)
	s := startSite(t, "--store", link.Via(pg.NewDatabase(t)), "--max-step", "100")
	mustExec(t, connect(t, s.URL()), "CREATE SEQUENCE s")
	s.get("/api/segment/get/s", http.StatusOK)

	wantEqual(t, "time is reserved ahead", s.scrape()["seqwire_snowflake_ceiling_lead_seconds"] > 0, true)

	link.Cut()
	s.get("/api/segment/get/s?count=50", http.StatusOK)
	s.get("/readyz", http.StatusOK)
	wantText(t, s.get("/api/segment/get/s?count=1000", http.StatusServiceUnavailable), "store is unavailable")
	s.waitForStatus("/readyz", http.StatusServiceUnavailable, "run out")
	s.waitForStatus("/api/status", http.StatusOK, `"nodesError"`)
	samples := s.scrape()
	wantEqual(t, "failing sequences", samples["seqwire_sequences_failing"], 1)
	wantEqual(t, "errors", samples[`seqwire_errors_total{sqlstate="57P03"}`], 1)
	wantEqual(t, "failed reservations", samples["seqwire_reservation_failures_total"] > 0, true)

	link.Heal()
	s.waitForStatus("/readyz", http.StatusOK, "ok")
	s.get("/api/segment/get/s", http.StatusOK)
}
