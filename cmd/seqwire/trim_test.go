package main

import "testing"

func TestMemoryIsGivenBackOnlyAfterABurst(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		name                 string
		now, before, trimmed heap
		want                 bool
	}{
		{"quiet after a burst", heap{allocated: 500 * mb, resident: 200 * mb}, heap{allocated: 500 * mb}, heap{}, true},
		{"still busy", heap{allocated: 500 * mb, resident: 200 * mb}, heap{allocated: 490 * mb}, heap{}, false},
		{"small", heap{allocated: 500 * mb, resident: 20 * mb}, heap{allocated: 500 * mb}, heap{}, false},
		{"trimmed already", heap{allocated: 501 * mb, resident: 200 * mb}, heap{allocated: 501 * mb}, heap{allocated: 500 * mb}, false},
		{"little garbage for its heap", heap{allocated: 550 * mb, resident: 900 * mb}, heap{allocated: 550 * mb}, heap{allocated: 500 * mb, live: 800 * mb}, false},
	} {
		if got := c.now.worthTrimming(c.before, c.trimmed); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
