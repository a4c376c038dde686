package clients_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestMCPClientFromNpm(t *testing.T) {
	require(t, "npm")
	ns, env := labtest.NewStarter(t)
	dir := t.TempDir()
	config := regexp.MustCompile("(?s)```json\n(.*?)```").FindStringSubmatch(labtest.File(t, "docs/mcp.md"))[1]
	t.Log(labtest.Shell(t, append(env, "CONFIG="+strings.ReplaceAll(config, "agent-sandbox", string(ns))),
		"cp test/clients/testdata/mcp.mjs "+dir+"; cd "+dir+"; npm install --silent --ignore-scripts @modelcontextprotocol/sdk@1.32.3; node mcp.mjs"))
	expectNoClaims(t, ns)
}

func expectNoClaims(t *testing.T, ns labtest.Namespace) {
	t.Helper()
	if claims := ns.Get(t, "sandboxclaims", "{.items[*].metadata.name}"); claims != "" {
		t.Errorf("claims are left: %s", claims)
	}
}

// model starts `paddock mcp`. Its result runs a command, and returns what a model would read.
func model(t *testing.T, env []string, flags ...string) func(command string) string {
	server := labtest.Paddock(append([]string{"mcp", "--max-wait=5m"}, flags...)...)
	server.Env = env
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil)
	check(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return func(command string) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "run_command", Arguments: map[string]string{"command": command}})
		check(t, err)
		text := result.Content[0].(*mcp.TextContent).Text
		t.Logf("%s\n%s", command, text[max(len(text)-600, 0):])
		return text
	}
}

func TestMCPNamesABlockedHostAndWhoCanAllowIt(t *testing.T) {
	ns, env := labtest.NewStarter(t)
	ns.Apply(t, `{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: strict}, spec: {}}`)
	ns.Kubectl(t, "annotate", "sandboxtemplate/python-sandbox-template", "paddock.dev/policy=strict")
	labtest.Shell(t, env, `paddock create box
		kubectl create serviceaccount agent
		kubectl create rolebinding agent --clusterrole agent-sandbox-router-client --serviceaccount `+string(ns)+`:agent
		kubectl config set-credentials agent --token "$(kubectl create token agent)"`)
	const host = "allowed.example.test"
	advice := "paddock allow -n " + string(ns) + " --policy strict " + host
	var run func(string) string
	for _, flags := range [][]string{{"--user=agent", "--router-url=http://" + labtest.ForwardRouter(t)}, nil} {
		run = model(t, env, append(flags, "--sandbox=box")...)
		for command, want := range map[string]string{
			"curl -sS https://" + host:                                                   advice,
			"curl -sS http://" + host + " | cat":                                         advice,
			"curl -sS --noproxy '*' http://" + host:                                      advice,
			"git ls-remote https://" + host + ":8443/":                                   advice + " --port 8443",
			`python3 -c 'import urllib.request as u; u.urlopen("https://` + host + `")'`: advice,
		} {
			if got := run(command); !strings.Contains(got, "locked by the sandbox's network policy: "+host) || !strings.Contains(got+"\n", "\n  "+want+"\n") {
				t.Errorf("with the flags %v, the model is not told to ask for %q", flags, want)
			}
		}
		if got := run("exit 1"); got != "exit code 1" {
			t.Error("an unrelated failure is blamed on the policy")
		}
		// Egress keeps a record of refusals, so even a program that says nothing is explained.
		if got := run("curl -s https://" + host); !strings.Contains(got, "\n\nBlocked by") {
			t.Errorf("with the flags %v, a silent failure is not explained", flags)
		}
	}
	labtest.Shell(t, env, advice)
	if got := run("curl -fs --retry 30 --retry-all-errors --retry-delay 1 http://" + host); strings.TrimSpace(got) != "exit code 0\n\nstdout:\n"+host {
		t.Error("the advice did not open the host")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
