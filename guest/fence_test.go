package guest_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// fenced plays egress on a loopback address of its own, with its canary closed. It knows one pod, and counts how often
// it has refused another.
func fenced(t *testing.T, address, knownPod string) (refusals *atomic.Int32) {
	listener, refusals := must(net.Listen("tcp", fmt.Sprint(address, ":", egresswire.CheckPort))), new(atomic.Int32)
	t.Cleanup(func() { listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get(egresswire.CheckPodParam) != knownPod {
				refusals.Add(1)
				w.WriteHeader(http.StatusForbidden)
				return
			}
			w.Header().Set(egresswire.HeaderReplica, address)
			w.Header().Set(egresswire.HeaderProcess, "one")
			w.WriteHeader(http.StatusNoContent)
		}))
	}()
	return refusals
}

// unfenced is like fenced, but has its canary open. It counts the canary's connections.
func unfenced(t *testing.T, address, knownPod string) (canary net.Listener, knocks *atomic.Int32) {
	fenced(t, address, knownPod)
	canary, knocks = must(net.Listen("tcp", fmt.Sprint(address, ":", egresswire.CanaryPort))), new(atomic.Int32)
	t.Cleanup(func() { canary.Close() })
	go func() {
		for {
			conn, err := canary.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			knocks.Add(1)
		}
	}()
	return canary, knocks
}

func inPod(t *testing.T, args ...string) *exec.Cmd {
	cmd := guesttest.Command(t, args...)
	cmd.Env = append(cmd.Environ(), egresswire.EnvPodUID+"=uid")
	return cmd
}

func TestNothingRunsOrListensBeforeTheFenceHolds(t *testing.T) {
	const address = "127.0.3.1"
	canary, knocks := unfenced(t, address, "uid")
	ran := filepath.Join(t.TempDir(), "ran")
	serve := inPod(t, "serve", "--root", t.TempDir(), "--bind", address, "--egress", address, "--", "touch", ran)
	check(t, serve.Start())
	eventually(t, "the guest has tried several times", func() bool { return knocks.Load() > 6 })
	if _, err := os.Stat(ran); err == nil {
		t.Error("the command ran")
	}
	if conn, err := net.Dial("tcp", address+":8888"); err == nil {
		conn.Close()
		t.Error("the guest listens")
	}
	canary.Close()
	check(t, serve.Wait())
	must(os.Stat(ran))
	check(t, inPod(t, "fence", "--egress", address).Run())
}

// An init container that exits with 0 lets the others start.
func TestAnInterruptedCheckDoesNotPass(t *testing.T) {
	_, knocks := unfenced(t, "127.0.3.2", "uid")
	cmd := inPod(t, "fence", "--egress", "127.0.3.2")
	check(t, cmd.Start())
	eventually(t, "the check has begun", func() bool { return knocks.Load() > 0 })
	check(t, cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("got %v", err)
	}
}

func TestAnOpenFenceEndsTheGuestWithTheFix(t *testing.T) {
	t.Parallel()
	unfenced(t, "127.0.3.3", "uid")
	cmd := inPod(t, "serve", "--root", t.TempDir(), "--bind", "127.0.3.3", "--egress", "127.0.3.3", "--", "true")
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != egresswire.ExitCheckFailed || !strings.Contains(string(out), "fence check") || !strings.Contains(string(out), "Use a CNI that enforces") {
		t.Errorf("%v: %s", cmd.ProcessState, out)
	}
}
