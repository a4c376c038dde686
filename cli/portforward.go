package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/paddock-sandbox/paddock/client"
)

func newPortForwardCommand(clusterFlags *clusterFlags) *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "port-forward [flags] NAME [LOCAL:]PORT...",
		Short: "Reach a sandbox's TCP ports from this machine",
		Long: `Forward local ports to a sandbox until Ctrl-C. This works under gVisor and Kata,
where kubectl's own does not. Whoever can connect to the local port gets in as you.`,
		Example: `  paddock port-forward my-box 8000
  paddock port-forward my-box :8000 15432:5432`,
		Args: needs(2, -1, "name a sandbox and a port", "my-box 8000"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return clusterFlags.withSandbox(cmd, args[0], func(ctx context.Context, sandbox *client.Sandbox) error {
				group, ctx := errgroup.WithContext(ctx)
				for _, ports := range args[1:] {
					listener, port, err := listenFor(address, ports)
					if err != nil {
						return err
					}
					context.AfterFunc(ctx, func() { _ = listener.Close() })
					fmt.Fprintf(cmd.OutOrStdout(), "Forwarding from %s -> %d\n", listener.Addr(), port)
					group.Go(func() error { return forwardAll(ctx, cmd, sandbox, listener, port) })
				}
				return group.Wait()
			})
		},
	}
	cmd.Flags().StringVar(&address, "address", "127.0.0.1", "local address to listen on")
	return cmd
}

// listenFor opens the local listener for one argument, and returns it with the sandbox's port. The argument is PORT,
// LOCAL:PORT, or :PORT for any free local port.
func listenFor(address, ports string) (net.Listener, int, error) {
	local, remote, two := strings.Cut(ports, ":")
	if !two {
		remote = local
	}
	port, err := strconv.ParseUint(remote, 10, 16)
	if _, localErr := strconv.ParseUint("0"+local, 10, 16); err != nil || localErr != nil || port == 0 || address == "" {
		return nil, 0, fmt.Errorf("cannot forward %q on %q; write PORT or LOCAL:PORT, with numbers up to 65535, and give --address a value", ports, address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"+local))
	if err != nil {
		return nil, 0, fmt.Errorf("%w; :%d takes any free port", err, port)
	}
	return listener, int(port), nil
}

func forwardAll(ctx context.Context, cmd *cobra.Command, sandbox *client.Sandbox, listener net.Listener, port int) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		go func() {
			if err := sandbox.Forward(ctx, conn, port); err != nil && ctx.Err() == nil {
				notify(cmd, "port %d: %s", port, oneLine(err.Error()))
			}
		}()
	}
}
