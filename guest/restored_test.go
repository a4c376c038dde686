package guest_test

import (
	"net/http"
	"testing"

	"github.com/paddock-sandbox/paddock/guest"
	"github.com/paddock-sandbox/paddock/internal/clients/saveclient"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
)

func TestARestoredGuestBelongsToItsNewPodAndThaws(t *testing.T) {
	address, moveTo, frozen := guest.RestoredPort(t, authority)
	ask := func(uid, node string) error {
		_, err := saveclient.Guest{Address: address, PodUID: uid, Certificate: guesttest.Certificate(t, authority, node)}.Activity(t.Context())
		return err
	}
	check(t, ask("old", "node-a"))
	if !frozen() {
		t.Error("it thawed in the old pod")
	}
	moveTo("new", "node-b")
	check(t, ask("new", "node-b"))
	wantRefusal(t, "the old node's call", ask("new", "node-a"), http.StatusForbidden)
	if ask("old", "node-b") == nil || frozen() {
		t.Errorf("it passes for the old pod, or is still frozen: %v", frozen())
	}
}
