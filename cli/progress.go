package cli

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
)

// showProgress prints why a claim is waiting.
func showProgress(cmd *cobra.Command) (report func(client.ClaimStatus), stop func()) {
	return showWaiting(cmd, "a sandbox", &client.ClaimStatus{Reason: "Pending", Message: "the controller has not answered yet"})
}

// showWaiting prints what is awaited and why, at most once a second, so that a
// quick step prints nothing. Nothing is printed after stop returns.
func showWaiting(cmd *cobra.Command, what string, first *client.ClaimStatus) (report func(client.ClaimStatus), stop func()) {
	var latest atomic.Pointer[client.ClaimStatus]
	latest.Store(first)
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
				if status := latest.Swap(nil); status != nil && status.Reason == "" {
					notify(cmd, "waiting for %s", what)
				} else if status != nil {
					notify(cmd, "waiting for %s: %s: %s", what, status.Reason, oneLine(status.Message))
				}
			}
		}
	}()
	return func(status client.ClaimStatus) { latest.Store(&status) }, func() { done <- struct{}{} }
}

// meter counts a transfer's bytes. total is zero if it is not known.
type meter struct {
	bytes, total atomic.Int64
	stop         func()
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes.Add(int64(len(p)))
	return len(p), nil
}

// showTransfer prints the progress of a long transfer. On a terminal it updates one line in place. Otherwise it prints
// a new line every 5 seconds.
func showTransfer(cmd *cobra.Command) *meter {
	done, began := make(chan struct{}), time.Now()
	m := &meter{stop: func() { done <- struct{}{}; <-done }}
	every, start, end := 5*time.Second, "", "\n"
	if isTerminal(os.Stderr) {
		every, start, end = time.Second/2, "\r\x1b[K", ""
	}
	go func() {
		defer close(done)
		for erase := ""; ; erase = start {
			select {
			case <-done:
				fmt.Fprint(cmd.ErrOrStderr(), erase)
				return
			case <-time.After(every):
				copied, of := float64(m.bytes.Load())/(1<<20), ""
				if total := m.total.Load(); total > 0 {
					of = fmt.Sprintf(" of %.0f", float64(total)/(1<<20))
				}
				fmt.Fprintf(cmd.ErrOrStderr(), "%spaddock: copied %.0f%s MiB, at %.0f MiB/s%s", start, copied, of, copied/time.Since(began).Seconds(), end)
			}
		}
	}()
	return m
}
