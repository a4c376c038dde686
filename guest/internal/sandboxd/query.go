package sandboxd

import (
	"io/fs"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// query parses a request's query parameters. It keeps the first error in err, so a caller can read several parameters
// and check once.
type query struct {
	values url.Values
	err    error
}

func (q *query) refuse(name, rule string) {
	if q.err == nil {
		q.err = invalid("the parameter %s must be %s", name, rule)
	}
}

func (q *query) flag(name string) bool {
	value, err := strconv.ParseBool(q.values.Get(name))
	if err != nil && q.values.Get(name) != "" {
		q.refuse(name, "true or false")
	}
	return value
}

// choice returns "" for a parameter that is left out.
func (q *query) choice(name string, choices ...string) string {
	value := q.values.Get(name)
	if value != "" && !slices.Contains(choices, value) {
		q.refuse(name, strings.Join(choices, " or "))
	}
	return value
}

var octalMode = regexp.MustCompile(`^0[0-7]{3}$`)

// mode returns the mode parameter, or nil if it is missing or invalid.
func (q *query) mode() *fs.FileMode {
	text := q.values.Get("mode")
	if !octalMode.MatchString(text) {
		if text != "" {
			q.refuse("mode", "four octal digits, such as 0644")
		}
		return nil
	}
	bits, _ := strconv.ParseUint(text, 8, 32)
	return new(fs.FileMode(bits))
}

// depth returns how many levels of a folder to list.
func (q *query) depth() int {
	if !q.flag("recursive") {
		return 1
	}
	if q.values.Get("max_depth") == "" {
		return math.MaxInt
	}
	depth, err := strconv.Atoi(q.values.Get("max_depth"))
	if err != nil || depth < 1 {
		q.refuse("max_depth", "a whole number from 1 up")
	}
	return depth
}
