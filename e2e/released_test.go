package e2e

import (
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// startReleased is startNode for the last release's binary.
func startReleased(t testing.TB, flags ...string) *node {
	t.Helper()
	s, err := testenv.StartSeqwire(testenv.Released(t), flags...)
	must(t, err)
	t.Cleanup(s.Close)
	return &node{s, t}
}

func TestReleasedFlagsAndVariablesRemain(t *testing.T) {
	t.Parallel()
	released := testenv.Released(t)
	commands := regexp.MustCompile(`(?m)^  ([a-z]+)\b`).FindAllStringSubmatch(runProgram(t, "", released, "--help").ok(t), -1)
	name := regexp.MustCompile(`(?m)^ +(?:-\w, )?--[\w\[\]-]+|\$SEQWIRE_\w+`)
	names := func(program, command string) map[string]bool {
		found := map[string]bool{}
		for _, text := range name.FindAllString(runProgram(t, "", program, command, "--help").ok(t), -1) {
			for field := range strings.FieldsSeq(text) {
				found[field] = true
			}
		}
		return found
	}
	all := map[string]bool{}
	for _, command := range commands {
		was, is := names(released, command[1]), names(binary(t), command[1])
		maps.Copy(all, was)
		for name := range was {
			if !is[name] {
				t.Errorf("seqwire %s has lost %s", command[1], name)
			}
		}
	}
	for _, name := range []string{"--store", "$SEQWIRE_STORE", "--lock-wait", "--gap"} {
		wantEqual(t, "the release's help was read, and has "+name, all[name], true)
	}
}

func TestReleasedRoutesAndMetricsRemain(t *testing.T) {
	t.Parallel()
	upstream := "postgres://" + sharedPostgres(t).Addr
	addr, release, err := testenv.ReservePort()
	must(t, err)
	defer release()
	now := startSite(t, "--upstream", upstream)
	then := site{startReleased(t, "--upstream", upstream, "--http", addr), addr, "http://" + addr, now.client}

	for _, s := range []site{then, now} {
		mustExec(t, connect(t, s.URL()), "CREATE SEQUENCE s")
		s.get("/api/segment/get/missing", http.StatusNotFound)
	}
	for _, route := range []string{
		"/", "/page.css", "/page.js", "/icon.svg", "/healthz", "/readyz", "/metrics", "/api/status",
		"/api/decode?id=1541815603606036480", "/api/segment/get/s", "/api/segment/get/public.s?count=2", "/api/snowflake/get/k",
	} {
		was, err := then.request(http.MethodGet, route, nil)
		must(t, err)
		is, err := now.request(http.MethodGet, route, nil)
		must(t, err)
		wantEqual(t, route+" in the release", was.status, http.StatusOK)
		wantEqual(t, route, is.status, was.status)
		wantEqual(t, "the type of "+route, is.header.Get("Content-Type"), was.header.Get("Content-Type"))
	}

	was, is := then.scrape(), now.scrape()
	wantEqual(t, "the release has metrics", len(was) > 40, true)
	for series := range was {
		if _, ok := is[series]; !ok {
			t.Errorf("%s is gone from /metrics", series)
		}
	}
	for _, declared := range regexp.MustCompile(`# TYPE .*\n`).FindAllString(then.get("/metrics", http.StatusOK), -1) {
		wantText(t, now.get("/metrics", http.StatusOK), declared)
	}
}

// A rolling upgrade has nodes of both releases on one store.
func TestReleasedNodesShareAStore(t *testing.T) {
	t.Parallel()
	store := sharedPostgres(t).NewDatabase(t)
	then, now := connect(t, startReleased(t, "--store", store).URL()), connect(t, startNode(t, "--store", store).URL())
	for _, using := range []string{"plain", "ordered", "snowflake", "daily", "scrambled"} {
		mustExec(t, then, "CREATE SEQUENCE old_"+using+" USING "+using)
		mustExec(t, now, "CREATE SEQUENCE new_"+using+" USING "+using)
		for _, name := range []string{"old_" + using, "new_" + using} {
			draw, seen := "SELECT nextval('"+name+"') FROM generate_series(1, 1500)", map[int64]bool{}
			for range 2 {
				for _, id := range append(column[int64](t, then, draw), column[int64](t, now, draw)...) {
					seen[id] = true
				}
			}
			wantEqual(t, "distinct values of "+name, len(seen), 6000)
		}
	}
}
