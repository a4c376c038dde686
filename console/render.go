package console

import (
	"context"
	"html/template"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/paddock-sandbox/paddock/internal/runtime/display"
)

// How often a page asks for itself again. Pages that need only the console's own watches can afford to ask often.
const (
	refreshWatched = 2 * time.Second
	refreshRead    = 4 * time.Second
)

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"age":     display.Age,
	"command": display.CommandLine,
	"count":   func(n int) string { return humanize.Comma(int64(n)) },
	"size":    func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
	"clock":   clock,
	"explain": explain,
	"ports":   portList,
	// Messages mark commands with backticks, which makes every second part one.
	"splitAtBackticks": func(text string) []string { return strings.Split(text, "`") },
	"odd":              func(n int) bool { return n%2 == 1 },
}).ParseFS(assets, "templates/*.html"))

// page is what a loader has found. Template names the one that shows Data.
type page struct {
	Template, Title string
	// Section is the entry of the navigation that the page belongs to.
	Section string
	// Refresh is zero for a page that stays as it is.
	Refresh time.Duration
	Data    any
}

type pageLoader func(context.Context, *http.Request) (page, error)

// frame is what the templates "top" and "bottom" show around every page.
type frame struct {
	page
	Base, Cluster, Scope string
	Notice               *notice
}

func (c *Console) servePage(load pageLoader) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		if found, err := load(ctx, r); err != nil {
			c.renderProblem(w, r, err)
		} else {
			c.render(w, r, http.StatusOK, found)
		}
	}
}

func (c *Console) renderProblem(w http.ResponseWriter, r *http.Request, err error) {
	problem := explain(err)
	c.render(w, r, problem.status, page{Template: "problem-page", Title: problem.Title, Refresh: refreshRead, Data: err})
}

func (c *Console) render(w http.ResponseWriter, r *http.Request, status int, p page) {
	around := frame{p, c.guard.base, c.options.Config.Host, c.inventory.scope, c.notices.get(r.URL.Query().Get("notice"))}
	var html strings.Builder
	for _, part := range []struct {
		name string
		data any
	}{{"top", around}, {p.Template, p.Data}, {"bottom", around}} {
		if err := templates.ExecuteTemplate(&html, part.name, part.data); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
	}
	if strings.HasSuffix(r.Pattern, "/terminal") { // xterm.js draws with inline styles.
		w.Header().Set("Content-Security-Policy", strings.Replace(contentPolicy, "style-src 'self'", "style-src 'self' 'unsafe-inline'", 1))
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, visible(html.String()))
}

// hidden matches the characters with which a sandbox could hide or reorder text: controls other than the tab and
// the line feed, and Unicode's marks of direction.
var hidden = regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f-\x{9f}\x{61c}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// visible spells those characters out, as in \x1b. It runs over each whole page, so that no template can forget it.
// Values that must come back unchanged therefore travel percent-encoded, in URLs.
func visible(text string) string {
	return hidden.ReplaceAllStringFunc(text, func(character string) string { return strings.Trim(strconv.QuoteToASCII(character), `"`) })
}

// clock shows a time in the user's zone, with the date unless it is today's.
func clock(at time.Time) string {
	if at = at.Local(); at.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return at.Format(time.TimeOnly)
	}
	return at.Format("2 Jan 15:04:05")
}
