//go:build linux

// Command paddock-wrapper stands between containerd's gVisor shim and runsc.
package main

import (
	"os"

	"github.com/paddock-sandbox/paddock/node/wrapper"
)

func main() { os.Exit(wrapper.Main(os.Args[1:])) }
