package benchmarks

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	"github.com/paddock-sandbox/paddock/internal/runtime/flagrange"
)

func mergeCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "merge REPORT.json...",
		Short: "Put reports from one machine side by side, and exit with 1 if Paddock misses a target",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			whole, err := report.Read(files[0])
			if err != nil {
				return err
			}
			for _, file := range files[1:] {
				part, err := report.Read(file)
				if err != nil {
					return err
				}
				if err := whole.Merge(part); err != nil {
					return fmt.Errorf("%s: %w", file, err)
				}
			}
			if err := write(whole, dir, cmd.OutOrStdout()); err != nil {
				return err
			}
			if whole.Missed() {
				return errMissed
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&dir, "reports", "reports", "folder for the reports")
	return cmd
}

func checkCommand() *cobra.Command {
	var subject string
	var tolerance float64
	cmd := &cobra.Command{
		Use:   "check BASELINE.json REPORT.json",
		Short: "Exit with 1 if a report is worse than a baseline",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, files []string) error {
			if err := flagrange.Check("--tolerance", tolerance, 0, 10); err != nil {
				return err
			}
			baseline, err := report.Read(files[0])
			if err != nil {
				return err
			}
			current, err := report.Read(files[1])
			if err != nil {
				return err
			}
			if baseline.Machine != current.Machine {
				fmt.Fprintf(cmd.OutOrStdout(), "The machines differ: the baseline's is %s, and the report's %s.\n", baseline.Machine, current.Machine)
			}
			regressions, err := current.Regressions(baseline, subject, tolerance)
			if err != nil {
				return err
			}
			for _, regression := range regressions {
				fmt.Fprintln(cmd.OutOrStdout(), regression)
			}
			if len(regressions) > 0 {
				return errRegressed
			}
			fmt.Fprintln(cmd.OutOrStdout(), "No figure is worse than the baseline's.")
			return nil
		},
	}
	cmd.Flags().StringVar(&subject, "subject", report.Paddock, "the subject to compare")
	cmd.Flags().Float64Var(&tolerance, "tolerance", 0.25, "how far a median may fall behind the baseline's worst run, as a fraction")
	return cmd
}
