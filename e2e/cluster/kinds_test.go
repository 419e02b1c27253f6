package cluster

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// kindCases say what must hold of each kind's IDs, given in the order of drawing
// by one node or, if shared, by two in turn.
var kindCases = []struct {
	name, using string
	check       func(t *testing.T, conn *pgx.Conn, ids []int64, shared bool)
}{
	{"flake", "snowflake", func(t *testing.T, conn *pgx.Conn, ids []int64, shared bool) {
		WantEqual(t, "rising", shared || slices.IsSorted(ids), true)
		made := Value[time.Time](t, conn, "SELECT snowflake_time($1)", ids[0])
		WantEqual(t, "made about now", time.Since(made).Abs() < time.Hour, true)
		worker := func(id int64) int32 { return Value[int32](t, conn, "SELECT snowflake_worker($1)", id) }
		WantEqual(t, "made by two workers", worker(ids[0]) != worker(ids[1]), shared)
	}},
	{"secret", "scrambled WITH (bits = 53)", func(t *testing.T, conn *pgx.Conn, ids []int64, shared bool) {
		WantEqual(t, "within 53 bits", slices.Min(ids) > 0 && slices.Max(ids) < 1<<53, true)
		WantEqual(t, "spread out and in no order", slices.Max(ids) > 1<<52 && !slices.IsSorted(ids), true)
		counts := Column[int64](t, conn, "SELECT seqwire.unscramble('secret', id) FROM unnest($1::bigint[]) AS id", ids)
		WantEqual(t, "the first count", counts[0], 1)
		WantEqual(t, "counts rise on a node", shared || slices.IsSorted(counts), true)
		WantEqual(t, "counts are within what is reserved", slices.Max(counts) <= Value[int64](t, conn, "SELECT last_value FROM secret"), true)
	}},
	{"ticket", "daily WITH (digits = 7, timezone = '" + noonZone() + "')", func(t *testing.T, _ *pgx.Conn, ids []int64, shared bool) {
		WantEqual(t, "rising", shared || slices.IsSorted(ids), true)
		WantEqual(t, "the first", fmt.Sprint(ids[0]), noonDate()+"0000001")
		WantEqual(t, "the last one's date", fmt.Sprint(slices.Max(ids)/1e7), noonDate())
	}},
	{"turn", "ordered", func(t *testing.T, _ *pgx.Conn, ids []int64, _ bool) {
		WantEqual(t, "rising across nodes, with no gap", slices.IsSorted(ids) && ids[0] == 1 && ids[len(ids)-1] == int64(len(ids)), true)
	}},
}

var kindsBegan = time.Now()

// noonZone is a zone whose midnight is far from the tests.
func noonZone() string { return fmt.Sprintf("Etc/GMT%+d", kindsBegan.UTC().Hour()-12) }

func noonDate() string {
	return kindsBegan.UTC().Add(time.Duration(12-kindsBegan.UTC().Hour()) * time.Hour).Format("20060102")
}

func TestKindsOnOneNode(t *testing.T) {
	t.Parallel()
	testKinds(t, StartNode(t))
}

func TestKindsInACluster(t *testing.T) {
	t.Parallel()
	store := SharedPostgres(t).NewDatabase(t)
	testKinds(t, StartNode(t, "--store", store), StartNode(t, "--store", store))
}

// testKinds draws each kind singly and in batches, across a crash and a clean stop.
func testKinds(t *testing.T, nodes ...*Node) {
	drawn := map[string][]int64{}
	round := func() {
		var conns []*pgx.Conn
		for _, n := range nodes {
			conns = append(conns, Connect(t, n.URL()))
		}
		for _, k := range kindCases {
			for range 3 {
				for _, conn := range conns {
					id := Value[int64](t, conn, "SELECT nextval($1)", k.name)
					WantEqual(t, k.name+": currval", Value[int64](t, conn, "SELECT currval($1)", k.name), id)
					drawn[k.name] = append(drawn[k.name], id)
				}
			}
			for _, conn := range conns {
				batch := Column[int64](t, conn, "SELECT nextval('"+k.name+"') FROM generate_series(1, 5000)")
				WantEqual(t, k.name+": rows", len(batch), 5000)
				drawn[k.name] = append(drawn[k.name], batch...)
			}
		}
	}
	for _, k := range kindCases {
		MustExec(t, Connect(t, nodes[0].URL()), "CREATE SEQUENCE "+k.name+" USING "+k.using)
	}
	round()
	nodes[0].Restart()
	round()
	last := nodes[len(nodes)-1]
	last.Stop()
	last.Restart()
	round()

	for _, k := range kindCases {
		t.Run(k.name, func(t *testing.T) {
			ids := drawn[k.name]
			WantEqual(t, "distinct IDs", len(slices.Compact(slices.Sorted(slices.Values(ids)))), len(ids))
			k.check(t, Connect(t, last.URL()), ids, len(nodes) > 1)
		})
	}
}

