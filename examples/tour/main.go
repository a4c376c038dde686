// Command tour does a whole job through the SDK. Run it from the repository's root, with the lab's kubeconfig.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/paddock-sandbox/paddock/client"
)

func main() {
	if err := tour(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func tour(ctx context.Context) (err error) {
	paddock, err := client.New(client.Options{})
	if err != nil {
		return err
	}
	defer paddock.Close()
	box, err := paddock.Claim(ctx, client.ClaimOptions{Pool: "python-sandbox-pool"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Release(ctx)) }()

	if err := box.UploadDir(ctx, "examples/analysis", ".", client.CopyOptions{}); err != nil {
		return err
	}
	if err := run(ctx, box, "python3 total.py < sales.csv | sort | tee totals.txt"); err != nil {
		return err
	}
	if err := paddock.Allow(ctx, client.AllowOptions{Domain: "allowed.example.test"}); err != nil {
		return err
	}
	if err := run(ctx, box, "curl -fsS http://allowed.example.test"); err != nil {
		return err
	}
	if err := sleepAndWake(ctx, box); err != nil {
		return err
	}
	if err := box.Download(ctx, "totals.txt", os.Stdout); err != nil {
		return err
	}
	return printHistory(ctx, box)
}

func run(ctx context.Context, box *client.Sandbox, line string) error {
	result, err := box.Exec(ctx, client.Command{Args: []string{"sh", "-c", line}, Stdout: os.Stdout, Stderr: os.Stderr})
	if err == nil && result.ExitCode != 0 {
		return fmt.Errorf("%s: exit code %d", line, result.ExitCode)
	}
	return err
}

func sleepAndWake(ctx context.Context, box *client.Sandbox) error {
	waiter, err := box.Start(ctx, client.Command{Args: []string{"sh", "-c", "until [ -e awake ]; do sleep 0.1; done; echo the process is intact"}})
	if err != nil {
		return err
	}
	memory, err := box.Suspend(ctx)
	if lossy, ok := errors.AsType[*client.LossyError](err); ok && !lossy.Files {
		// Without memory sleep the process would end. This one can be spared.
		memory, err = box.SuspendAndDiscard(ctx)
	}
	if err != nil {
		return err
	}
	if _, err := box.Resume(ctx); err != nil {
		return err
	}
	if !memory.Kept {
		fmt.Println("only the files were saved")
		return nil
	}
	if err := run(ctx, box, "touch awake"); err != nil {
		return err
	}
	_, err = waiter.Wait(ctx, os.Stdout, os.Stderr)
	return err
}

func printHistory(ctx context.Context, box *client.Sandbox) error {
	commands, commandsErr := box.Commands(ctx)
	for _, command := range commands {
		fmt.Printf("%q ran %q\n", command.Caller, command.Args)
	}
	visits, visitsErr := box.Visits(ctx)
	for _, visit := range visits {
		fmt.Printf("asked for %q, port %d: allowed is %t\n", visit.Host, visit.Port, visit.Allowed)
	}
	return errors.Join(commandsErr, visitsErr)
}
