package segment_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/segment"
	"github.com/seqwire/seqwire/store"
)

// rewound returns a node that reserved up to 2,000 and issued up to 1,050, on a
// store that was then put back to 1,000, and an idle peer that saw 2,000 too.
func rewound(t *testing.T) (a, b *node) {
	a = create(t, step(1000), bigint)
	a.expect(1)
	backup := a.store.Snapshot()
	a.batch(1049)
	b = a.peer()
	a.store.Restore(backup)
	return a, b
}

func TestRewind(t *testing.T) {
	bubble(t, "a node that saw more stops", func(t *testing.T) {
		a, b := rewound(t)
		values, err := a.drain()
		wantRun(t, values, 1051)
		equal(t, "the error", *wantErrorAs[*segment.RewoundError](t, err), segment.RewoundError{Key: key, Seen: 2000, Found: 1000})
		_, err = b.Next(ctx)
		equal(t, "the mark seen", wantErrorAs[*segment.RewoundError](t, err).Seen, 2000)
		equal(t, "the mark in Stats", wantErrorAs[*segment.RewoundError](t, b.Stats().Err).Found, 1000)
	})
	bubble(t, "it drops ranges that others may now be given", func(t *testing.T) {
		a, _ := rewound(t)
		equal(t, "the mark found", wantErrorAs[*segment.RewoundError](t, a.Refresh(ctx)).Found, 1000)
		equal(t, "values", a.TryFill(make([]int64, 1)), 0)
	})
	bubble(t, "later writes by a new node do not hide it", func(t *testing.T) {
		a, b := rewound(t)
		a.cfg = step(10)
		c := a.peer()
		c.draw(100)
		equal(t, "the mark seen", wantErrorAs[*segment.RewoundError](t, b.Refresh(ctx)).Seen, 2000)
		must(t, c.Close(ctx)) // a give-back, which may lower a mark, but not into ours
		equal(t, "the mark found", wantErrorAs[*segment.RewoundError](t, a.Refresh(ctx)).Found, 1100)
		equal(t, "the mark found", wantErrorAs[*segment.RewoundError](t, b.Refresh(ctx)).Found, 1100)
	})
	bubble(t, "a mark lowered by hand is one too", func(t *testing.T) {
		a := create(t, step(1000), bigint)
		a.batch(1050)
		a.overwrite(strings.NewReplacer(`"high_water":2000`, `"high_water":1000`).Replace)
		equal(t, "the mark found", wantErrorAs[*segment.RewoundError](t, a.Refresh(ctx)).Found, 1000)
	})
	bubble(t, "Advance repairs it, only from what was seen on", func(t *testing.T) {
		a, b := rewound(t)
		_, err := a.Advance(ctx, 1999)
		equal(t, "the mark seen", wantErrorAs[*segment.RewoundError](t, err).Seen, 2000)
		equal(t, "the mark seen", wantErrorAs[*segment.RewoundError](t, a.Alter(ctx, unchanged)).Seen, 2000)
		equal(t, "the mark seen", wantErrorAs[*segment.RewoundError](t, b.Refresh(ctx)).Seen, 2000)
		_, err = a.Advance(ctx, 2000)
		must(t, err)
		a.expect(2001)
		b.expect(3001)
	})
	bubble(t, "Set repairs it on every node, whatever the value", func(t *testing.T) {
		a, b := rewound(t)
		equal(t, "the mark seen", wantErrorAs[*segment.RewoundError](t, b.Refresh(ctx)).Seen, 2000)
		must(t, a.Set(ctx, called(1050)))
		b.expect(1051)
	})
	bubble(t, "a repair outranks the generations written since", func(t *testing.T) {
		a, _ := rewound(t)
		c := a.peer()
		must(t, c.Alter(ctx, unchanged))
		equal(t, "the mark seen", wantErrorAs[*segment.RewoundError](t, a.Refresh(ctx)).Seen, 2000)
		c.expect(1001)
		a.overwrite(strings.NewReplacer(`"high_water":2000`, `"high_water":1500`).Replace)
		must(t, a.Set(ctx, called(9000)))
		must(t, c.Refresh(ctx))
		c.expect(9001)
	})
	bubble(t, "a node that never saw more can repair it", func(t *testing.T) {
		a, _ := rewound(t)
		equal(t, "the mark seen", wantErrorAs[*segment.RewoundError](t, a.Refresh(ctx)).Seen, 2000)
		_, err := a.peer().Advance(ctx, 5000)
		must(t, err)
		a.expect(5001)
	})
	bubble(t, "a wiped store is no fresh start", func(t *testing.T) {
		a := create(t, step(10), bigint)
		a.expect(1)
		backup := a.store.Snapshot()
		a.store.Restore(faultstore.Snapshot{})
		values, err := a.drain()
		wantRun(t, values, 2)
		wantError(t, err, segment.ErrNotFound)
		a.store.Restore(backup)
		a.expect(21)
	})
}

