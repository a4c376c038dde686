package e2b

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const defaultPageSize, maxPageSize = 100, 1000

// page is the part of a list that a call asks for.
type page struct {
	limit     int
	ascending bool
	// after is the position of the last item of the page before, so items that come or go shift nothing.
	after string
}

// position sorts as text, by time and then by ID.
func position(at time.Time, id string) string { return fmt.Sprintf("%020d_%s", at.UnixNano(), id) }

var validPosition = regexp.MustCompile(`^[0-9]{20}_[-.a-z0-9]+$`)

func (q *query) page() page {
	p := page{
		limit: int(min(q.number("limit", defaultPageSize), maxPageSize)), ascending: q.values.Get("order") == "asc",
		after: q.values.Get("nextToken"),
	}
	if p.limit < 1 {
		q.refuse("limit", "at least 1")
	}
	if !slices.Contains([]string{"", "asc", "desc"}, q.values.Get("order")) {
		q.refuse("order", "asc or desc")
	}
	if p.after != "" && !validPosition.MatchString(p.after) {
		q.refuse("nextToken", "the header X-Next-Token of an earlier page")
	}
	return p
}

// cut returns a page of items, and the token of the next if there is one.
func cut[T any](items []T, p page, positionOf func(T) string) (_ []T, next string) {
	compare := func(a, b string) int {
		if p.ascending {
			return strings.Compare(a, b)
		}
		return strings.Compare(b, a)
	}
	items = slices.DeleteFunc(items, func(item T) bool { return p.after != "" && compare(positionOf(item), p.after) <= 0 })
	slices.SortFunc(items, func(a, b T) int { return compare(positionOf(a), positionOf(b)) })
	if len(items) <= p.limit {
		return items, ""
	}
	return items[:p.limit], positionOf(items[p.limit-1])
}
