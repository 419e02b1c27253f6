package e2e

import (
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// scrape returns each series, as it is written, with its value.
func (s site) scrape() map[string]float64 {
	s.t.Helper()
	samples := map[string]float64{}
	for line := range strings.Lines(s.get("/metrics", http.StatusOK)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		at := strings.LastIndexByte(line, ' ')
		v, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
		must(s.t, err)
		wantEqual(s.t, line+" is named seqwire_*", strings.HasPrefix(line, "seqwire_"), true)
		samples[line[:at]] = v
	}
	return samples
}

func wantSamples(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for series, v := range want {
		if have, ok := got[series]; !ok || have != v {
			t.Errorf("%s: got %v (present: %t), want %v", series, have, ok, v)
		}
	}
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	conn := connect(t, s.URL())
	mustExec(t, conn, "CREATE SEQUENCE s; CREATE SEQUENCE small MAXVALUE 101; CREATE SEQUENCE f USING snowflake; CREATE SEQUENCE \"a\"\"}\\\n\"")
	mustExec(t, conn, "SELECT nextval('s'), nextval('f'), snowflake_id() FROM generate_series(1, 30); SELECT setval('small', 96)")
	s.get("/api/segment/get/s?count=12", http.StatusOK)
	wantError(t, conn, "42P01", "SELECT nextval('missing')")
	s.get("/api/segment/get/missing", http.StatusNotFound)
	s.waitForStatus("/metrics", http.StatusOK, "seqwire_reservation_duration_seconds_count 1\n")
	wantSamples(t, s.scrape(), map[string]float64{
		`seqwire_ids_issued_total{kind="plain"}`:                                           42,
		`seqwire_ids_issued_total{kind="snowflake"}`:                                       60,
		`seqwire_store_waits_total{kind="plain"}`:                                          1,
		`seqwire_errors_total{sqlstate="42P01"}`:                                           2,
		`seqwire_sequence_issued_total{kind="plain",schema="public",sequence="s"}`:         42,
		`seqwire_sequence_issued_total{kind="plain",schema="public",sequence="a\"}\\\n"}`:  0,
		`seqwire_sequence_buffer_values{kind="plain",schema="public",sequence="s"}`:        958,
		`seqwire_sequence_used_ratio{kind="plain",schema="public",sequence="small"}`:       0.95,
		`seqwire_sequence_remaining_values{kind="plain",schema="public",sequence="small"}`: 5,
		"seqwire_sequences": 4, "seqwire_sequences_near_end": 1, "seqwire_connections": 1, "seqwire_ready": 1,
	})

	mustExec(t, conn, "DROP SEQUENCE s")
	wantSamples(t, s.scrape(), map[string]float64{`seqwire_ids_issued_total{kind="plain"}`: 42, `seqwire_store_waits_total{kind="plain"}`: 1})
}

func TestProxyMetrics(t *testing.T) {
	t.Parallel()
	s := startSite(t, "--manage", newOwnedDatabase(t, usersTable).url, "--upstream", "postgres://"+sharedPostgres(t).Addr)
	shard := shardBehind(t, s.node, "CREATE TABLE t (id bigserial, n int); CREATE TABLE two AS SELECT generate_series(1, 2) n")
	shard.run(t, "install").ok(t)
	shard.run(t, "adopt", "--all").ok(t)
	conn, before := connect(t, shard.proxied), s.scrape()
	mustExec(t, conn, "INSERT INTO t (n) VALUES (1), (2), (3)")
	mustExec(t, conn, "INSERT INTO t (n) SELECT n FROM two")
	after := s.scrape()
	for series, want := range map[string]float64{
		`seqwire_proxy_statements_total{path="fast"}`: 1, `seqwire_proxy_values_total{path="fast"}`: 3,
		`seqwire_proxy_statements_total{path="floor"}`: 1, `seqwire_ids_issued_total{kind="plain"}`: 6, // the callback fetches 1, then 2
	} {
		wantEqual(t, series, after[series]-before[series], want)
	}

	// This node has every metric there is, so the rules and the manual are held to it.
	s.waitForStatus("/metrics", http.StatusOK, "seqwire_range_max_value{")
	exposed := s.get("/metrics", http.StatusOK)
	for _, path := range []string{"../deploy/alerts.yml", "../docs/monitoring.md"} {
		text, err := os.ReadFile(path)
		must(t, err)
		names := regexp.MustCompile(`seqwire_[a-z_]*[a-z]\b(\{[a-z]+="\w+"\})?`).FindAllString(string(text), -1)
		wantEqual(t, path+" names metrics", len(names) > 0, true)
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + regexp.QuoteMeta(name) + `[ {]`).MatchString(exposed) {
				t.Errorf("%s names %s, which is not in /metrics", path, name)
			}
		}
		for _, m := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(exposed, -1) {
			if strings.HasSuffix(path, ".md") && !strings.HasPrefix(m[1], "seqwire_process_") && !strings.Contains(string(text), "`"+m[1]+"`") {
				t.Errorf("%s leaves out %s", path, m[1])
			}
		}
	}
}

