// Command demo does a small data job in a warm sandbox, and checks from inside
// that the sandbox is isolated. It uses the cluster that KUBECONFIG names.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/client"
)

const (
	namespace = "agent-sandbox"
	pool      = "python-sandbox-pool"
)

const whatNext = `
Try next:
  bin/paddock run -n agent-sandbox -- python3 -c 'print(6*7)'
  export KUBECONFIG=$PWD/.lab/kubeconfig PATH=$PWD/.lab/bin:$PATH
  kubectl -n agent-sandbox get sandboxwarmpools,sandboxes,pods
  make lab-down
This program is in examples/demo, and docs/using.md explains the SDK.
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "demo failed:", err)
		os.Exit(1)
	}
	fmt.Print(whatNext)
}

func run(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	paddock, err := client.New(client.Options{})
	if err != nil {
		return err
	}
	defer paddock.Close()

	fmt.Printf("Claiming a sandbox from pool %s/%s\n", namespace, pool)
	began := time.Now()
	sandbox, err := paddock.Claim(ctx, client.ClaimOptions{
		Namespace: namespace,
		Pool:      pool,
		Progress:  func(s client.ClaimStatus) { fmt.Printf("  waiting: %s: %s\n", s.Reason, s.Message) },
	})
	if err != nil {
		return err
	}
	claimed := time.Now()
	defer func() { err = errors.Join(err, sandbox.Release(ctx)) }()
	if !sandbox.Warm() {
		return fmt.Errorf("the sandbox started cold; wait until `kubectl -n %s get sandboxwarmpools` shows ready spares", namespace)
	}
	fmt.Printf("  got %s, warm\n", sandbox.Name())

	firstOutput, err := analyseSales(ctx, sandbox)
	if err != nil {
		return err
	}
	if err := checkKernel(ctx, sandbox); err != nil {
		return err
	}
	if err := checkAPIUnreachable(ctx, sandbox); err != nil {
		return err
	}
	fmt.Printf("\nClaim time:           %d ms\n", claimed.Sub(began).Milliseconds())
	fmt.Printf("Time to first output: %d ms (claim, two uploads and Python's start)\n", firstOutput.Sub(began).Milliseconds())
	return nil
}
