// Package idtext finds IDs in text that a person has pasted, for seqwire decode
// and the status page. It never makes an ID out of part of a number.
package idtext

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

var (
	// furniture is what has digits but is no ID: psql's footer, record headings
	// and timing, list numbers, and comments.
	furniture = regexp.MustCompile(`\(\d+ rows?\)|-\[ RECORD \d+ \]|^Time: .*|^\s*\d{1,3}[.)]\s|(^|\s)(#|//|--)\s.*`)

	// groupedNumber is a number with thousands separators. With fewer groups it could
	// as well be a list.
	groupedNumber = regexp.MustCompile(`\b\d{1,3}(?:[,.'’ _\x{a0}\x{2009}\x{202f}]\d{3}){3,6}\b`)

	link = regexp.MustCompile(`https?://[^\s"'<>]+`)

	// In a link, an ID is a long number anywhere, or else a number that ends the path.
	longNumber = regexp.MustCompile(`\b\d{15,}\b`)
	pathEnd    = regexp.MustCompile(`^[^?#]*/(\d+)/?(?:[?#]|$)`)

	roundedNumber = regexp.MustCompile(`\d(?:[.,]\d+)?[eE]\+?\d+\b`)
)

// Find yields an ID or an error for each word of a line that has a digit. Other
// words, such as column headings, are passed over.
func Find(line string) iter.Seq2[int64, error] {
	line = furniture.ReplaceAllString(width.Narrow.String(line), " ")
	line = link.ReplaceAllStringFunc(line, idsInLink)
	line = roundedNumber.ReplaceAllStringFunc(line, func(s string) string { return strings.ReplaceAll(s, ",", ".") })
	line = groupedNumber.ReplaceAllStringFunc(line, func(s string) string {
		return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsDigit(r) }), "")
	})
	return func(yield func(int64, error) bool) {
		for word := range strings.FieldsFuncSeq(line, separatesIDs) {
			if strings.ContainsFunc(word, unicode.IsDigit) && !yield(parse(word)) {
				return
			}
		}
	}
}

// idsInLink returns the IDs in a link with spaces around them, or the link if it has none.
func idsInLink(url string) string {
	if long := longNumber.FindAllString(url, -1); long != nil {
		return " " + strings.Join(long, " ") + " "
	}
	if last := pathEnd.FindStringSubmatch(url); last != nil {
		return " " + last[1] + " "
	}
	return url
}

func separatesIDs(r rune) bool {
	return unicode.IsSpace(r) || unicode.In(r, unicode.Cf, unicode.Ps, unicode.Pe, unicode.Quotation_Mark) ||
		strings.ContainsRune(",;|│:=`<>､", r)
}

func parse(word string) (int64, error) {
	// Java, JavaScript and sentences leave these around a number.
	digits := strings.TrimRight(strings.TrimPrefix(strings.TrimSuffix(word, ".0"), "#"), "Lln.")
	id, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%.40q does not fit a bigint", word)
	case err != nil && roundedNumber.FindString(word) == word:
		return 0, fmt.Errorf("%q has been rounded, and its last digits are lost: export the ID as text", word)
	case err != nil:
		return 0, fmt.Errorf("%.40q is not an ID", word)
	}
	return id, nil
}
