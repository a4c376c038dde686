package detection_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/falcotest"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const (
	socket = "var/lib/falco/falco.sock"
	caller = `---
{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {terminationGracePeriodSeconds: 0,
  containers: [{name: main, image: "paddock.local/python:lab", command: [sleep, "3600"], volumeMounts: [{name: credential, mountPath: /credential}]}],
  volumes: [{name: credential, %s}]}}
`
	fromHost = "hostPath: {path: /run/paddock/falco}"
	pem      = "/credential/falco.pem"
)

// post uses curl, whose library Falco's http_output uses too.
func post(ns labtest.Namespace, pod, body string, flags ...string) error {
	args := append([]string{"--namespace", string(ns), "exec", pod, "--", "curl", "-fsS", "--max-time", "5", "--json", body}, flags...)
	if output, err := exec.Command("kubectl", append(args, "https://paddock-node-falco.agent-sandbox-system.svc:8443/")...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func TestBothFalcoOutputsLeadToQuarantine(t *testing.T) {
	falco, ns := labtest.NewNamespace(t), labtest.NewNamespace(t)
	labtest.Redeploy(t, "node.detection.falcoHTTP=true", "node.detection.falcoSocket=/"+socket, "falco.namespace="+string(falco))
	falco.Apply(t, fmt.Sprintf(caller, "falco", fromHost)+fmt.Sprintf(caller, "forger", "emptyDir: {}"))
	ns.Apply(t, fmt.Sprintf(caller, "outsider", fromHost))
	ns.Apply(t, `{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: default}, spec: {onAlert: {response: Quarantine}}}`)
	uids := map[string]string{}
	for _, name := range []string{"by-http", "by-grpc", "framed"} {
		start(t, ns, name, "")
		uids[name] = ns.Get(t, "pod/"+name, "{.metadata.uid}")
	}
	falco.AwaitReady(t, "pod/falco", "pod/forger")
	withCredential := []string{"--cacert", pem, "--cert", pem, "--key", pem}

	// These are the ways in which curl reports a refused handshake.
	if err := post(falco, "forger", falcotest.Post(uids["framed"]), "--insecure"); err == nil || !regexp.MustCompile(`curl: \((16|35|55|56)\)`).MatchString(err.Error()) {
		t.Errorf("a pod with no credential got %v", err)
	}
	if err := post(ns, "outsider", falcotest.Post(uids["framed"]), withCredential...); err == nil {
		t.Error("a pod outside Falco's namespace reached the agent")
	}
	if err := post(falco, "falco", falcotest.Post(uids["by-http"]), withCredential...); err != nil {
		t.Fatal(err)
	}
	falcotest.Serve(t, labtest.OnNode(socket), falcotest.Response(uids["by-grpc"]))
	for _, name := range []string{"by-http", "by-grpc"} {
		ns.Kubectl(t, "wait", "--for=condition=Quarantined", "sandbox/"+name, labtest.Patience)
		ns.Kubectl(t, "wait", "--for=delete", "pod/"+name, labtest.Patience)
		awaitAlerts(t, ns, name, falcotest.Rule+" Quarantine")
	}
	if got := alerts(t, ns, "framed"); got != "" {
		t.Errorf("the forgery raised %s", got)
	}

	log := labtest.Release.Kubectl(t, "logs", "--selector=paddock.dev/component=controller", "--tail=200")
	if events := ns.Get(t, "events", `{.items[?(@.reason=="Alert")].involvedObject.name}`); strings.Count(events, "by-") != 2 || !strings.Contains(log, `"k8s.pod.uid":"`+uids["by-grpc"]) {
		t.Errorf("Events are on %q, and the log has:\n%s", events, log)
	}
}
