package standalone

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// manual returns the text of each Markdown page by its path.
func manual(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../../docs/*.md")
	Must(t, err)
	guides, err := filepath.Glob("../../docs/guides/*.md")
	Must(t, err)
	pages := map[string]string{}
	for _, path := range slices.Concat(paths, guides, []string{"../../README.md", "../../CONTRIBUTING.md", "../../CHANGELOG.md"}) {
		text, err := os.ReadFile(path)
		Must(t, err)
		pages[path] = string(text)
	}
	return pages
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	pages := manual(t)
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation := regexp.MustCompile(`[^\w -]`)
	for path, text := range pages {
		if name := filepath.Base(path); name != "README.md" && !strings.Contains(pages["../../README.md"]+pages["../../docs/README.md"], name+")") {
			t.Errorf("no table of pages links to %s", name)
		}
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			_, err := os.Stat(target)
			anchored := m[2] == "" || slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), func(h []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			})
			if err != nil || !anchored {
				t.Errorf("%s: the link [%s leads nowhere", path, m[0])
			}
		}
	}
}

func TestEveryFlagOfServeHasAVariableAndIsInTheManual(t *testing.T) {
	help := strings.Join(strings.Fields(Seqwire(t, "serve", "--help").OK(t)), " ")
	flags := regexp.MustCompile(` --(?:\[no-\])?([a-z-]+)`).FindAllStringSubmatch(help, -1)
	if len(flags) < 20 {
		t.Fatalf("only %d flags in:\n%s", len(flags), help)
	}
	page := manual(t)["../../docs/configuration.md"]
	for _, flag := range flags {
		if flag[1] != "help" {
			WantText(t, help, "$SEQWIRE_"+strings.ToUpper(strings.ReplaceAll(flag[1], "-", "_")))
			WantText(t, page, "-"+flag[1])
		}
	}
}
