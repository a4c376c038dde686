package client_test

import (
	"context"
	"errors"
	"log"
	"os"
	"strings"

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
