// Command paddock runs code in sandboxes on a Kubernetes cluster.
package main

import (
	"os"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no authorities' certificates of its own.

	"github.com/paddock-sandbox/paddock/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
