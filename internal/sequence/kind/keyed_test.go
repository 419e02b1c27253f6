package kind

import (
	"encoding/json"
	"strings"
	"testing"
)

func keyedSpec(reset, format string) (Spec, error) {
	return Parse("keyed", []Option{{"reset", reset}, {"format", format}})
}

func TestLabels(t *testing.T) {
	for _, c := range []struct{ reset, format, want string }{
		{"year", "INV-{year}-{number:6}", "INV-2026-000123"},
		{"day", "{key}/{day}.{month}.{year}/{number:2}", "{year}%d/02.05.2026/123"},
		{"never", "{{{number}}} ü", "{123} ü"},
		{"MONTH", "{number}{month}{year}", "123052026"},
		{"year", "{number}", "two periods"},
		{"month", "{month}-{number}", "two periods"},
		{"day", "{year}{day}{number}", "two periods"},
		{"year", "{{year}}{number}", "two periods"},
		{"year", "{year:2}{number}", "cannot be read"},
		{"never", "{key}{number}", "two keys"},
		{"never", "{number:3}7{year}{key}", "two keys"},
		{"never", "", "no {number}"},
		{"never", "{number}{number}", "more than once"},
		{"never", "{number:0}", "from 1 to 19"},
		{"never", "{number:20}", "from 1 to 19"},
		{"never", "{number}}", "cannot be read"},
		{"never", "{number}" + strings.Repeat("x", 200), "at most 200"},
		{"week", "{number}", `parameter "reset"`},
	} {
		spec, err := keyedSpec(c.reset, c.format)
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s %q: %v, want %q", c.reset, c.format, err, c.want)
			}
			continue
		}
		n, _ := spec.Numbering()
		if got := n.Label("{year}%d", 2026_05_02, 123); got != c.want {
			t.Errorf("%s %q: got %q, want %q", c.reset, c.format, got, c.want)
		}
	}
}

func TestKeyedSpecSurvivesANodeThatDoesNotKnowIt(t *testing.T) {
	spec, err := keyedSpec("year", `it's \ {year}-{number}`)
	if err != nil {
		t.Fatal(err)
	}
	var released struct {
		Kind     string `json:"kind,omitempty"`
		Bits     int    `json:"bits,omitempty"`
		Key      string `json:"key,omitempty"`
		Digits   int    `json:"digits,omitempty"`
		Timezone string `json:"timezone,omitempty"`
	}
	var again Spec
	stored, _ := json.Marshal(spec)
	_ = json.Unmarshal(stored, &released)
	stored, _ = json.Marshal(released)
	if err := json.Unmarshal(stored, &again); err != nil || again != spec {
		t.Fatalf("%+v became %+v, %v", spec, again, err)
	}

	const newer = `{"kind":"keyed","key":"reset = 'week'"}`
	var unknown Spec
	err = json.Unmarshal([]byte(newer), &unknown)
	stored, _ = json.Marshal(unknown)
	if _, refusal := unknown.Numbering(); err != nil || refusal == nil || string(stored) != newer {
		t.Fatalf("a newer node's parameters became %s (%v, %v)", stored, err, refusal)
	}
}

// FuzzFormat checks that a format that is accepted gives no label twice.
func FuzzFormat(f *testing.F) {
	f.Add("{key}-{year}{month}{number:2}")
	f.Add("{number}{month}{year}x{key}")
	f.Fuzz(func(t *testing.T, format string) {
		spec, err := keyedSpec("month", format)
		if err != nil {
			return
		}
		n, _ := spec.Numbering()
		keys := []string{"1"}
		if indexOf(n.format, "key") >= 0 {
			keys = []string{"1", "11", "1-", "x1", "12026"}
		}
		seen := map[string]bool{}
		for _, key := range keys {
			for _, day := range []Day{2026_01_01, 2026_11_01, 2126_01_01} {
				for _, number := range []int64{1, 11, 101, 20261} {
					label := n.Label(key, day, number)
					if seen[label] {
						t.Fatalf("%q gives %q twice", format, label)
					}
					seen[label] = true
				}
			}
		}
	})
}
