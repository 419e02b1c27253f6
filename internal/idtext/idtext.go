// Package idtext finds IDs in text that a person has pasted, for seqwire decode
// and the status page. It has one rule: an ID is a number by itself, or a long
// run of digits anywhere in the text.
package idtext

import (
	"fmt"
	"iter"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/width"
)

const (
	rounded = `\b\d(?:[.,]\d+)?[eE]\+?1\d\b`            // as a spreadsheet shows one
	alone   = `^(?:-?\d+|\d{1,3}(?:[,.' ]\d{3}){4,6})$` // perhaps with thousands separators
	longRun = `\d{14,}`                                 // a Unix time in milliseconds has 13
)

var (
	candidate  = regexp.MustCompile(rounded + "|" + alone + "|" + longRun)
	separators = strings.NewReplacer(",", "", ".", "", "'", "", " ", "")
)

// Find yields each ID in a line, or why it cannot be read.
func Find(line string) iter.Seq2[int64, error] {
	words := strings.Fields(width.Narrow.String(line))
	for i, word := range words {
		words[i] = unescape(word)
	}
	return func(yield func(int64, error) bool) {
		for _, number := range candidate.FindAllString(strings.Join(words, " "), -1) {
			if !yield(parse(number)) {
				return
			}
		}
	}
}

// unescape keeps the digits of a URL's escapes, such as %20, out of the ID beside
// them. A URL in the parameter of another is escaped twice.
func unescape(word string) string {
	for range 2 {
		if plain, err := url.PathUnescape(word); err == nil {
			word = plain
		}
	}
	return word
}

func parse(number string) (int64, error) {
	if strings.ContainsAny(number, "eE") {
		return 0, fmt.Errorf("%.40q has been rounded, and its last digits are lost: export the ID as text", number)
	}
	id, err := strconv.ParseInt(separators.Replace(number), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q does not fit a bigint", number)
	}
	return id, nil
}
