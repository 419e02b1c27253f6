package settings

import (
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// SetOptions applies the startup parameter "options", which is what PGOPTIONS
// becomes: -c name=value and --name=value, with spaces escaped by a backslash.
func (s *State) SetOptions(options string) error {
	for words := splitOptions(options); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-c" && len(words) > 1 {
			words = words[1:]
			word += words[0]
		}
		name, value, ok := strings.Cut(word, "=")
		if !ok || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return sqlerr.New(codes.Syntax, "invalid command-line argument for server process: %s", word).
				WithHint("Write each option as -c name=value.")
		}
		if err := s.Set(strings.ReplaceAll(name[2:], "-", "_"), &value, false); err != nil {
			return err
		}
	}
	return nil
}

func splitOptions(options string) []string {
	var words []string
	var word []byte
	for i := 0; i <= len(options); i++ {
		switch {
		case i == len(options) || strings.IndexByte(" \t\r\n", options[i]) >= 0:
			if len(word) > 0 {
				words, word = append(words, string(word)), nil
			}
		case options[i] == '\\' && i+1 < len(options):
			i++
			fallthrough
		default:
			word = append(word, options[i])
		}
	}
	return words
}
