package snowflake

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestKnownIDs(t *testing.T) {
	for _, c := range []struct {
		epoch, id int64
		want      Parts
	}{
		{twitterEpochMillis, 1541815603606036480, Parts{time.Date(2022, 6, 28, 16, 7, 40, 105e6, time.UTC), 378, 11, 26, 0}},
		{1420070400000, 175928847299117063, Parts{time.Date(2016, 4, 30, 11, 18, 25, 796e6, time.UTC), 32, 1, 0, 7}},
	} {
		l := DefaultLayout()
		l.EpochMillis = c.epoch
		if got, err := l.Decompose(c.id); err != nil || got != c.want {
			t.Errorf("Decompose(%d) = %+v, %v; want %+v", c.id, got, err, c.want)
		}
	}
}

func TestComposeInvertsDecompose(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := Layout{
			TimeBits:       rapid.IntRange(1, 40).Draw(t, "time"),
			DatacenterBits: rapid.IntRange(0, 5).Draw(t, "datacenter"),
			MachineBits:    rapid.IntRange(0, 6).Draw(t, "machine"),
			SequenceBits:   rapid.IntRange(1, 12).Draw(t, "sequence"),
			Unit:           time.Duration(rapid.IntRange(1, 1000).Draw(t, "unit")) * time.Millisecond,
			EpochMillis:    twitterEpochMillis,
		}
		if parsed, err := ParseLayout(l.String()); err != nil || parsed != l {
			t.Fatalf("%s parses as %s, %v", l, parsed, err)
		}
		id := rapid.Int64Range(0, l.maxID()).Draw(t, "id")
		p, err := l.Decompose(id)
		if err != nil {
			t.Fatal(err)
		}
		if back, err := l.Compose(p); err != nil || back != id {
			t.Fatalf("Compose(%+v) = %d, %v; want %d", p, back, err, id)
		}
		if floor := l.Floor(p.Time.Add(l.Unit - 1)); floor != id>>l.timeShift()<<l.timeShift() {
			t.Fatalf("the floor of %d's tick is %d", id, floor)
		}
	})
}

func TestOutsideTheLayout(t *testing.T) {
	l := DefaultLayout()
	for _, p := range []Parts{
		{Time: l.epoch().Add(-1)}, {Time: l.End()}, {Time: today, Worker: 1024}, {Time: today, Worker: -1}, {Time: today, Sequence: 4096},
	} {
		_, err := l.Compose(p)
		wantError(t, err, ErrInvalidID)
	}
	_, err := l.Decompose(-1)
	wantError(t, err, ErrInvalidID, "negative")
	_, err = presets["js53"].Decompose(1 << 53)
	wantError(t, err, ErrInvalidID, "53 bits")
	if before, after := l.Floor(time.Time{}), l.Floor(l.End()); before != 0 || after != math.MaxInt64 {
		t.Errorf("Floor clamps to %d and %d", before, after)
	}
}

func TestParseLayout(t *testing.T) {
	coarse := Layout{39, 0, 10, 14, 10 * time.Millisecond, twitterEpochMillis}
	for text, want := range map[string]Layout{
		" Twitter ":         DefaultLayout(),
		"41,5,5,12":         DefaultLayout(),
		"41/5/5/12/1ms":     DefaultLayout(),
		"39, 10, 14, 10ms ": coarse,
		"unit=10ms, time=39, worker=10, sequence = 14": coarse,
	} {
		if got, err := ParseLayout(text); err != nil || got != want {
			t.Errorf("ParseLayout(%q) = %s, %v; want %s", text, got, err, want)
		}
	}
	for name, l := range presets {
		if err := l.Validate(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	for text, words := range map[string]string{
		"":             "time is missing",
		"js":           "js53",
		"41,5,5,5,7":   "three or four widths",
		"42,5,5,12":    "64 bits",
		"41,5,5,0":     "at least 1 bit",
		"41,-1,5,12":   "0 to 63",
		"41,17,5":      "limit is 16",
		"41,x,12":      `machine cannot be "x"`,
		"41,10,12,1us": "whole milliseconds",
		"31,10,12,2s":  "whole milliseconds",
		"61,1,1":       "35,000 years",
		"time=39,sequence=8,machine=16,unit=10ms": "machine cannot follow sequence",
		"time=41,time=40":                         "twice",
		"time=41,node=10":                         `no field "node"`,
		"time=41,sequence=12,":                    "machine is missing",
	} {
		_, err := ParseLayout(text)
		wantError(t, err, nil, words)
	}
}

func TestParseEpoch(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, " 1420070400000\n": 1420070400000, "2015-01-01": 1420070400000,
		"2015-01-01T01:00:00+01:00": 1420070400000, "2010-11-04 01:42:54.657": twitterEpochMillis,
	} {
		if got, err := ParseEpoch(text); err != nil || got != want {
			t.Errorf("ParseEpoch(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for text, words := range map[string]string{
		"1420070400": "multiply seconds", "20150101": "write a date", "01/02/2015": "2020-01-01",
		"-5": "1970", "1969-12-31": "1970", "1420070400000000": "9999",
	} {
		_, err := ParseEpoch(text)
		wantError(t, err, nil, words)
	}
}

func TestParseClockPolicy(t *testing.T) {
	if p, err := ParseClockPolicy("Wait"); err != nil || p != Wait {
		t.Errorf("got %v, %v", p, err)
	}
	_, err := ParseClockPolicy("retry")
	wantError(t, err, nil, "continue, wait or refuse")
}

func FuzzParse(f *testing.F) {
	for _, s := range []string{"js53", "41,5,5,12", "39/10/14@10ms", DefaultLayout().String(), "2020-01-01"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if l, err := ParseLayout(s); err == nil {
			p, err := l.Decompose(l.maxID())
			if id, _ := l.Compose(p); err != nil || id != l.maxID() {
				t.Errorf("%s: the largest ID comes back as %d, %v", l, id, err)
			}
		}
		if millis, err := ParseEpoch(s); err == nil && (millis < 0 || millis >= maxEpochMillis) {
			t.Errorf("epoch %d", millis)
		}
	})
}
