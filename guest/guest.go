// Package guest is PID 1 inside a sandbox: it runs commands and moves files
// for callers that the router lets in.
package guest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/files/selfcopy"
)

const usage = `Usage:
  paddock-guest serve --root DIR [--port 61997] [--bind ADDRESS] [--egress ADDRESS]
      [--memory-limit BYTES] [--disk-limit BYTES] [--folder-limit PATH=BYTES]... [--state-dir DIR]
      [--keep KEY=PATH]... [--save-port 61998] [--stop-grace 30s] [--await-files] [-- COMMAND [ARG...]]
  paddock-guest fence --egress ADDRESS
  paddock-guest install FILE
  paddock-guest seed FROM TO [FROM TO]...
  paddock-guest start USER COMMAND [ARG...]
  paddock-guest build scan INDEX | layer INDEX | run USER DIR COMMAND [ARG...] | copy OWNER MODE SOURCE DESTINATION
      | mkdir OWNER DIR | add-user NAME | account USER
  paddock-guest volume CALL
  paddock-guest hold
  paddock-guest inspect [ADDRESS:PORT...]
  paddock-guest take-memory
`

const (
	exitFailure = 1
	exitUsage   = 2
)

// Main runs the guest with the arguments after the program's name and returns
// its exit code. It reaps every child of the calling process.
func Main(args []string) int {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	switch {
	case len(args) > 0 && args[0] == "serve":
		opts, err := parseServeFlags(args[1:])
		if err != nil {
			fmt.Fprintf(os.Stderr, "%v\n%s", err, usage)
			return exitUsage
		}
		code, err := serve(opts)
		if err != nil {
			slog.Error("cannot serve", "error", err)
		}
		return code
	case len(args) > 0 && args[0] == "fence":
		check, err := parseFenceFlags(args[1:])
		if err != nil {
			fmt.Fprintf(os.Stderr, "%v\n%s", err, usage)
			return exitUsage
		}
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
		defer stop()
		return awaitFence(ctx, check)
	case len(args) == 2 && args[0] == "install":
		if err := selfcopy.To(args[1]); err != nil {
			slog.Error("cannot install", "error", err)
			return exitFailure
		}
		return 0
	case len(args) >= 3 && len(args)%2 == 1 && args[0] == "seed":
		for pair := range slices.Chunk(args[1:], 2) {
			if err := seed(pair[0], pair[1]); err != nil {
				slog.Error("cannot copy the image's work folder; mount a volume there", "folder", pair[0], "error", err)
				return exitFailure
			}
		}
		return 0
	case len(args) > 2 && args[0] == "start":
		return start(args[1], args[2:])
	case len(args) > 1 && args[0] == "build":
		return build(args[1:])
	case len(args) == 2 && args[0] == "volume":
		return volume(args[1])
	case len(args) == 1 && args[0] == "hold":
		// The pod is there to outlast its eviction, so only SIGKILL ends it.
		signal.Ignore(syscall.SIGTERM)
		for {
			time.Sleep(time.Hour)
		}
	case len(args) > 0 && args[0] == "inspect":
		return inspect(args[1:])
	case len(args) == 1 && args[0] == "take-memory":
		return takeMemory()
	default:
		fmt.Fprint(os.Stderr, usage)
		return exitUsage
	}
}
