// Package tools_test runs real package managers and HTTP clients in the starter, on images that are too large for the quick tests.
package tools_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// box is a sandbox of the starter.
type box struct {
	namespace labtest.Namespace
	env       []string
}

// newBox starts the chart's starter on one of the lab's large images, with a policy that allows the hosts.
func newBox(t *testing.T, toolchain string, hosts ...string) box {
	t.Helper()
	ns, env := labtest.NewStarter(t)
	labtest.Lab(t, "load", toolchain)
	rendered := labtest.Output(t, exec.Command("helm", "template", "paddock", "charts/paddock", "--show-only=templates/starter.yaml",
		"--set=starter.replicas=0,starter.image=paddock.local/"+toolchain+":lab,starter.namespace="+string(ns)))
	ns.Apply(t, rendered)
	for _, host := range hosts {
		labtest.Shell(t, env, "paddock allow "+host)
	}
	labtest.Shell(t, env, "paddock create job")
	b := box{ns, env}
	testenv.Eventually(t, func() error {
		if got := b.run(t, "curl -sS https://"+hosts[len(hosts)-1]+"/ 2>&1 >/dev/null || true"); got != "" {
			return fmt.Errorf("the policy is not in force: %s", got)
		}
		return nil
	})
	return b
}

func (b box) run(t *testing.T, script string) string {
	t.Helper()
	return labtest.Shell(t, append([]string{"SCRIPT=" + script}, b.env...), `paddock exec job -- sh -ec "$SCRIPT"`)
}

func (b box) want(t *testing.T, script, pattern string) {
	t.Helper()
	if got := b.run(t, script); !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("%s\nprinted %q, want %s", script, got, pattern)
	}
}

func TestCodingJobWithThreeHosts(t *testing.T) {
	b := newBox(t, "node", "git.example.test", "python.example.test", "npm.example.test")
	remote := "https://lab:lab-token@git.example.test/" + string(b.namespace) + ".git"
	for _, step := range []string{
		"git clone " + remote + " .",
		"pip install -r requirements.txt",
		"npm install",
		"python -m unittest",
		"npm test",
		"hoofbeat >gait.txt; npx hoofbeat-js >>gait.txt",
		"git add -A; git commit -m 'Record the gait'",
		"git push",
	} {
		t.Logf("$ %s\n%s", step, b.run(t, "exec 2>&1; "+step))
	}
	b.want(t, "git clone -q "+remote+" /tmp/again; cd /tmp/again; git show --format=%s --name-only; cat gait.txt",
		`^Record the gait\n\ngait.txt\npackage-lock.json\nclop clop from Python\nclop clop from Node$`)

	b.want(t, "cd /; npm install --global hoofbeat >&2; hoofbeat-js", `^clop clop from Node$`)
	b.want(t, "cd /; npm config set prefix /tmp/own; npm prefix --global", `^/tmp/own$`)
}

// clients are commands that print the body at a URL.
var clients = map[string]string{
	"fetch": `node -e 'fetch(process.argv[1]).then((r) => r.text()).then((text) => process.stdout.write(text))'`,
	"node's http": `node -e 'const url = process.argv[1]; require(url.split(":")[0]).get(url, (r) => {
		process.exitCode = Number(r.statusCode != 200); r.pipe(process.stdout) })'`,
	"httpx": `python -c 'import httpx, sys; print(httpx.get(sys.argv[1], timeout=120).raise_for_status().text, end="")'`,
}

func TestHTTPClients(t *testing.T) {
	b := newBox(t, "node", "allowed.example.test")
	b.run(t, "echo own >page")
	labtest.Shell(t, b.env, "paddock exec -d job -- python3 -m http.server 8003")
	b.run(t, "curl -fsS --retry 120 --retry-delay 1 --retry-connrefused http://localhost:8003/page")
	for _, when := range []string{"at first", "after a wake"} {
		address := b.namespace.Get(t, "sandbox/job", "{.status.podIPs[0]}")
		for name, get := range clients {
			t.Run(name+" "+when, func(t *testing.T) {
				// Nothing else is printed, such as a warning about the proxy.
				b.want(t, "for scheme in https http; do "+get+" $scheme://allowed.example.test/ 2>&1; done", `^allowed\.example\.test\nallowed\.example\.test$`)
				b.want(t, "for host in localhost $(hostname) "+address+"; do "+get+" http://$host:8003/page; done", `^own\nown\nown$`)
				if got := b.run(t, get+" https://other.example.test/ 2>&1 || echo failed"); !strings.HasSuffix(got, "failed") {
					t.Errorf("a host that is not allowed gave %q", got)
				}
			})
		}
		if when == "at first" {
			labtest.Shell(t, b.env, "paddock suspend job; paddock resume job")
		}
	}
}

func TestGoInstallsAModule(t *testing.T) {
	b := newBox(t, "golang", "go.example.test")
	b.want(t, "go install example.test/hoofbeat@latest; hoofbeat 2>&1", `^clop clop from Go$`)
}
