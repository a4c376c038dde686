// Command paddock-egress lets allowed traffic out of sandboxes.
package main

import (
	"github.com/paddock-sandbox/paddock/egress"
	"github.com/paddock-sandbox/paddock/internal/runtime/daemon"
)

func main() { daemon.Main("egress", egress.Run) }
