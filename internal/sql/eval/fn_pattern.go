package eval

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/datum"
)

// LIKE, SIMILAR TO and regular expressions all run on Go's regexp, whose time
// is linear in the text.

// stepsPerMatch is about what the simplest match costs.
const stepsPerMatch = 4

type patternKey struct {
	source           string
	like, ignoreCase bool
}

type pattern struct {
	*regexp.Regexp
	instructions int
}

// pattern compiles a pattern, and accounts for matching it against subject.
func (r *run) pattern(key patternKey, subject string) *regexp.Regexp {
	p, ok := r.patterns[key]
	if !ok {
		if len(r.patterns) == 0 || len(r.patterns) == maxPatterns {
			for _, old := range r.patterns {
				r.take(-old.instructions * instructionBytes)
			}
			r.patterns = make(map[patternKey]pattern)
		}
		p = compilePattern(key)
		r.patterns[key] = p
		r.take(p.instructions * instructionBytes)
		r.tick(16 * p.instructions)
	}
	// At worst every instruction runs for every byte. Matches against names
	// seldom come near that, and must be cheap enough for a whole catalog.
	const nameBytes = 64
	r.tick(stepsPerMatch + p.instructions*(1+max(len(subject)-nameBytes, 0)/bytesPerStep))
	return p.Regexp
}

