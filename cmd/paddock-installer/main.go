//go:build linux

// Command paddock-installer puts gVisor on the node that it runs on.
package main

import (
	"github.com/paddock-sandbox/paddock/installer"
	"github.com/paddock-sandbox/paddock/internal/runtime/daemon"
)

func main() { daemon.Main("installer", installer.Run) }
