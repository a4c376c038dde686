package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// outputFlag is -o.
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

// oneLine keeps text that came from the cluster from steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// harmless is oneLine for an error, whose lines and spacing are kept.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
