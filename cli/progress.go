package cli

import (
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
