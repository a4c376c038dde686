// Command paddock-controller runs Paddock's controller.
package main

import (
	"github.com/paddock-sandbox/paddock/controller"
	"github.com/paddock-sandbox/paddock/internal/runtime/daemon"
)

func main() { daemon.Main("controller", controller.Run) }