func TestReadinessFailsWhileDrifted(t *testing.T) {
	t.Parallel()
	ntp := testenv.StartNTP(t, 2)
	ntp.SetOffset(-time.Minute)
	s := startSite(t, "--ntp-server", ntp.Addr)
	s.waitForStatus("/readyz", http.StatusServiceUnavailable, "drifted")
	s.get("/api/snowflake/get/k", http.StatusServiceUnavailable)
	samples := s.scrape()
	if drift := samples["seqwire_clock_drift_seconds"]; drift < 50 || drift > 70 || samples["seqwire_clock_drifted"] != 1 {
		t.Errorf("drift is %v s and drifted is %v, want about 60 and 1", drift, samples["seqwire_clock_drifted"])
	}

	ntp.SetOffset(0)
	s.waitForStatus("/readyz", http.StatusOK, "ok")
	s.get("/api/snowflake/get/k", http.StatusOK)
}

func TestScrambledVolumeIsForAdmins(t *testing.T) {
	t.Parallel()
	const key = "00112233445566778899aabbccddeeff"
	s := startSite(t, "--auth-file", writeFile(t, "users", "\"boss\" \"b\"\n\"app\" \"a\""), "--admin-users", "boss")
	boss, app := connect(t, s.urlAs("boss:b")), connect(t, s.urlAs("app:a"))
	mustExec(t, boss, "CREATE SEQUENCE a_plain; CREATE SEQUENCE secret USING scrambled WITH (key = '"+key+"')")
	mustExec(t, app, "SELECT nextval('secret') FROM generate_series(1, 54321)")

	for _, path := range []string{"/metrics", "/api/status"} {
		shown, hidden := s.as("boss:b").get(path, http.StatusOK), s.as("app:a").get(path, http.StatusOK)
		volume := regexp.MustCompile(`[ "]54321\b`)
		wantEqual(t, path+" tells an admin", volume.MatchString(shown), true)
		wantEqual(t, path+" tells another user", volume.MatchString(hidden), false)
		wantEqual(t, path+" has the key", strings.Contains(shown+hidden, key), false)
	}
	for series := range s.as("app:a").scrape() {
		wantEqual(t, series+" is about it", strings.Contains(series, "secret") || strings.Contains(series, "scrambled"), false)
	}
	// Neither its row nor its place in the order says that it was ever used.
	wantText(t, s.as("app:a").get("/api/status?sort=issued", http.StatusOK),
		`},{"schema":"public","name":"secret","kind":"scrambled","hidden":true,"issued":"0","used":0,"rate":0,"outlook":"unknown"}]`)

	wantError(t, app, "42501", "SELECT last_value FROM secret")
	wantError(t, app, "42501", "SELECT seqwire.unscramble('secret', 1)")
	wantError(t, app, "42501", "SELECT seqwire.key('secret')")
	for _, sql := range []string{
		"SELECT last_value FROM pg_sequences WHERE sequencename = 'secret'",
		"SELECT pg_sequence_last_value('secret')",
		`SELECT coalesce(last_value, high_water, step, held_first, held_last, held, standby_first, standby_last, standby, issued)
			FROM seqwire.segments WHERE name = 'secret'`,
	} {
		wantEqual(t, sql+" is NULL to another user", value[*int64](t, app, sql), nil)
		wantEqual(t, sql, value[int64](t, boss, sql), 54321)
	}
}
