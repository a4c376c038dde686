// Command benchmarks measures the sandbox cluster that the kubeconfig names.
package main

import (
	"os"

	"github.com/paddock-sandbox/paddock/benchmarks"
)

func main() {
	os.Exit(benchmarks.Main(os.Args[1:]))
}
