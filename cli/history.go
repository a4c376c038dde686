package cli

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
)

type historyJSON struct {
	Commands []processJSON `json:"commands"`
	Hosts    []visitJSON   `json:"hosts"`
	// Missing describes the parts of the history that are missing, and why.
	Missing []string `json:"missing,omitempty"`
}

type visitJSON struct {
	Host    string    `json:"host"`
	Port    int       `json:"port,omitempty"`
	Allowed bool      `json:"allowed"`
	Reason  string    `json:"reason"`
	Secret  string    `json:"secret,omitempty"`
	Count   int       `json:"count"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
}

func newHistoryCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:   "history [flags] NAME",
		Short: "Show who ran which commands in a sandbox, and which hosts it asked for",
		Long: `Show a sandbox's commands and hosts, oldest first. The commands come from the sandbox
itself, which this wakes, so hostile code can falsify them. Credentials in them are
masked. The hosts come from a record that the egress proxy keeps, which the sandbox
cannot falsify. In Cilium mode it has only the hosts that pass through the proxy.
Standard error says what is missing, and why.`,
		Example: `  paddock history my-box`,
		Args:    needs(1, 1, "name one sandbox", "my-box"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return clusterFlags.withSandbox(cmd, args[0], func(ctx context.Context, sandbox *client.Sandbox) error {
				found, err := sandbox.History(ctx)
				if err != nil {
					return err
				}
				history := historyJSON{Commands: describeProcesses(found.Commands), Hosts: []visitJSON{}, Missing: found.Missing}
				for _, visit := range found.Visits {
					history.Hosts = append(history.Hosts, visitJSON(visit))
				}
				for _, missing := range found.Missing {
					notify(cmd, "part of the history is missing: %s", oneLine(missing))
				}
				if output.json {
					return printJSON(cmd.OutOrStdout(), history)
				}
				return history.table().print(cmd.OutOrStdout())
			})
		},
	}
	output.register(cmd)
	return cmd
}

func (h historyJSON) table() *table {
	type row struct {
		at                time.Time
		who, result, what string
	}
	var rows []row
	for _, command := range h.Commands {
		rows = append(rows, row{command.Started, command.Caller, command.state(), "ran " + display.Shorten(display.CommandLine(command.Args), 120)})
	}
	for _, visit := range h.Hosts {
		result, what := "denied", "looked up "+visit.Host
		if visit.Allowed {
			result = "allowed"
		}
		if visit.Port != 0 {
			what = "asked for " + net.JoinHostPort(visit.Host, strconv.Itoa(visit.Port))
		}
		if visit.Secret != "" {
			what = "used the secret " + visit.Secret + " at " + net.JoinHostPort(visit.Host, strconv.Itoa(visit.Port))
		}
		if !visit.Allowed {
			what += " (" + visit.Reason + ")"
		}
		if visit.Count > 1 {
			what += fmt.Sprintf(", %d times", visit.Count)
		}
		rows = append(rows, row{visit.First, "the sandbox", result, what})
	}
	slices.SortStableFunc(rows, func(a, b row) int { return a.at.Compare(b.at) })
	t := newTable(false, "TIME", "WHO", "RESULT", "WHAT")
	for _, r := range rows {
		t.add("", r.at.Local().Format(time.DateTime), r.who, r.result, r.what)
	}
	return t
}
