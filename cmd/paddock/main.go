// Command paddock runs code in sandboxes on a Kubernetes cluster.
package main

import (
	"os"

	"github.com/paddock-sandbox/paddock/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
