package client_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/client"
)

func Example() {
	if err := sortNames(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func sortNames(ctx context.Context) (err error) {
	paddock, err := client.New(client.Options{})
	if err != nil {
		return err
	}
	defer paddock.Close()

	sandbox, err := paddock.Claim(ctx, client.ClaimOptions{Namespace: "agent-sandbox", Pool: "python-sandbox-pool"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sandbox.Release(ctx)) }()

	if err := sandbox.Upload(ctx, "names", strings.NewReader("roan\nbay\n")); err != nil {
		return err
	}
	result, err := sandbox.Exec(ctx, client.Command{Args: []string{"sort", "-o", "sorted", "names"}, Stderr: os.Stderr})
	if err != nil {
		return err
	}
	log.Println("exit code", result.ExitCode)
	return sandbox.Download(ctx, "sorted", os.Stdout)
}

// claim stands for the start of the example above.
func claim(ctx context.Context) (sandbox *client.Sandbox, release func()) {
	paddock := must(client.New(client.Options{}))
	sandbox = must(paddock.Claim(ctx, client.ClaimOptions{Namespace: "agent-sandbox", Pool: "python-sandbox-pool"}))
	return sandbox, func() {
		_ = sandbox.Release(ctx)
		paddock.Close()
	}
}

func ExampleSandbox_Exec() {
	ctx := context.Background()
	sandbox, release := claim(ctx)
	defer release()

	result, err := sandbox.Exec(ctx, client.Command{
		Args:    []string{"sh", "-c", `read name; echo "$GREETING, $name"; exit 3`},
		Env:     []string{"GREETING=Hello"},
		Stdin:   strings.NewReader("roan\n"),
		Stdout:  os.Stdout,
		Timeout: time.Minute,
	})
	fmt.Println(result.ExitCode, err)
	// It prints:
	// Hello, roan
	// 3 <nil>
}

func ExampleSandbox_Start() {
	ctx := context.Background()
	sandbox, release := claim(ctx)
	defer release()

	started, err := sandbox.Start(ctx, client.Command{Args: []string{"echo", "done"}})
	if err != nil {
		log.Fatal(err)
	}
	// Any program that has the ID can do this, at any time.
	result, err := sandbox.Process(started.ID()).Wait(ctx, os.Stdout, os.Stderr)
	fmt.Println(result.ExitCode, err)
	// It prints:
	// done
	// 0 <nil>
}

func ExampleTerminal() {
	ctx := context.Background()
	sandbox, release := claim(ctx)
	defer release()

	var screen strings.Builder
	terminal := &client.Terminal{Size: client.TerminalSize{Rows: 40, Columns: 120}}
	_, err := sandbox.Exec(ctx, client.Command{Args: []string{"stty", "size"}, Terminal: terminal, Stdout: &screen})
	fmt.Printf("%q %v\n", screen.String(), err)
	// It prints:
	// "40 120\r\n" <nil>
}

func ExampleSandbox_Download() {
	ctx := context.Background()
	sandbox, release := claim(ctx)
	defer release()

	if err := sandbox.Download(ctx, "report.csv", os.Stdout); errors.Is(err, fs.ErrNotExist) {
		fmt.Println(errors.Unwrap(err))
	}
	// It prints:
	// cannot read "report.csv": no such file or directory
}
