package console

import (
	"net/http"
	"strconv"
	"strings"
)

const pageSize = 100

// paging says which part of a long list a page shows. First and Last count from one.
type paging struct {
	First, Last, Total int
	// Previous and Next are addresses, and are empty at the ends.
	Previous, Next string
}

// pageOf returns the items of the page that the request asks for, or of the nearest one that exists.
func pageOf[T any](r *http.Request, items []T) ([]T, paging) {
	query := r.URL.Query()
	query.Del("notice")
	link := func(number int) string {
		query.Set("page", strconv.Itoa(number))
		return strings.TrimPrefix(r.URL.EscapedPath(), "/") + "?" + query.Encode()
	}
	number, _ := strconv.Atoi(query.Get("page"))
	pages := (len(items) + pageSize - 1) / pageSize
	number = max(min(number, pages), 1)
	p := paging{First: (number-1)*pageSize + 1, Last: min(number*pageSize, len(items)), Total: len(items)}
	if number > 1 {
		p.Previous = link(number - 1)
	}
	if number < pages {
		p.Next = link(number + 1)
	}
	return items[p.First-1 : p.Last], p
}