func TestKindsRefuseWhatMakesNoSense(t *testing.T) {
	t.Parallel()
	conn := Connect(t, StartNode(t).URL())
	for rest, word := range map[string]string{
		"START 5 USING snowflake":                      "START",
		"AS integer USING snowflake":                   "AS",
		"USING snowflake WITH (bits = 53)":             "bits",
		"INCREMENT 50 USING scrambled":                 "INCREMENT",
		"MAXVALUE 100 USING scrambled":                 "MAXVALUE",
		"CYCLE USING scrambled":                        "CYCLE",
		"USING scrambled WITH (bits = 64)":             "bits",
		"USING scrambled WITH (bits = -1)":             "bits",
		"USING scrambled WITH (bits = 8, bits = 9)":    "more than once",
		"USING scrambled WITH (key = 'short')":         "key",
		"USING scrambled WITH (digits = 5)":            "digits",
		"START 5 USING daily":                          "START",
		"USING daily WITH (digits = 11)":               "digits",
		"USING daily WITH (timezone = 'Mars/Olympus')": "Mars/Olympus",
		"CACHE 100 USING ordered":                      "CACHE",
		"CYCLE USING ordered":                          "CYCLE",
	} {
		WantText(t, WantError(t, conn, "22023", "CREATE SEQUENCE bad "+rest).Message, word)
	}
	WantText(t, WantError(t, conn, "42704", "CREATE SEQUENCE bad USING shuffled").Hint, "scrambled")
	WantEqual(t, "sequences made", Value[int64](t, conn, "SELECT count(*) FROM pg_sequences"), 0)

	for _, k := range kindCases {
		MustExec(t, conn, "CREATE SEQUENCE "+k.name+" USING "+k.using)
		WantError(t, conn, "22023", "ALTER SEQUENCE "+k.name+" CYCLE")
	}
	WantError(t, conn, "0A000", "SELECT setval('flake', 1)")
	WantError(t, conn, "22003", "SELECT setval('ticket', 1)")
	WantError(t, conn, "42809", "SELECT seqwire.unscramble('turn', 1)")
	WantError(t, conn, "22003", "SELECT seqwire.unscramble('secret', 9007199254740992)")
}

func TestKindsRunOut(t *testing.T) {
	t.Parallel()
	conn := Connect(t, StartNode(t).URL())
	MustExec(t, conn, "CREATE SEQUENCE byte USING scrambled WITH (bits = 8); CREATE SEQUENCE nine USING daily WITH (digits = 1, timezone = '"+noonZone()+"')")
	all := slices.Sorted(slices.Values(Column[int64](t, conn, "SELECT nextval('byte') FROM generate_series(1, 255)")))
	WantAscending(t, "every value once", all, 255)
	WantEqual(t, "the ends", [2]int64{all[0], all[254]}, [2]int64{1, 255})
	WantError(t, conn, "2200H", "SELECT nextval('byte')")

	WantEqual(t, "the day's last", fmt.Sprint(Column[int64](t, conn, "SELECT nextval('nine') FROM generate_series(1, 9)")[8]), noonDate()+"9")
	WantError(t, conn, "2200H", "SELECT nextval('nine')")
}

