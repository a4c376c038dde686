// Command paddock-builder builds templates' images in sandboxes.
package main

import (
	"github.com/paddock-sandbox/paddock/builder"
	"github.com/paddock-sandbox/paddock/internal/runtime/daemon"
)

func main() { daemon.Main("builder", builder.Run) }
