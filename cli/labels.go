package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// registerLabels adds --label to a command that makes sandboxes. The SDK checks the keys and values.
func registerLabels(cmd *cobra.Command, labels *map[string]string) {
	*labels = map[string]string{}
	cmd.Flags().FuncP("label", "l", "`KEY=VALUE` to find it by, with ls and rm; repeat for more", func(list string) error {
		for label := range strings.SplitSeq(list, ",") {
			key, value, found := strings.Cut(label, "=")
			if !found {
				return errors.New("write KEY=VALUE, such as job=eval")
			}
			if earlier, set := (*labels)[key]; set && earlier != value {
				return fmt.Errorf("%q is given two values; keep one", key)
			}
			(*labels)[key] = value
		}
		return nil
	})
}

// isSelector reports whether an argument is a label selector. A sandbox's name never contains these characters.
func isSelector(arg string) bool { return strings.ContainsAny(arg, "=!(,/") }

// joinSelectors combines selectors into one that requires all of them to match. It refuses an empty selector, such as
// an unset shell variable gives, because that would match everything.
func joinSelectors(selectors []string) (string, error) {
	for _, selector := range selectors {
		if strings.TrimSpace(selector) == "" {
			return "", errors.New("the selector is empty; write one such as job=eval")
		}
	}
	return strings.Join(selectors, ","), nil
}
