// Command conformance tests the sandbox cluster that the kubeconfig names.
package main

import (
	"os"

	"github.com/paddock-sandbox/paddock/conformance"
)

func main() {
	conformance.Main(os.Args[1:])
}
