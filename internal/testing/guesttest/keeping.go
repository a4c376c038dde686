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

// Pod describes the pod that a guest from StartKeeping believes it runs in.
type Pod struct {
	UID, Node string
	Authority *nodecert.Authority
	// Dir holds the pod's folders. If it is empty, a temporary folder is used. Reusing a Dir simulates a container
	// restart.
	Dir string
}

// Keeping is a running guest that serves its save port.
type Keeping struct {
	Guest
	// Save is a client for the save port, which authenticates as the pod's node.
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
		// Do not call a guest that has exited, because another process may have its port by now.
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

// Deliver tells a guest started with --await-files that its files have arrived, and waits until it serves.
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
