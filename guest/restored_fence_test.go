package guest_test

import (
	"errors"
	"testing"

	"github.com/paddock-sandbox/paddock/guest"
	"github.com/paddock-sandbox/paddock/internal/runtime/fencecheck"
)

// inBackground starts work, and returns a function that waits for its result.
func inBackground(t *testing.T, work func() error) (result func() error) {
	ended := make(chan error, 1)
	go func() { ended <- work() }()
	return func() error {
		eventually(t, "the check to end", func() bool { return len(ended) > 0 })
		return <-ended
	}
}

// Egress refuses a pod that is being deleted, so such a pod's memory is saved with the check still running.
func TestAFenceCheckThatWasSavedStartsAgainInTheNextPod(t *testing.T) {
	const address = "127.0.3.4"
	refusals, moves := fenced(t, address, "third"), 0
	settle, moveTo := guest.RestoreWatch(t, nil, func() { moves++ })
	moveTo("second", address)
	result := inBackground(t, settle)
	eventually(t, "egress to refuse the second pod", func() bool { return refusals.Load() > 0 })
	moveTo("third", address)
	if err := result(); err != nil || moves != 1 {
		t.Errorf("got %v, and the guest moved in %d times", err, moves)
	}
}

func TestAFenceCheckAfterARestoreEndsWhenTheGuestIsToldToStop(t *testing.T) {
	const address = "127.0.3.5"
	refusals, stopped := fenced(t, address, "another"), make(chan struct{})
	settle, moveTo := guest.RestoreWatch(t, stopped, func() { t.Error("the guest moved in") })
	moveTo("second", address)
	result := inBackground(t, settle)
	eventually(t, "egress to refuse the pod", func() bool { return refusals.Load() > 0 })
	close(stopped)
	if result() == nil {
		t.Error("the check passed")
	}
}

func TestARestoredGuestChecksTheFenceOnlyIfItsNewPodAsks(t *testing.T) {
	const address = "127.0.3.6"
	unfenced(t, address, "second")
	moves := 0
	settle, moveTo := guest.RestoreWatch(t, nil, func() { moves++ })
	moveTo("second", address)
	if err := settle(); !errors.Is(err, fencecheck.ErrOpen) || moves != 0 {
		t.Errorf("with an open fence, got %v, and the guest moved in %d times", err, moves)
	}
	moveTo("third", "")
	if err := settle(); err != nil || moves != 1 {
		t.Errorf("with the check off, got %v, and the guest moved in %d times", err, moves)
	}
}
