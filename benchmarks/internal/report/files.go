package report

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	htmltemplate "html/template"
	"io"
	"os"
	"path/filepath"
	"strings"
	texttemplate "text/template"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed summary.md
	summarySource string

	page    = htmltemplate.Must(htmltemplate.New("").Funcs(htmltemplate.FuncMap{"number": number}).Parse(pageSource))
	summary = texttemplate.Must(texttemplate.New("").Funcs(texttemplate.FuncMap{"number": number, "text": markdownText.Replace}).Parse(summarySource))

	markdownText = strings.NewReplacer("\n", " ", "\r", " ", `\`, `\\`, "|", `\|`, "<", "&lt;", "&", "&amp;", "[", `\[`, "`", "\\`", "*", `\*`, "_", `\_`)
)

// Write writes the report to dir as JSON, Markdown and HTML.
func (r *Report) Write(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("make the folder for the reports (choose another with --reports): %w", err)
	}
	for extension, render := range map[string]func(io.Writer) error{
		"json": func(w io.Writer) error { return json.NewEncoder(w).Encode(r) },
		"md":   func(w io.Writer) error { return summary.Execute(w, r.view()) },
		"html": func(w io.Writer) error { return page.Execute(w, r.view()) },
	} {
		var content bytes.Buffer
		if err := render(&content); err != nil {
			return fmt.Errorf("render the %s report: %w", extension, err)
		}
		if err := os.WriteFile(filepath.Join(dir, "benchmarks."+extension), content.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Read loads a JSON report.
func Read(path string) (*Report, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Report
	if err := json.Unmarshal(content, &r); err != nil {
		return nil, fmt.Errorf("%s is not a benchmarks.json: %w", path, err)
	}
	if r.SchemaVersion != SchemaVersion || len(r.Subjects) == 0 {
		return nil, fmt.Errorf("%s has schemaVersion %d and %d subjects; give a benchmarks.json of version %d", path, r.SchemaVersion, len(r.Subjects), SchemaVersion)
	}
	for _, subject := range r.Subjects {
		for _, result := range subject.Results {
			if empty := find(result.Metrics, func(m Metric) bool { return len(m.Runs) == 0 }); empty != nil {
				return nil, fmt.Errorf("%s has no runs of %q in %q; give a report as it was written", path, empty.Name, result.Scenario)
			}
		}
	}
	return &r, nil
}
