package cli

import (
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
)

// showProgress prints why a claim is waiting, at most once a second, so that a
// quick claim prints nothing. Nothing is printed after stop returns.
func showProgress(cmd *cobra.Command) (report func(client.ClaimStatus), stop func()) {
	var latest atomic.Pointer[client.ClaimStatus]
	latest.Store(&client.ClaimStatus{Reason: "Pending", Message: "the controller has not answered yet"})
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
				if status := latest.Swap(nil); status != nil {
					notify(cmd, "waiting for a sandbox: %s: %s", status.Reason, status.Message)
				}
			}
		}
	}()
	return func(status client.ClaimStatus) { latest.Store(&status) }, func() { done <- struct{}{} }
}
