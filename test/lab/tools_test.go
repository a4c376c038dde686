package lab_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// inBox runs a script in a sandbox, as a user of the CLI would.
func inBox(t *testing.T, env []string, box, script string) string {
	t.Helper()
	return labtest.Shell(t, append([]string{"SCRIPT=" + script}, env...), `paddock exec `+box+` -- sh -ec "$SCRIPT"`)
}

func wantInBox(t *testing.T, env []string, box, script, pattern string) {
	t.Helper()
	if got := inBox(t, env, box, script); !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("%s\nprinted %q, want %s", script, got, pattern)
	}
}

// awaitHost allows for a policy that has only just been written.
func awaitHost(t *testing.T, env []string, box, host string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := inBox(t, env, box, "curl -sS https://"+host+"/ 2>&1 >/dev/null || true"); got != "" {
			return fmt.Errorf("%s: %s", host, got)
		}
		return nil
	})
}

func TestPythonJobInTheStarter(t *testing.T) {
	t.Parallel()
	ns, env := labtest.NewStarter(t)
	// The official image has no name for the starter's user, and the lab's has none for this one.
	ns.Kubectl(t, "patch", "sandboxtemplate/python-sandbox-template", "--type=merge",
		`--patch={"spec": {"podTemplate": {"spec": {"securityContext": {"runAsUser": 1234}}}}}`)
	labtest.Shell(t, env, "paddock allow git.example.test; paddock allow python.example.test; paddock create job")
	awaitHost(t, env, "job", "python.example.test")
	remote := "https://lab:lab-token@git.example.test/" + string(ns) + ".git"

	wantInBox(t, env, "job", `git clone -q `+remote+` .
		pip install -q -r requirements.txt
		python -m unittest
		hoofbeat >gait.txt; git add -A; git commit -qm gait; git push -q
		git clone -q `+remote+` /tmp/again; cd /tmp/again
		git show --format=%an --name-only; cat gait.txt`, `^Sandbox\n\ngait.txt\nclop clop from Python$`)
	wantInBox(t, env, "job", `python -c 'import getpass, urllib.request as r
print(getpass.getuser(), r.urlopen("https://python.example.test/simple/hoofbeat/").status)'`, `^sandbox 200$`)
	wantInBox(t, env, "job", `git ls-remote https://other.example.test/a.git 2>&1 || echo failed`, `(?s)(403|resolve).*failed$`)

	// Each of the user's own settings wins over the one before.
	wantInBox(t, env, "job", `author() { git commit -q --allow-empty -m a; git log -1 --format=%an; }
		git config --global user.name Global; author
		git config user.name Local; author
		export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=user.name GIT_CONFIG_VALUE_0=Variable; author`, `^Global\nLocal\nVariable$`)
	wantInBox(t, env, "job", `python -m venv /tmp/venv; . /tmp/venv/bin/activate; pip install -q hoofbeat; command -v hoofbeat`,
		`^/tmp/venv/bin/hoofbeat$`)

	labtest.Shell(t, env, "paddock suspend job; paddock resume job")
	wantInBox(t, env, "job", `hoofbeat; git log -1 --format=%an; git config --system user.name`, `^clop clop from Python\nVariable\nSandbox$`)
}

func TestGitTrustsATemplatesOwnFolders(t *testing.T) {
	t.Parallel()
	ns, env := labtest.NewStarter(t)
	ns.Apply(t, `
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: plain, annotations: {paddock.dev/guest: inject}}
spec:
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 0
      securityContext: {runAsUser: 1000}
      volumes: [{name: data, emptyDir: {}}]
      containers:
        - name: main
          image: paddock.local/python:lab
          volumeMounts: [{name: data, mountPath: "/it's $(HOME)"}]
          env: [{name: GIT_CONFIG_COUNT, value: "1"}, {name: GIT_CONFIG_KEY_0, value: init.defaultBranch}, {name: GIT_CONFIG_VALUE_0, value: own}]
`)
	ns.AwaitReady(t, "sandbox/plain")
	wantInBox(t, env, "plain", `for folder in . /it*; do (cd "$folder"; git init -q .; git -c color.ui=never status -sb); done`,
		`^## No commits yet on own\n## No commits yet on own$`)
	wantInBox(t, env, "plain", `cd /tmp; git init -q .; git status 2>&1 || true`, `dubious ownership`)
}

func TestSandboxReachesItsOwnServerDirectly(t *testing.T) {
	t.Parallel()
	ns, env := labtest.NewStarter(t)
	labtest.Shell(t, env, "paddock create origin; paddock exec origin -- sh -c 'echo own >page'")
	check := func(box string) {
		t.Helper()
		// The server lasts for one command, so that it does not matter whether the release keeps processes.
		got := inBox(t, env, box, `python3 -m http.server 8003 >/dev/null 2>&1 & trap "kill $!" EXIT
			curl -fsS --retry 120 --retry-delay 1 --retry-connrefused http://localhost:8003/page 2>/dev/null
			for host in $(hostname) `+ns.Get(t, "sandbox/"+box, "{.status.podIPs[0]}")+` 0.0.0.0; do
				curl -sS http://$host:8003/page
				python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode(), end="")' http://$host:8003/page
			done`)
		if got+"\n" != strings.Repeat("own\n", 7) {
			t.Errorf("in %s:\n%s", box, got)
		}
	}
	check("origin")
	labtest.Shell(t, env, "paddock suspend origin; paddock resume origin")
	check("origin")
	check(labtest.Shell(t, env, "paddock fork origin"))
}

func TestSandboxNamedLikeADomainKeepsItsHosts(t *testing.T) {
	t.Parallel()
	_, env := labtest.NewStarter(t)
	labtest.Shell(t, env, "paddock allow allowed.example.test; paddock create test")
	awaitHost(t, env, "test", "allowed.example.test")
	wantInBox(t, env, "test", "hostname; curl -sS https://allowed.example.test", `^test\nallowed\.example\.test$`)
}
