package report

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed page.html
var pageSource string

var page = template.Must(template.New("page").Parse(pageSource))

func (r *Report) html(w io.Writer) error { return page.Execute(w, r) }
