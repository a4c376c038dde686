package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
)

type historyJSON struct {
	Commands []processJSON `json:"commands"`
	Hosts    []visitJSON   `json:"hosts"`
	// Missing says why either list could not be read.
	Missing []string `json:"missing,omitempty"`
}

type visitJSON struct {
	Host    string    `json:"host"`
	Port    int       `json:"port,omitempty"`
	Allowed bool      `json:"allowed"`
	Reason  string    `json:"reason"`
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
itself, which this wakes, so hostile code can falsify them. The hosts come from the
egress proxy's logs, which it cannot; reading those takes get on pods/log in
Paddock's namespace. If only one of the two can be read, standard error says so.`,
		Example: `  paddock history my-box`,
		Args:    needs(1, 1, "name one sandbox", "my-box"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return clusterFlags.withSandbox(cmd, args[0], func(ctx context.Context, sandbox *client.Sandbox) error {
				commands, commandsErr := sandbox.Commands(ctx)
				visits, visitsErr := sandbox.Visits(ctx)
				if commandsErr != nil && visitsErr != nil {
					return errors.Join(commandsErr, visitsErr)
				}
				history := historyJSON{Commands: describeProcesses(commands), Hosts: []visitJSON{}}
				for _, visit := range visits {
					history.Hosts = append(history.Hosts, visitJSON(visit))
				}
				if err := errors.Join(commandsErr, visitsErr); err != nil {
					history.Missing = []string{err.Error()}
					notify(cmd, "part of the history is missing: %s", oneLine(err.Error()))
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
		rows = append(rows, row{command.Started, command.Caller, command.state(), "ran " + shorten(commandLine(command.Args), 120)})
	}
	for _, visit := range h.Hosts {
		result, what := "denied", "looked up "+visit.Host
		if visit.Allowed {
			result = "allowed"
		}
		if visit.Port != 0 {
			what = "asked for " + net.JoinHostPort(visit.Host, strconv.Itoa(visit.Port))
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
