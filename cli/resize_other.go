//go:build !unix

package cli

import "os"

func notifyOfResizes(chan<- os.Signal) {}
