// Command paddock-router carries authorised traffic into sandboxes.
package main

import (
	"github.com/paddock-sandbox/paddock/internal/runtime/daemon"
	"github.com/paddock-sandbox/paddock/router"
)

func main() { daemon.Main("router", router.Run) }
