package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/keyed"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// Whether a keyed route answers with numbers or with labels.
const (
	asNumbers = false
	asLabels  = true
)

// keyedLines draws for the key in a request's query.
func (s *Server) keyedLines(labels bool) drawer {
	return func(ctx context.Context, r *http.Request) (lines []byte, err error) {
		requests, err := parseKeyed(r.URL.RawQuery)
		if err != nil {
			return nil, err
		}
		seq, err := s.lookup(ctx, r)
		if err != nil {
			return nil, err
		}
		err = seq.WithKeys(ctx, func(keys *keyed.Counters) error {
			for i := range requests {
				requests[i].Caller, _, _ = r.BasicAuth()
			}
			if labels && len(requests) > 1 && hasLineEnd(keys.Label(requests[0].Key, 0, 0)) {
				return sqlerr.New(codes.InvalidParameterValue, "labels with line ends in them must be drawn one at a time")
			}
			numbers, err := keys.Draw(ctx, requests)
			for i, n := range numbers {
				if labels {
					lines = append(lines, keys.Label(requests[i].Key, n.Day, n.Value)...)
				} else {
					lines = strconv.AppendInt(lines, n.Value, 10)
				}
				lines = append(lines, '\n')
			}
			return err
		})
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, sqlerr.New(codes.CannotConnectNow, "the store did not answer within %v, and the key may or may not have moved", workTimeout).
				WithHint("A draw with the same token leaves no gap.")
		}
		return lines, err
	}
}

func hasLineEnd(text string) bool { return strings.ContainsAny(text, "\r\n") }

// parseKeyed reads key=KEY, an optional date=YYYY-MM-DD, and then either count=N
// or a token=TOKEN for each number.
func parseKeyed(rawQuery string) ([]keyed.Request, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil || len(query["key"]) != 1 {
		return nil, sqlerr.New(codes.InvalidParameterValue, "key must be given once, in a well-formed query")
	}
	for name := range query {
		// A misspelt token would otherwise turn every retry into a gap.
		if !slices.Contains([]string{"key", "date", "token", "count"}, name) {
			return nil, sqlerr.New(codes.InvalidParameterValue, "unknown parameter %.40q", name).WithHint("The parameters are key, date, token and count.")
		}
	}
	request := keyed.Request{Key: query.Get("key")}
	if query.Has("date") {
		date, err := time.Parse(time.DateOnly, query.Get("date"))
		if err != nil || len(query["date"]) > 1 {
			return nil, sqlerr.New(codes.InvalidParameterValue, "date must be given once, as YYYY-MM-DD")
		}
		request.Day = kind.DayOf(date)
	}
	if !query.Has("token") {
		count, err := parseCount(rawQuery)
		return slices.Repeat([]keyed.Request{request}, count), err
	}
	if query.Has("count") {
		return nil, sqlerr.New(codes.InvalidParameterValue, "count cannot be given with a token").WithHint("Give one token for each number.")
	}
	var requests []keyed.Request
	for _, token := range query["token"] {
		request.Token, request.HasToken = token, true
		requests = append(requests, request)
	}
	return requests, nil
}
