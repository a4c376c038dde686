package guesttest

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"net/netip"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/clients/saveclient"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
)

// The keys of the folders that StartKeeping always keeps.
const (
	WorkKey  = "work"
	StateKey = "state"
)

// Pod is what a guest that keeps folders is told of its pod.
type Pod struct {
	UID, Node string
	Authority *nodecert.Authority
	// Dir holds the pod's folders, and is new unless it is set. Using it again is like restarting the container.
	Dir string
}

// Keeping is a running guest that serves its save port.
type Keeping struct {
	Guest
	// Save calls it as the pod's own node.
	Save saveclient.Guest
	logs *logs
}

// StartKeeping is Start for a guest that keeps its work folder and its state folder.
// With --await-files among args, URL is empty until Deliver.
func StartKeeping(t testing.TB, pod Pod, args ...string) *Keeping {
	t.Helper()
	if pod.Dir == "" {
		pod.Dir = t.TempDir()
	}
	root, state := filepath.Join(pod.Dir, WorkKey), filepath.Join(pod.Dir, StateKey)
	cmd := Command(t, append([]string{
		"serve", "--root", root, "--bind", "127.0.0.1", "--port", "0", "--save-port", "0",
		"--state-dir", state, "--keep", WorkKey + "=" + root, "--keep", StateKey + "=" + state,
	}, args...)...)
	cmd.Env = append(cmd.Environ(),
		egresswire.EnvPodUID+"="+pod.UID, guestwire.EnvNode+"="+pod.Node, guestwire.EnvAuthority+"="+pod.Authority.PEM())
	k := &Keeping{Guest: Guest{Root: root, Cmd: cmd}, logs: launch(t, cmd)}
	k.Save = saveclient.Guest{PodUID: pod.UID, Certificate: Certificate(t, pod.Authority, pod.Node)}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		// Once the guest has ended, its port may be another's.
		if cmd.ProcessState == nil && k.Save.Post(ctx, guestwire.StopPath) != nil {
			_ = cmd.Process.Kill()
		}
		_ = cmd.Wait()
	})
	k.Save.Address = netip.MustParseAddrPort(k.logs.nextAddress(t))
	if !slices.Contains(args, "--await-files") {
		k.AwaitPort(t)
	}
	return k
}

// Deliver ends the wait for files.
func (k *Keeping) Deliver(t testing.TB) {
	t.Helper()
	if err := k.Save.Post(t.Context(), guestwire.StartPath); err != nil {
		t.Fatal(err)
	}
	k.AwaitPort(t)
}

// AwaitPort sets URL, once the guest serves its port.
func (k *Keeping) AwaitPort(t testing.TB) {
	t.Helper()
	if k.URL == "" {
		k.URL = "http://" + k.logs.nextAddress(t)
	}
}

// Certificate returns a new key, with the authority's certificate for name.
func Certificate(t testing.TB, authority *nodecert.Authority, name string) tls.Certificate {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	issued, err := authority.Issue(name, public)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := nodecert.Pair(issued, key)
	if err != nil {
		t.Fatal(err)
	}
	return pair
}
