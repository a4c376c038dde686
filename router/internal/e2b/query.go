package e2b

import (
	"cmp"
	"net/url"
	"strconv"
	"time"
)

// query parses a call's query parameters. After any number of reads, err holds the first error.
type query struct {
	values url.Values
	err    error
}

func (q *query) refuse(name, rule string) {
	q.err = cmp.Or(q.err, badRequest("the parameter %s must be %s", name, rule))
}

func (q *query) number(name string, otherwise int64) int64 {
	if q.values.Get(name) == "" {
		return otherwise
	}
	number, err := strconv.ParseInt(q.values.Get(name), 10, 64)
	if err != nil {
		q.refuse(name, "a whole number")
	}
	return number
}

func (q *query) time(name string) time.Time {
	at, err := time.Parse(time.RFC3339, q.values.Get(name))
	if err != nil && q.values.Get(name) != "" {
		q.refuse(name, "a time in RFC 3339")
	}
	return at
}

// pairs reads a parameter that is itself a query, whose names and values E2B's SDKs escape once more.
func (q *query) pairs(name string) map[string]string {
	nested, err := url.ParseQuery(q.values.Get(name))
	pairs := map[string]string{}
	for escaped := range nested {
		key, keyErr := url.PathUnescape(escaped)
		value, valueErr := url.PathUnescape(nested.Get(escaped))
		pairs[key], err = value, cmp.Or(err, keyErr, valueErr)
	}
	if err != nil {
		q.refuse(name, "a query such as user=ada&app=chat, with each name and value percent-encoded")
	}
	return pairs
}
