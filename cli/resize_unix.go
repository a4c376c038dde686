//go:build unix

package cli

import (
	"os"
	"os/signal"
	"syscall"
)

func notifyOfResizes(changes chan<- os.Signal) { signal.Notify(changes, syscall.SIGWINCH) }
