package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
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

// show prints a list as JSON or as the table t. In place of an empty table, it prints ifEmpty to standard error.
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
