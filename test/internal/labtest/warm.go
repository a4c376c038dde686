package labtest

import (
	"encoding/json"
	"testing"
)

// UsersServers is a command for a template. It takes the ports at which agent-sandbox's SDKs look for the guest, and
// serves the page /mine on each.
const UsersServers = `echo mine >/tmp/mine; for port in 8080 8888 9090; do python3 -m http.server -d /tmp $port & done; wait`

// NewWarmStarter is NewStarter with one warm sandbox, whose name it returns, in a namespace that lets agent-sandbox's
// SDKs in. The template's command is script, unless that is empty.
func NewWarmStarter(t *testing.T, script string) (ns Namespace, env []string, spare string) {
	t.Helper()
	ns, env = NewStarter(t)
	ns.Kubectl(t, "label", "namespace", string(ns), "paddock.dev/router-port-forward=true")
	if script != "" {
		command, _ := json.Marshal([]string{"sh", "-c", script})
		ns.Kubectl(t, "patch", "sandboxtemplate/python-sandbox-template", "--type=json",
			`--patch=[{"op": "add", "path": "/spec/podTemplate/spec/containers/0/command", "value": `+string(command)+`}]`)
	}
	ns.Kubectl(t, "scale", "sandboxwarmpool/python-sandbox-pool", "--replicas=1")
	ns.Await(t, "sandboxwarmpool/python-sandbox-pool", "{.status.readyReplicas}", "1")
	spare = ns.Get(t, "sandboxes", "{.items[0].metadata.name}")
	if script == UsersServers {
		for _, port := range []string{"8080", "8888", "9090"} {
			ns.Kubectl(t, "exec", spare, "--container=python", "--",
				"curl", "-fsS", "--noproxy", "*", "--retry", "120", "--retry-all-errors", "--retry-delay", "1", "127.0.0.1:"+port+"/mine")
		}
	}
	return ns, env, spare
}

// ForwardRouter returns a local address that leads to the router's plain port until the test ends.
func ForwardRouter(t *testing.T) string {
	t.Helper()
	return Serve(t, Release.command("port-forward", "service/sandbox-router-svc", ":8080"))
}