func TestBadRecord(t *testing.T) {
	for name, edit := range map[string]func(string) string{
		"cut short":      func(s string) string { return s[:len(s)/2] },
		"empty":          func(string) string { return `{}` },
		"null":           func(string) string { return `null` },
		"no mark":        strings.NewReplacer(`"high_water":100,`, ``).Replace,
		"no called":      strings.NewReplacer(`"called":true,`, ``).Replace,
		"a rounded max":  strings.NewReplacer(`9223372036854775807`, `9.223372036854776e18`).Replace,
		"zero increment": strings.NewReplacer(`"increment":1`, `"increment":0`).Replace,
		"out of bounds":  strings.NewReplacer(`"high_water":100`, `"high_water":-1`).Replace,
	} {
		bubble(t, name, func(t *testing.T) {
			n := create(t, step(100), bigint)
			n.expect(1)
			n.overwrite(edit)
			_, err := segment.Load(ctx, n.cfg, key)
			wantError(t, err, segment.ErrDamaged)
			_, err = n.drain()
			wantError(t, err, segment.ErrDamaged)
			must(t, n.Set(ctx, called(500)))
			n.peer().expect(501)
		})
	}
	bubble(t, "a newer format is never overwritten", func(t *testing.T) {
		n := create(t, step(100), bigint)
		n.overwrite(func(string) string { return `{"high_water":"x","format":2}` })
		_, err := n.Next(ctx)
		wantError(t, err, segment.ErrNewerFormat)
		wantError(t, n.Set(ctx, called(5)), segment.ErrNewerFormat)
		wantError(t, n.Drop(ctx), segment.ErrNewerFormat)
	})
}

const formatOne = `{"format":1,"id":"XG2LQ7N4VTE5KD3B","revision":9,"generation":3,"last_set":2,"give_backs":1,` +
	`"high_water":-40,"called":true,"lap":4,"increment":-2,"min":-99,"max":-1,"cache":5,"cycle":true,"ordered":true,` +
	`"step":7,"updated":"2026-05-22T10:00:00Z","label":{"a":1}}`

func TestOpenReadsFormatOne(t *testing.T) {
	c, err := segment.Open(segment.Config{Store: faultstore.New()}, store.Record{Key: key, Value: []byte(formatOne), Version: 1})
	must(t, err)
	equal(t, "the definition", c.State().Definition, segment.Definition{Increment: -2, Min: -99, Max: -1, Cache: 5, Cycle: true, Ordered: true})
	equal(t, "the label", string(c.State().Label), `{"a":1}`)
	equal(t, "the stats", c.Stats(), segment.Stats{
		Mark: called(-40), Generation: 3, Step: 7, Updated: time.Date(2026, 5, 22, 10, 0, 0, 0, time.UTC), Left: 29, Used: 39.0 / 98,
	})
}

func TestCreateChecksItsInput(t *testing.T) {
	good := segment.State{Definition: bigint, Position: called(1)}
	s := faultstore.New()
	for _, cfg := range []segment.Config{{}, {Store: s, MaxStep: -1}, {Store: s, MinStep: -1}, {Store: s, Wait: -1}} {
		_, err := segment.Create(ctx, cfg, key, good)
		wantError(t, err, segment.ErrInvalid)
	}
	for _, def := range []segment.Definition{{Min: 1, Max: 2}, {Increment: 1, Min: 2, Max: 1}, {Increment: 1, Max: 9, Cache: -1}} {
		_, err := segment.Create(ctx, segment.Config{Store: s}, key, segment.State{Definition: def, Position: called(1)})
		wantError(t, err, segment.ErrInvalid)
	}
	equal(t, "writes", s.Calls(faultstore.Create), 0)
}

// Whatever a record holds, it is refused or serves values within its bounds.
func FuzzRecord(f *testing.F) {
	f.Add(formatOne)
	f.Add(strings.Replace(formatOne, `"ordered":true`, `"ordered":false`, 1))
	f.Fuzz(func(t *testing.T, value string) {
		s := faultstore.New()
		if _, err := s.Create(ctx, key, []byte(value)); err != nil {
			return
		}
		c, err := segment.Load(ctx, segment.Config{Store: s}, key)
		if err != nil {
			if !errors.Is(err, segment.ErrDamaged) && !errors.Is(err, segment.ErrNewerFormat) {
				t.Fatal(err)
			}
			return
		}
		defer c.Close(ctx)
		def := c.State().Definition
		v, err := c.Next(ctx)
		if _, exhausted := errors.AsType[*segment.ExhaustedError](err); !exhausted && (err != nil || v < def.Min || v > def.Max) {
			t.Fatalf("drew %d with error %v", v, err)
		}
	})
}
