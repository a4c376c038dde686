package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
)

// processJSON is how -o json prints a process.
type processJSON struct {
	ID      string    `json:"id,omitempty"`
	Args    []string  `json:"args"`
	Caller  string    `json:"caller"`
	Started time.Time `json:"started"`
	// ExitCode is absent while the process runs.
	ExitCode *int `json:"exitCode,omitempty"`
	// Reason and Message are set if the process or one of its children was killed for exceeding a limit of the sandbox.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

func describeProcesses(infos []client.ProcessInfo) []processJSON {
	list := []processJSON{}
	for _, info := range infos {
		process := processJSON{ID: info.ID, Args: info.Args, Caller: info.Caller, Started: info.Started}
		if info.Result != nil {
			process.ExitCode, process.Reason, process.Message = &info.Result.ExitCode, info.Result.Reason, info.Result.Message
		}
		list = append(list, process)
	}
	return list
}

func (p processJSON) state() string {
	if p.ExitCode == nil {
		return "running"
	}
	if p.Reason != "" {
		return fmt.Sprintf("exit %d (%.20s)", *p.ExitCode, p.Reason)
	}
	return "exit " + strconv.Itoa(*p.ExitCode)
}

func newPsCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	cmd := &cobra.Command{
		Use:     "ps [flags] NAME",
		Short:   "List the processes that exec -d has started",
		Example: `  paddock ps my-box`,
		Args:    needs(1, 1, "name one sandbox", "my-box"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return clusterFlags.withSandbox(cmd, args[0], func(ctx context.Context, sandbox *client.Sandbox) error {
				infos, err := sandbox.Processes(ctx)
				if err != nil {
					return err
				}
				processes, t := describeProcesses(infos), newTable(false, "ID", "STATE", "AGE", "COMMAND")
				for _, process := range processes {
					t.add("", process.ID, process.state(), display.Age(process.Started), display.Shorten(display.CommandLine(process.Args), 100))
				}
				return show(cmd, output, processes, t, "no background processes; start one with `paddock exec -d`")
			})
		},
	}
	output.register(cmd)
	return cmd
}

func newAttachCommand(clusterFlags *clusterFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "attach [flags] NAME ID",
		Short: "Stream a background process's output until it ends",
		Long: `Print what a background process has written, up to its latest MiB, then follow it,
and exit with its code. Ctrl-C leaves the process running.`,
		Example: `  paddock attach my-box "$id"`,
		Args:    needs(2, 2, "name a sandbox and an ID from `paddock ps`", "my-box x7k2m9qd"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return clusterFlags.withSandbox(cmd, args[0], func(ctx context.Context, sandbox *client.Sandbox) error {
				result, err := sandbox.Process(args[1]).Wait(ctx, cmd.OutOrStdout(), cmd.ErrOrStderr())
				if lost, ok := errors.AsType[*client.OutputLostError](err); ok {
					notify(cmd, "%v", lost)
					err = nil
				}
				return outcome(result, err)
			})
		},
	}
}

// signals maps names to Linux's signal numbers. Package syscall would give the local system's, which may differ.
var signals = map[string]int{"HUP": 1, "INT": 2, "QUIT": 3, "KILL": 9, "USR1": 10, "USR2": 12, "TERM": 15, "CONT": 18, "STOP": 19}

func newKillCommand(clusterFlags *clusterFlags) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:     "kill [flags] NAME ID",
		Short:   "Signal a background process and its group",
		Example: `  paddock kill my-box "$id" -s KILL`,
		Args:    needs(2, 2, "name a sandbox and an ID from `paddock ps`", "my-box x7k2m9qd"),
		RunE: func(cmd *cobra.Command, args []string) error {
			number, err := strconv.Atoi(name)
			if err != nil {
				number = signals[strings.TrimPrefix(strings.ToUpper(name), "SIG")]
			}
			if number == 0 {
				return fmt.Errorf("there is no signal %q; give its number, or a name such as TERM, INT or KILL", name)
			}
			return clusterFlags.withSandbox(cmd, args[0], func(ctx context.Context, sandbox *client.Sandbox) error {
				return sandbox.Process(args[1]).Signal(ctx, client.Signal(number))
			})
		},
	}
	cmd.Flags().StringVarP(&name, "signal", "s", "TERM", "the signal's name or number")
	return cmd
}
