// Package storetest runs an S3 store for tests.
package storetest

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/testing/seaweed"
)

// Start runs a real SeaweedFS on loopback and returns its endpoint.
func Start(t *testing.T) string {
	program, err := exec.LookPath(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), seaweed.Program))
	if err != nil {
		t.Skip("not run: it needs SeaweedFS. Run make test with micromamba on PATH")
	}
	dir, ports := t.TempDir(), freePorts(t)
	must(t, seaweed.Prepare(dir))
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, seaweed.Args(dir, ports)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &log, &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait()
		for _, port := range ports {
			sockets, _ := filepath.Glob(fmt.Sprintf("/tmp/seaweedfs-*-%d.sock", port))
			for _, socket := range sockets {
				_ = os.Remove(socket)
			}
		}
		if t.Failed() {
			t.Logf("SeaweedFS's log ends:\n%s", log.Bytes()[max(0, log.Len()-4000):])
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for seaweed.CreateBucket(ctx, ports) != nil {
		must(t, ctx.Err())
		time.Sleep(100 * time.Millisecond)
	}
	return "http://" + ports.S3Address()
}

func freePorts(t *testing.T) (ports seaweed.Ports) {
	for i := range ports {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(t, err)
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