func compilePattern(key patternKey) pattern {
	tooLarge := func() { failf(codes.ProgramLimitExceeded, "pattern is too complex") }
	if len(key.source) > maxPatternBytes {
		tooLarge()
	}
	source := "(?s)"
	if key.ignoreCase {
		source = "(?is)"
	}
	if key.like {
		source += likeToRegexp(key.source)
	} else {
		source += posixToRegexp(key.source)
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if e, ok := errors.AsType[*syntax.Error](err); ok {
		failf(codes.InvalidRegularExpression, "invalid regular expression: %s", e.Code)
	}
	instructions, lazy := measure(tree)
	if instructions > 4*maxPatternBytes {
		tooLarge()
	}
	re := must(regexp.Compile(source))
	if !lazy {
		re.Longest()
	}
	return pattern{re, instructions}
}

// measure returns about how large a pattern is with its repetitions written
// out, and whether any of them is non-greedy.
func measure(tree *syntax.Regexp) (size int, lazy bool) {
	size, lazy = 1+len(tree.Rune), tree.Flags&syntax.NonGreedy != 0
	for _, sub := range tree.Sub {
		n, l := measure(sub)
		size, lazy = size+n*max(1, tree.Min, tree.Max), lazy || l
	}
	return size, lazy
}

func likeToRegexp(like string) string {
	var b strings.Builder
	escaped := false
	for _, r := range like {
		switch {
		case escaped || r != '\\' && r != '%' && r != '_':
			b.WriteString(regexp.QuoteMeta(string(r)))
			escaped = false
		case r == '%':
			b.WriteString(".*")
		case r == '_':
			b.WriteString(".")
		default:
			escaped = true
		}
	}
	if escaped {
		failf(codes.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
	}
	return "^" + b.String() + "$"
}

// posixToRegexp rewrites the escapes that PostgreSQL and Go spell differently.
func posixToRegexp(source string) string {
	var b strings.Builder
	for i := 0; i < len(source); i++ {
		if rest := source[i:]; strings.HasPrefix(rest, "(?") && !strings.HasPrefix(rest, "(?:") && !strings.HasPrefix(rest, "(?i)") {
			fail(sqlerr.Unsupported("lookaround and embedded options in regular expressions"))
		}
		if source[i] != '\\' || i+1 == len(source) {
			b.WriteByte(source[i])
			continue
		}
		i++
		if same := strings.IndexByte("yYZbB", source[i]); same >= 0 {
			b.WriteString([]string{`\b`, `\B`, `\z`, `\x08`, `\\`}[same])
		} else if strings.IndexByte("mMceuU123456789", source[i]) >= 0 {
			fail(sqlerr.Unsupported(`the escape \` + source[i:i+1] + " in regular expressions"))
		} else {
			b.WriteString(source[i-1 : i+1])
		}
	}
	return b.String()
}

func (l library) addPatterns() {
	for _, op := range []string{"~", "~*", "!~", "!~*", "~~", "~~*", "!~~", "!~~*"} {
		like, ignoreCase, want := strings.Contains(op, "~~"), strings.HasSuffix(op, "*"), op[0] != '!'
		for _, t := range (types{text, datum.Name, datum.BPChar}) {
			l.add(op, types{t, text}, boolean, func(c *Call, a []value) value {
				re := c.run.pattern(patternKey{a[1].Text(), like, ignoreCase}, a[0].Text())
				return datum.NewBool(re.MatchString(a[0].Text()) == want)
			})
		}
	}
	l.add("like_escape", types{text, text}, text, func(c *Call, a []value) value {
		return rewritePattern(c, a, "", "", func(r rune) string { return strings.ReplaceAll(string(r), `\`, `\\`) })
	})
	l.addOptional("similar_to_escape", 1, types{text, text}, text, func(c *Call, a []value) value {
		inClass := false
		return rewritePattern(c, a, "^(?:", ")$", func(r rune) string {
			inClass = r == '[' || inClass && r != ']'
			if i := strings.IndexRune(`\%_(.^$`, r); i == 0 || i > 0 && !inClass {
				return []string{`\\`, ".*", ".", "(?:", `\.`, `\^`, `\$`}[i]
			}
			return string(r)
		})
	})
	l.add("substring", types{text, text}, text, func(c *Call, a []value) value {
		if groups := firstMatch(c, a[0], a[1], ""); groups != nil {
			return groups[0]
		}
		return datum.Null
	})
	l.addOptional("regexp_match", 2, types{text, text, text}, datum.TextArray, func(c *Call, a []value) value {
		if groups := firstMatch(c, a[0], a[1], optionalText(a, 2)); groups != nil {
			return datum.NewArray(groups)
		}
		return datum.Null
	})
	l.addOptional("regexp_replace", 3, types{text, text, text, text}, text, regexpReplace)
}

func optionalText(a []value, i int) string {
	if i < len(a) {
		return a[i].Text()
	}
	return ""
}

// rewritePattern rewrites a[0] to have a backslash where it has the escape
// character a[1], and every other character as plain says.
func rewritePattern(c *Call, a []value, prefix, suffix string, plain func(rune) string) value {
	escape := `\`
	if len(a) > 1 {
		escape = a[1].Text()
	}
	if runeCount(escape) > 1 {
		fail(sqlerr.New(codes.InvalidEscapeSequence, "invalid escape string").WithHint("Escape string must be empty or one character."))
	}
	b := textBuilder{run: c.run}
	b.add(prefix)
	escaped := false
	for _, r := range a[0].Text() {
		switch {
		case escaped:
			b.add(string(r))
			escaped = false
		case string(r) == escape:
			b.add(`\`)
			escaped = true
		default:
			b.add(plain(r))
		}
	}
	b.add(suffix)
	return b.value()
}

func regexpWithFlags(c *Call, subject, source value, flags string) *regexp.Regexp {
	if other := strings.Trim(flags, "ic"); other != "" {
		fail(sqlerr.Unsupported("the regular expression flags " + strconv.Quote(other) + " here"))
	}
	return c.run.pattern(patternKey{source: source.Text(), ignoreCase: strings.HasSuffix(flags, "i")}, subject.Text())
}

// firstMatch returns what the groups match, or the whole if there are none.
func firstMatch(c *Call, subject, source value, flags string) (groups []value) {
	at := regexpWithFlags(c, subject, source, flags).FindStringSubmatchIndex(subject.Text())
	if len(at) > 2 {
		at = at[2:]
	}
	for bounds := range slices.Chunk(at, 2) {
		if bounds[0] < 0 {
			groups = append(groups, datum.Null)
		} else {
			groups = append(groups, datum.NewText(subject.Text()[bounds[0]:bounds[1]]))
		}
	}
	return groups
}

func regexpReplace(c *Call, a []value) value {
	s, replacement, flags, count := a[0].Text(), a[2].Text(), optionalText(a, 3), 1
	re := regexpWithFlags(c, a[0], a[1], strings.ReplaceAll(flags, "g", ""))
	if strings.Contains(flags, "g") {
		// There may be a match at every character, each found by a scan to the end.
		count = -1
		c.run.tick(len(s)*(stepsPerMatch+2*re.NumSubexp()) + len(s)*len(s)/64)
	}
	b := textBuilder{run: c.run}
	done := 0
	for _, at := range re.FindAllStringSubmatchIndex(s, count) {
		c.run.tick(len(replacement))
		b.add(s[done:at[0]])
		done = at[1]
		for i := 0; i < len(replacement); i++ {
			group := -1
			if replacement[i] == '\\' && i+1 < len(replacement) {
				group = strings.IndexByte("&123456789", replacement[i+1])
				if group >= 0 || replacement[i+1] == '\\' {
					i++
				}
			}
			if group < 0 {
				b.add(replacement[i : i+1])
			} else if 2*group < len(at) && at[2*group] >= 0 {
				b.add(s[at[2*group]:at[2*group+1]])
			}
		}
	}
	b.add(s[done:])
	return b.value()
}
