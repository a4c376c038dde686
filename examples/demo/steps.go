package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/client"
)

var (
	//go:embed sales.csv
	salesCSV string
	//go:embed revenue.py
	revenueScript string
	//go:embed reach_api.py
	reachAPIScript string
)

const wantRevenue = "region,revenue\nnorth,2200\neast,2140\nwest,1740\nsouth,1170\n"

// analyseSales does the job and returns when its first output arrived.
func analyseSales(ctx context.Context, sandbox *client.Sandbox) (time.Time, error) {
	fmt.Println("Uploading sales.csv and revenue.py")
	for name, content := range map[string]string{"sales.csv": salesCSV, "revenue.py": revenueScript} {
		if err := sandbox.Upload(ctx, name, strings.NewReader(content)); err != nil {
			return time.Time{}, err
		}
	}

	fmt.Println("Running python3 revenue.py")
	var live liveOutput
	if err := execute(ctx, sandbox, &live, "python3", "revenue.py"); err != nil {
		return time.Time{}, err
	}
	if live.first.IsZero() {
		return time.Time{}, errors.New("revenue.py printed nothing")
	}

	fmt.Println("Downloading revenue.csv")
	var revenue strings.Builder
	if err := sandbox.Download(ctx, "revenue.csv", io.MultiWriter(&revenue, &live)); err != nil {
		return time.Time{}, err
	}
	if revenue.String() != wantRevenue {
		return time.Time{}, fmt.Errorf("revenue.csv holds %q, not %q", revenue.String(), wantRevenue)
	}
	return live.first, nil
}

func checkKernel(ctx context.Context, sandbox *client.Sandbox) error {
	fmt.Println("Asking the sandbox which kernel it runs on")
	var report strings.Builder
	if err := execute(ctx, sandbox, io.MultiWriter(&report, &liveOutput{}), "uname", "-sr"); err != nil {
		return err
	}
	if !strings.Contains(report.String(), "gvisor") {
		return fmt.Errorf("the kernel is not gVisor: %q", report.String())
	}
	return nil
}

func checkAPIUnreachable(ctx context.Context, sandbox *client.Sandbox) error {
	fmt.Println("Trying to reach the Kubernetes API from inside")
	var report strings.Builder
	if err := execute(ctx, sandbox, io.MultiWriter(&report, &liveOutput{}), "python3", "-c", reachAPIScript); err != nil {
		return err
	}
	if !strings.HasPrefix(report.String(), "unreachable:") {
		return errors.New("the sandbox is not fenced; check that the cluster's network plugin enforces NetworkPolicy")
	}
	return nil
}

// execute runs a command that must succeed.
func execute(ctx context.Context, sandbox *client.Sandbox, stdout io.Writer, args ...string) error {
	result, err := sandbox.Exec(ctx, client.Command{Args: args, Timeout: time.Minute, Stdout: stdout, Stderr: os.Stderr})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s exited with code %d", args[0], result.ExitCode)
	}
	return err
}

// liveOutput prints a stream, indented, as it arrives.
type liveOutput struct {
	first   time.Time
	midLine bool
}

func (l *liveOutput) Write(p []byte) (int, error) {
	if l.first.IsZero() {
		l.first = time.Now()
	}
	for line := range strings.Lines(string(p)) {
		if !l.midLine {
			fmt.Print("  ")
		}
		fmt.Print(line)
		l.midLine = !strings.HasSuffix(line, "\n")
	}
	return len(p), nil
}
