package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	guesttest.RunIfGuest()
	m.Run()
}

// The guest here is a plain process, so a script plays uname and a listener
// plays the API. `make demo` is the run on a real sandbox.
func TestDemoPassesOnlyWhenEveryCheckDoes(t *testing.T) {
	decoy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer decoy.Close()
	host, port, _ := net.SplitHostPort(decoy.Addr().String())
	cluster, bin := testenv.Start(t), t.TempDir()
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	stand := fakerouter.Start(t, cluster, namespace)
	t.Setenv("KUBECONFIG", stand.Kubeconfig)
	t.Setenv("KUBERNETES_SERVICE_HOST", "") // The guest has it now; the client must not think it is in a pod.

	expect := func(kernel, failure string) {
		t.Helper()
		if err := os.WriteFile(filepath.Join(bin, "uname"), []byte("#!/bin/sh\necho "+kernel), 0o755); err != nil {
			t.Fatal(err)
		}
		err := run(t.Context())
		if (err == nil) != (failure == "") || err != nil && !strings.Contains(err.Error(), failure) || len(stand.Claims(t)) != 0 {
			t.Errorf("got %v, want %q; claims left: %d", err, failure, len(stand.Claims(t)))
		}
	}
	expect("Linux 6.1.0", "the kernel is not gVisor")
	expect("Linux 4.19.0-gvisor", "not fenced")
	_ = decoy.Close()
	expect("Linux 4.19.0-gvisor", "")
	salesCSV += "west,hay,1,6\n"
	expect("Linux 4.19.0-gvisor", "revenue.csv holds")
	salesCSV = strings.TrimSuffix(salesCSV, "west,hay,1,6\n")
}
