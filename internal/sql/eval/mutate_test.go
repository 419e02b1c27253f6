package eval

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mutations yields the queries of the corpus with a token or two replaced,
// dropped or added. They reach the planner far more often than random bytes do.
func mutations(t *testing.T, count int) func(yield func(string) bool) {
	token := regexp.MustCompile(`'[^']*'|"[^"]*"|[\w$.]+|::|[-+*/<>=~!@%|&]+|\S`)
	var queries [][]string
	for _, file := range []string{"values.sql", "functions.sql", "queries.sql"} {
		for _, sql := range corpus(t, file) {
			sql, _, _ = strings.Cut(sql, " -- ")
			queries = append(queries, token.FindAllString(sql, -1))
		}
	}
	random := rand.New(rand.NewPCG(1, 0))
	return func(yield func(string) bool) {
		for range count {
			tokens, donor := slices.Clone(queries[random.IntN(len(queries))]), queries[random.IntN(len(queries))]
			at, from := random.IntN(len(tokens)), random.IntN(len(donor))
			tokens = slices.Replace(tokens, at, min(at+random.IntN(3), len(tokens)), donor[from:min(from+random.IntN(5), len(donor))]...)
			if !yield(strings.Join(tokens, " ")) {
				return
			}
		}
	}
}

func TestMutatedQueriesDoNotPanic(t *testing.T) {
	for sql := range mutations(t, 10_000) {
		_ = tryQuery(t, sql)
	}
}
