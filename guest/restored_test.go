package guest_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/paddock-sandbox/paddock/guest"
	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/internal/clients/saveclient"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

func TestARestoredGuestBelongsToItsNewPodAndThaws(t *testing.T) {
	address, moveTo, frozen := guest.RestoredPort(t, authority, new(gate.Gate))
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

// A node that holds a pod for an alert does not wait for its freeze, so the memory can be saved with that call unread.
func TestAFreezeThatWasSentToTheOldPodIsRefusedInTheNewOne(t *testing.T) {
	address, moveTo, frozen := guest.RestoredPort(t, authority, new(gate.Gate))
	certificate := guesttest.Certificate(t, authority, "node-a")
	conn := must(tls.Dial("tcp", address.String(), &tls.Config{
		Certificates: []tls.Certificate{certificate}, InsecureSkipVerify: true, //nolint:gosec // The guest's certificate is self-signed.
	}))
	defer conn.Close()
	moveTo("new", "node-a")
	if frozen() {
		t.Fatal("it did not thaw in the new pod")
	}

	request := httptest.NewRequest(http.MethodPost, guestwire.FreezePath, nil)
	check(t, request.Write(conn))
	response := must(http.ReadResponse(bufio.NewReader(conn), request))
	defer response.Body.Close()
	if response.StatusCode != http.StatusConflict || frozen() {
		t.Errorf("the old pod's freeze got %s, and the sandbox is frozen: %v", response.Status, frozen())
	}
}

// The memory can also be saved while the freeze waits for the guest's work to end.
func TestAFreezeThatEndsInTheNewPodIsUndone(t *testing.T) {
	var work gate.Gate
	address, moveTo, frozen := guest.RestoredPort(t, authority, &work)
	in := func(pod string) saveclient.Guest {
		return saveclient.Guest{Address: address, PodUID: pod, Certificate: guesttest.Certificate(t, authority, "node-a")}
	}
	check(t, in("old").Post(t.Context(), guestwire.ThawPath))

	freezeEnded := make(chan error, 1)
	check(t, work.Do(func() error {
		go func() { freezeEnded <- in("old").Freeze(context.WithoutCancel(t.Context()), false) }()
		eventually(t, "the freeze to close the gate", func() bool {
			closed := true
			work.DoIfOpen(func() { closed = false })
			return closed
		})
		moveTo("new", "node-a")
		_, err := in("new").Activity(t.Context())
		return err
	}))
	check(t, <-freezeEnded)
	if frozen() {
		t.Error("it stays frozen in the new pod, whose node will never thaw it")
	}
}
