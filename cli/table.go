package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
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

// show prints a list as JSON or as its table. An empty table is a line on standard error.
func show[T any](cmd *cobra.Command, output outputFlag, list []T, t *table, ifEmpty string) error {
	switch {
	case output.json:
		return printJSON(cmd.OutOrStdout(), list)
	case len(list) == 0:
		notify(cmd, "%s", ifEmpty)
		return nil
	default:
		return t.print(cmd.OutOrStdout())
	}
}
