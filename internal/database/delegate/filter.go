package delegate

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/sequence"
)

// Filter picks sequences by patterns such as audit.* or *_id_seq. One with a dot
// is matched against schema.name, and any other against the name.
type Filter struct {
	Include []string // none means all
	Exclude []string
}

// Check fails if a pattern is malformed.
func (f Filter) Check() error {
	for _, pattern := range slices.Concat(f.Include, f.Exclude) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q: %w", pattern, err)
		}
	}
	return nil
}

// Allows reports whether the filter picks a name.
func (f Filter) Allows(name sequence.Name) bool {
	matches := func(pattern string) bool {
		text := name.Name
		if strings.Contains(pattern, ".") {
			text = name.Schema + "." + name.Name
		}
		ok, _ := path.Match(pattern, text) // Check has seen the pattern
		return ok
	}
	return (len(f.Include) == 0 || slices.ContainsFunc(f.Include, matches)) && !slices.ContainsFunc(f.Exclude, matches)
}
