package report

import (
	"fmt"
	"io"
	"strings"
)

func (r *Report) markdown(w io.Writer) error {
	var b strings.Builder
	b.WriteString("# Sandbox conformance\n\n")
	if r.Interrupted {
		b.WriteString("**The run was interrupted.**\n\n")
	}
	header(&b, "Profile", "Result", "Cases")
	for _, p := range r.Profiles {
		row(&b, p.Name, string(p.Result), p.Counts())
	}
	for _, p := range r.Profiles {
		fmt.Fprintf(&b, "\n## %s\n\n", p.Name)
		header(&b, "Case", "Result", "Behaviour", "Remark")
		for _, c := range p.Cases {
			row(&b, c.Title(), string(c.Result), c.Behaviour, c.Remark())
		}
		for _, c := range p.Cases {
			if c.Failure != nil {
				// Use an indented code block, because backticks in the text could close a fenced one.
				fmt.Fprintf(&b, "\n### Failed: %s\n\n%s", cell(c.Title()), indent(c.Failure.text(), "    "))
			}
		}
	}
	b.WriteString("\n## What was tested\n\n")
	header(&b, "Item", "Found")
	for _, fact := range r.Facts() {
		row(&b, fact.Name, fact.Value)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func header(b *strings.Builder, names ...string) {
	row(b, names...)
	b.WriteString(strings.Repeat("|---", len(names)) + "|\n")
}

func row(b *strings.Builder, cells ...string) {
	for _, text := range cells {
		b.WriteString("| " + cell(text) + " ")
	}
	b.WriteString("|\n")
}

var markup = strings.NewReplacer("\n", " ", `\`, `\\`, "|", `\|`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "<", "&lt;", "&", "&amp;")

func cell(text string) string { return markup.Replace(printable(text)) }