func TestUUIDFunctions(t *testing.T) {
	t.Parallel()
	n := StartNode(t)
	conns := []*pgx.Conn{Connect(t, n.URL()), Connect(t, n.URL())}
	for function, version := range map[string]string{"gen_random_uuid": "4", "uuidv4": "4", "uuidv7": "7"} {
		var all []string
		for i := range 6 {
			all = append(all, Column[string](t, conns[i%2], "SELECT "+function+"() FROM generate_series(1, 1000)")...)
		}
		form := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-` + version + `[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
		if i := slices.IndexFunc(all, func(u string) bool { return !form.MatchString(u) }); i >= 0 {
			t.Fatalf("%s gave %s", function, all[i])
		}
		WantEqual(t, function+" rises", slices.IsSorted(all), version == "7")
		WantEqual(t, function+": distinct values", len(slices.Compact(slices.Sorted(slices.Values(all)))), 6000)
	}
	millis, err := strconv.ParseInt(strings.ReplaceAll(Value[string](t, conns[0], "SELECT uuidv7()")[:13], "-", ""), 16, 64)
	Must(t, err)
	WantEqual(t, "uuidv7 starts with the time", time.Since(time.UnixMilli(millis)).Abs() < time.Hour, true)
}

func TestKnownSnowflakes(t *testing.T) {
	t.Parallel()
	for _, known := range []struct {
		epoch, id, at                string
		worker, datacenter, sequence int
		floor                        int64
	}{
		{"1288834974657", "1541815603606036480", "2022-06-28 16:07:40.105", 378, 11, 0, 1541815603606036480 - 378<<12},
		{"1420070400000", "175928847299117063", "2016-04-30 11:18:25.796", 32, 1, 7, 175928847299117063 - 32<<12 - 7},
	} {
		conn := Connect(t, StartNode(t, "--epoch", known.epoch).URL())
		made := Value[time.Time](t, conn, "SELECT snowflake_time("+known.id+")")
		WantEqual(t, "time", made.UTC().Format("2006-01-02 15:04:05.000"), known.at)
		for field, want := range map[string]int{"worker": known.worker, "datacenter": known.datacenter, "sequence": known.sequence} {
			WantEqual(t, field, Value[int](t, conn, "SELECT snowflake_"+field+"("+known.id+")"), want)
		}
		WantEqual(t, "floor", Value[int64](t, conn, "SELECT snowflake_floor('"+known.at+"+00')"), known.floor)
		WantEqual(t, "floor of a parameter", Value[int64](t, conn, "SELECT snowflake_floor($1)", made), known.floor)
		WantError(t, conn, "22003", "SELECT snowflake_time(-1)")

		line := fmt.Sprintf("%s  %s UTC  worker %d (datacenter %d, machine %d)  sequence %d\n",
			known.id, known.at, known.worker, known.datacenter, known.worker%32, known.sequence)
		WantEqual(t, "decode", Seqwire(t, "decode", "--epoch", known.epoch, known.id).OK(t), line)
		pasted := "         id\r\n--------------------\r\n " + known.id + "\r\n(1 row)\r\n"
		WantEqual(t, "decode of psql's output", RunProgram(t, pasted, Binary(t), "decode", "--epoch", known.epoch).OK(t), line)
		WantText(t, Seqwire(t, "decode", "--json", "--epoch", known.epoch, known.id).OK(t),
			`"id":"`+known.id+`"`, `"time":"`+strings.Replace(known.at, " ", "T", 1)+`Z"`, fmt.Sprintf(`"worker":%d,`, known.worker))
	}
	Seqwire(t, "decode", "1.5418156036E+18").Fails(t, "rounded")
	Seqwire(t, "decode", "--layout", "41,5,5,13", "1").Fails(t, "--layout")
}

func TestJSONLogsWarnOfASequenceNearItsEnd(t *testing.T) {
	t.Parallel()
	n := StartNode(t, "--log-format", "json")
	conn := Connect(t, n.URL())
	const name = "\"a\"\"\nb\""
	MustExec(t, conn, "CREATE SEQUENCE "+name+" AS smallint START 29000; CREATE SEQUENCE wheel AS smallint START 32000 CYCLE")
	MustExec(t, conn, "SELECT nextval('"+name+"'), nextval('wheel') FROM generate_series(1, 300)")
	WantEqual(t, "a warning below 90%", strings.Contains(n.Log(), "nearing"), false)
	MustExec(t, conn, "SELECT nextval('"+name+"') FROM generate_series(1, 100); SELECT nextval('"+name+"') FROM generate_series(1, 150)")
	n.WaitForLog("nearing its end")
	MustExec(t, conn, "SELECT nextval('"+name+"') FROM generate_series(1, 1000)")
	n.Stop()

	var warnings []string
	for line := range strings.Lines(n.Log()) {
		var entry struct {
			Time                 time.Time
			Level, Msg, Sequence string
			Percent              int `json:"percent_used"`
		}
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time.IsZero() || entry.Msg == "" {
			t.Fatalf("%q is no log entry: %v", line, err)
		}
		if entry.Level == "WARN" {
			warnings = append(warnings, fmt.Sprint(entry.Sequence, " ", entry.Percent))
		}
	}
	WantEqual(t, "warnings", strings.Join(warnings, ", "), "public.a\"\nb 90")
}

func TestMistypedFlags(t *testing.T) {
	t.Parallel()
	for flag, words := range map[string][]string{
		"--htp=127.0.0.1:0":                {"--htp", "--http"},
		"--drain-timeout=10":               {"--drain-timeout", `"10"`},
		"--log-format=jsno":                {"--log-format", "jsno"},
		"--store=postgress://127.0.0.1/db": {"postgress"},
	} {
		Seqwire(t, "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", flag).Fails(t, words...)
	}
	WantText(t, Seqwire(t, "serve", "--help").OK(t), "Examples:", "seqwire serve --http")
}
