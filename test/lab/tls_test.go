package lab_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// capture returns what crossed the node's pod network to and from the routers' ports while do ran.
func capture(t *testing.T, do func()) []byte {
	const file = "/var/log/capture.pcap"
	pid := labtest.InLab(t, "tcpdump -Z root -U --immediate-mode -i any -w "+file+" 'tcp port 8080 or tcp port 8443' >/dev/null 2>&1 </dev/null & echo $!")
	defer labtest.InLab(t, "kill "+pid+"; rm "+file)
	testenv.Eventually(t, func() error { _, err := os.Stat(labtest.OnNode(file)); return err })
	do()
	packets, err := os.ReadFile(labtest.OnNode(file))
	if err != nil {
		t.Fatal(err)
	}
	return packets
}

// Not parallel: other tests send tokens to the plain port on purpose.
func TestAClientInTheClusterPutsNoTokenOnTheWire(t *testing.T) {
	ns, _ := labtest.NewStarter(t)
	example := strings.ReplaceAll(labtest.File(t, "examples/client-job.yaml"), "namespace: agent-sandbox", "namespace: "+string(ns))
	run := func(manifests string) []byte {
		return capture(t, func() {
			ns.Apply(t, manifests)
			ns.Kubectl(t, "wait", "--for=condition=Complete", "job/hello", labtest.Patience)
			ns.Kubectl(t, "delete", "job/hello")
		})
	}
	// Every token of Kubernetes' starts with these letters, which encode the start of its header.
	token, hello := []byte("eyJhbGci"), []byte("router.paddock.internal")
	for name, manifests := range map[string]string{
		"the router's own token": example, "the pod's usual token": strings.Replace(example, "mountPath: /var/run/secrets/paddock.dev", "mountPath: /unused", 1),
	} {
		if packets := run(manifests); bytes.Contains(packets, token) || !bytes.Contains(packets, hello) {
			t.Errorf("with %s, %d bytes hold a token: %v; a TLS handshake: %v", name, len(packets), bytes.Contains(packets, token), bytes.Contains(packets, hello))
		}
	}
	plain := strings.Replace(example, "[run, ", `[run, "--router-url=http://sandbox-router-svc.`+string(labtest.Release)+`:8080", `, 1)
	if !bytes.Contains(run(plain), token) {
		t.Error("the capture shows no token even on the plain port, so it proves nothing")
	}
}

func TestCurlVerifiesTheRouterWithThePublishedAuthority(t *testing.T) {
	labtest.Require(t)
	authority := filepath.Join(t.TempDir(), "ca.crt")
	if err := os.WriteFile(authority, []byte(labtest.Follow(t, "docs/router.md", "TLS")), 0o600); err != nil {
		t.Fatal(err)
	}
	address := labtest.Serve(t, exec.Command("kubectl", "-n", string(labtest.Release), "port-forward", "--address=127.0.0.1", "service/sandbox-router-svc", ":8443"))
	if got := labtest.Output(t, exec.Command("curl", "-sS", "--cacert", authority, "https://"+address+"/healthz")); !strings.Contains(got, `"ok"`) {
		t.Errorf("got %q", got)
	}
}
