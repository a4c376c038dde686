package preview

import (
	"html/template"
	"net/http"
	"strings"
)

var pageTemplate = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>Preview</title>
<p>{{.Text}}</p>
{{with .Next}}<p><a href="{{.}}">Continue to the preview</a></p>{{end}}
</html>
`))

// Page is one of the router's own answers to a browser.
type Page struct {
	Status int
	Text   string
	// Next, unless empty, is a URL on the same preview that the page links to.
	Next string
}

// WantsPage reports whether a person will see the answer to a request.
func WantsPage(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html")
}

// Write sends the page.
func (p Page) Write(w http.ResponseWriter) {
	policy := "default-src 'none'"
	if p.Status != http.StatusOK && p.Next != "" {
		policy += "; frame-ancestors 'none'" // The click on the link is the visitor's consent, so no frame may hide it.
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	// The page's URL may have a token.
	header.Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(p.Status)
	_ = pageTemplate.Execute(w, p) // It fails only if the visitor has left.
}
