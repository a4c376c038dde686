package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/paddock-sandbox/paddock/console"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/runtime/flagrange"
)

func newUICommand(clusterFlags *clusterFlags) *cobra.Command {
	var noOpen bool
	var port int
	cmd := &cobra.Command{
		Use:   "ui [flags]",
		Short: "Look at sandboxes, and work with them, in a browser",
		Long: `Serve a console on 127.0.0.1 until Ctrl-C, and open it in the browser. It acts with
your kubeconfig and installs nothing. Anyone on this machine who has the link acts as you.

It shows every namespace if you may list them all, and otherwise the context's.
With -n, it shows that one alone.`,
		Example: `  paddock ui
  paddock ui -n agent-sandbox --no-open --port 7070`,
		Args: needs(0, 0, "this takes only flags", "--no-open"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flagrange.Check("--port", port, 0, 65535); err != nil {
				return err
			}
			log.SetLogger(logr.Discard())
			return clusterFlags.with(cmd, func(ctx context.Context, c *cluster) error {
				server, err := console.Listen(ctx, console.Options{
					Config: c.config, SDK: c.client, Namespace: c.namespace, OnlyNamespace: cmd.Flags().Changed("namespace"), Port: port,
					Router: routerconn.Options{URL: clusterFlags.routerURL, Namespace: clusterFlags.routerNamespace},
				})
				if err != nil {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), server.Link())
				notify(cmd, "the console is at that link until Ctrl-C; keep the link to yourself")
				if !noOpen {
					page, err := writeLaunchPage(server.Link())
					if err != nil {
						return fmt.Errorf("prepare the browser's first page (--no-open needs none): %w", err)
					}
					defer os.Remove(page)
					go openBrowser(cmd, page)
				}
				return server.Serve()
			})
		},
	}
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	cmd.Flags().IntVar(&port, "port", 0, "local port to listen on (default: any free one)")
	return cmd
}

// writeLaunchPage writes a private HTML file that redirects to the link, and returns its path. The link is a
// credential, so it must not be on the browser's command line, which other users of the machine can read.
func writeLaunchPage(link string) (path string, err error) {
	file, err := os.CreateTemp("", "paddock-ui-*.html")
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintf(file, `<!doctype html><meta http-equiv="refresh" content="0;url=%s">`, link)
	return file.Name(), errors.Join(err, file.Close())
}

// openBrowser opens the page in the default browser. It may block until the browser is closed.
func openBrowser(cmd *cobra.Command, page string) {
	opener := exec.Command("xdg-open", page)
	switch runtime.GOOS {
	case "darwin":
		opener = exec.Command("open", page)
	case "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", page)
	}
	if err := opener.Run(); err != nil && cmd.Context().Err() == nil {
		notify(cmd, "no browser could be started, so open the link yourself: %v", err)
	}
}
