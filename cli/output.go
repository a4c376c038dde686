package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// outputFlag is the -o flag, which chooses between text and JSON.
type outputFlag struct{ json bool }

func (o *outputFlag) register(cmd *cobra.Command) {
	cmd.Flags().FuncP("output", "o", "`format`: text or json (default text)", func(format string) error {
		if o.json = format == "json"; !o.json && format != "text" {
			return errors.New("use text or json")
		}
		return nil
	})
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// oneLine collapses each run of spaces and unprintable characters into one space, so that text from the cluster cannot
// send escape sequences to the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// harmless replaces unprintable characters with spaces. Unlike oneLine it keeps newlines and spacing, for errors and
// logs.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
