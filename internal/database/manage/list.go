package manage

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/seqwire/seqwire/internal/database/catalog"
)

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// list returns the URLs of the flags and of the file. It checks those that are not known.
func (c Config) list(known func(url string) bool) (urls []string, _ error) {
	add := func(url, where string) error {
		urls = append(urls, url)
		if known(url) {
			return nil
		}
		if err := check(url); err != nil {
			return fmt.Errorf("%s: %w", where, err)
		}
		return nil
	}
	for _, url := range c.URLs {
		if err := add(url, "--manage"); err != nil {
			return nil, err
		}
	}
	if c.File == "" {
		return urls, nil
	}
	text, err := os.ReadFile(c.File)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, fmt.Errorf("--manage-file: %w", err)
	}
	for i, line := range lineEnd.Split(string(text), -1) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := add(line, fmt.Sprintf("--manage-file: %s, line %d", c.File, i+1)); err != nil {
			return nil, err
		}
	}
	return urls, nil
}

func check(url string) error {
	db, err := catalog.Open(url)
	if err != nil {
		return err
	}
	defer db.Close()
	name := db.Config().Database
	if strings.Contains(name, " #") || strings.Contains(name, "://") {
		return errors.New("there is more after the database's name; give each URL and each comment a line of its own")
	}
	if _, err := path.Match(name, ""); isPattern(name) && err != nil {
		return fmt.Errorf("the database's name: %w", err)
	}
	return nil
}

func isPattern(name string) bool { return strings.Contains(name, "*") }
