// Command paddock-node puts the seccomp profiles on the node that it runs on.
package main

import (
	"github.com/paddock-sandbox/paddock/internal/runtime/daemon"
	"github.com/paddock-sandbox/paddock/node"
)

func main() { daemon.Main("node", node.Run) }
