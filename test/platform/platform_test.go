// Package platform_test installs Paddock as the README says, and then gives it a gateway and a store, all over TLS.
package platform_test

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/seaweed"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const starter = labtest.Namespace("agent-sandbox")

var authority = filepath.Join(filepath.Dir(os.Getenv("KUBECONFIG")), "ca.crt")

func shell(t *testing.T, script string, env ...string) string {
	t.Helper()
	return labtest.Shell(t, append(os.Environ(), env...), "PATH=$PWD/bin:$PATH\n"+script)
}

func upgrade(t *testing.T, values ...string) {
	shell(t, "helm upgrade paddock charts/paddock -n agent-sandbox-system --reset-then-reuse-values --wait --set "+strings.Join(values, ","))
}

func TestPlatform(t *testing.T) {
	labtest.Require(t)
	if t.Run("the README's install", install) {
		t.Run("a gateway", gateway)
		t.Run("a store", store)
	}
}

// install runs inside the lab, where the README's registry is the lab's own.
func install(t *testing.T) {
	block := regexp.MustCompile("(?s)```sh\n(make images .*?)```").FindStringSubmatch(labtest.File(t, "README.md"))[1]
	// Nothing can be downloaded from in there. One architecture spares a second build of everything.
	shell(t, "go list -deps ./cmd/... ./hack/images >/dev/null; go list -C installer/gvisor -deps tool >/dev/null")
	env := []string{"PATH=" + os.Getenv("PATH"), "ARCH=" + runtime.GOARCH}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS"} {
		env = append(env, name+"="+shell(t, "go env "+name))
	}
	output := labtest.Lab(t, append(append([]string{"in", "--node=control-plane", "--", "env"}, env...), "bash", "-euc", block)...)
	t.Log(output)
	for image := range strings.FieldsSeq(labtest.Release.Get(t, "pods", "{.items[*].status.containerStatuses[*].imageID}")) {
		if !strings.HasPrefix(image, "registry.example.com/paddock/") {
			t.Errorf("a pod runs %s", image)
		}
	}
	t.Log(labtest.Follow(t, "docs/install.md", "Checking it"))
}

func gateway(t *testing.T) {
	upgrade(t, "httproute.parentRef.name=lab", "httproute.parentRef.namespace=gateway")
	address := labtest.Serve(t, exec.Command("kubectl", "-n", "gateway", "port-forward", "--address=127.0.0.1", "deployment/traefik", ":8443"))
	env := []string{"SSL_CERT_FILE=" + authority, "URL=https://" + address}
	testenv.Eventually(t, func() error {
		if answer := shell(t, `curl -sS --cacert $SSL_CERT_FILE $URL/healthz`, env...); !strings.Contains(answer, `"ok"`) {
			return errors.New(answer)
		}
		return nil
	})
	shell(t, "paddock create -n agent-sandbox far")
	t.Cleanup(func() { shell(t, "paddock rm -n agent-sandbox far") })
	env = append(env, "SANDBOX="+starter.Get(t, "sandboxclaim/far", "{.status.sandbox.name}"), "TOKEN="+shell(t, "paddock token -n agent-sandbox far --router-url $URL", env...))
	// The CLI runs a command over a WebSocket, and upstream's SDKs with a plain request.
	const (
		overWebSocket = "paddock exec -n agent-sandbox far --router-url $URL -- sh -c "
		overHTTP      = `curl -fsS --cacert $SSL_CERT_FILE $URL/execute -H "Authorization: Bearer $TOKEN" -H "X-Sandbox-Namespace: agent-sandbox" -H "X-Sandbox-ID: $SANDBOX" --data `
	)
	t.Run("all at once", func(t *testing.T) {
		for name, c := range map[string][2]string{
			"a command":          {overHTTP + `'{"command": "expr 4000 + 242"}'`, `4242`},
			"a WebSocket":        {"echo typed | " + strings.Replace(overWebSocket, " far ", " -i far ", 1) + "'tr a-z A-Z'", "TYPED"},
			"a silent WebSocket": {overWebSocket + "'echo before; sleep 90; echo after'", "before\nafter"},
			"a silent request":   {overHTTP + `'{"command": "sh -c \"sleep 90; expr 4000 + 242\""}'`, `4242`},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				if got := shell(t, c[0], env...); !strings.Contains(got, c[1]) {
					t.Errorf("got %q, want %q", got, c[1])
				}
			})
		}
	})
}

// store has no keys in its Secret: SeaweedFS exchanges the agent's token for temporary ones.
func store(t *testing.T) {
	labtest.Release.Kubectl(t, "create", "secret", "generic", "store", "--from-file=ca.crt="+authority, "--from-literal=encryptionKeys="+rand.Text()+rand.Text())
	const value = "node.snapshots.store."
	upgrade(t, value+"endpoint="+labtest.SecureStore, value+"stsEndpoint="+labtest.SecureStore, value+"role="+seaweed.Role,
		value+"bucket="+seaweed.Bucket, value+"region=us-east-1", value+"secretName=store", "node.snapshots.minFreePercent=0")
	shell(t, "paddock create -n agent-sandbox kept; paddock exec -n agent-sandbox kept -- sh -c 'echo work >notes'; paddock suspend -n agent-sandbox kept")
	starter.Kubectl(t, "wait", "sandboxsnapshots", "--all", "--for=condition=Stored", labtest.Patience)
	uid := starter.Get(t, "sandboxsnapshots", "{.items[0].metadata.uid}")
	labtest.InLab(t, "rm -r /var/lib/paddock/snapshots/"+uid)
	if got := shell(t, "paddock resume -n agent-sandbox kept >&2; paddock exec -n agent-sandbox kept -- cat notes"); got != "work" {
		t.Errorf("the sandbox woke with %q", got)
	}
	testenv.Eventually(t, func() error {
		if strings.Contains(labtest.Store(t, labtest.Bucket), uid) {
			return errors.New("the store still has the snapshot")
		}
		return nil
	})
}
