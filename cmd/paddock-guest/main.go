// Command paddock-guest is PID 1 inside a sandbox.
package main

import (
	"os"

	"github.com/paddock-sandbox/paddock/guest"
)

func main() {
	os.Exit(guest.Main(os.Args[1:]))
}
