// Package run runs external commands, retries until a check passes, and prints progress messages.
package run

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Progress tells the user what the lab is doing. Standard output is kept for results.
func Progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "lab: "+format+"\n", args...)
}

// Long announces a step that may take minutes, and repeats that it is still going until done is called.
func Long(step string) (done func()) {
	Progress("%s", step)
	ticker, ended := time.NewTicker(20*time.Second), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for start := time.Now(); ; {
			select {
			case <-ended:
				return
			case <-ticker.C:
				Progress("  still %s (%s)", step, time.Since(start).Round(time.Second))
			}
		}
	}()
	return func() { close(ended) }
}

// Output runs cmd and returns its standard output. An error includes the command line and everything that it printed.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, strings.TrimSpace(stderr.String()+stdout.String()))
	}
	return stdout.String(), nil
}

// Quiet runs cmd, whose output matters only if it fails.
func Quiet(cmd *exec.Cmd) error {
	_, err := Output(cmd)
	return err
}

// Until calls try until it succeeds. If time runs out first, it returns the last failure.
func Until(ctx context.Context, timeout time.Duration, try func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s", timeout))
	defer cancel()
	for {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}
