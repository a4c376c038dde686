package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// table is a list in kubectl's style.
type table struct {
	withNamespaces bool
	lines          []string
}

func newTable(withNamespaces bool, headings ...string) *table {
	t := &table{withNamespaces: withNamespaces}
	t.add("NAMESPACE", headings...)
	return t
}

func (t *table) add(namespace string, cells ...string) {
	var line []string
	if t.withNamespaces {
		line = append(line, namespace)
	}
	for _, cell := range cells {
		line = append(line, cmp.Or(oneLine(cell), "-"))
	}
	t.lines = append(t.lines, strings.Join(line, "\t"))
}

func (t *table) print(w io.Writer) error {
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(columns, strings.Join(t.lines, "\n"))
	return columns.Flush()
}

func age(since time.Time) string { return duration.HumanDuration(time.Since(since)) }

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
