// Package secrets_test uses secrets from real clients, and looks for their values wherever they must not be.
// The conformance profile of the same name has the tricks.
package secrets_test

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"os/exec"
	"regexp"
	"sync"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const testdata = "test/secrets/testdata/"

// user administers a new namespace that has the chart's starter, whose root is read-only.
type user struct {
	t         *testing.T
	namespace labtest.Namespace
	env       []string
}

// newUser takes the name of one of the lab's images: python, node or golang.
func newUser(t *testing.T, image string) user {
	t.Helper()
	t.Parallel() // The tests mostly wait, and each must bear the rotation that one of them causes.
	namespace, env := labtest.NewStarter(t)
	if image != "python" {
		if _, err := exec.LookPath("micromamba"); err != nil {
			t.Skip("not run: it needs micromamba")
		}
		load(t, image)
	}
	namespace.Apply(t, labtest.Output(t, exec.Command("helm", "template", "paddock", "charts/paddock", "--show-only=templates/starter.yaml",
		"--set=starter.replicas=0,starter.image=paddock.local/"+image+":lab,starter.namespace="+string(namespace))))
	return user{t, namespace, env}
}

// loading is held because a lab takes one change at a time.
var loading sync.Mutex

func load(t *testing.T, image string) {
	loading.Lock()
	defer loading.Unlock()
	labtest.Lab(t, "load", image)
}

// shell runs a script on the user's own machine.
func (u user) shell(script string) string {
	u.t.Helper()
	return labtest.Shell(u.t, u.env, script)
}

// offerEcho stores the secret "echo" for the lab's echoing host, and returns its value.
func (u user) offerEcho() string {
	value := rand.Text()
	u.shell("echo " + value + " | paddock secret create echo --host echo.example.test --env ECHO_KEY")
	return value
}

// run returns all that a script prints in a sandbox, also if it fails.
func (u user) run(sandbox, script string) string {
	u.t.Helper()
	return labtest.Shell(u.t, append([]string{"SCRIPT=" + script}, u.env...), `paddock exec `+sandbox+` -- sh -ec "$SCRIPT" 2>&1 || echo "exit $?"`)
}

func (u user) want(sandbox, script, pattern string) {
	u.t.Helper()
	if got := u.run(sandbox, script); !regexp.MustCompile(pattern).MatchString(got) {
		u.t.Errorf("%s\nprinted %q, want %s", script, got, pattern)
	}
}

func (u user) await(sandbox, script, pattern string) {
	u.t.Helper()
	testenv.Eventually(u.t, func() error {
		if got := u.run(sandbox, script); !regexp.MustCompile(pattern).MatchString(got) {
			return fmt.Errorf("%s\nprinted %q, want %s", script, got, pattern)
		}
		return nil
	})
}

// askEcho has the echo cooperate, and repeat the request in a form that egress does not mask. So a test sees what it got.
const askEcho = `curl -sS -H "Authorization: Bearer paddock_secret_echo" "https://echo.example.test/?as=hex"`

// delivered matches the answer to askEcho if the host has got this value.
func delivered(value string) string { return hex.EncodeToString([]byte("Bearer " + value + "\r\n")) }

// stars matches an echo of a value that is masked.
func stars(value string) string { return fmt.Sprintf(`Bearer \*{%d}(\s|$)`, len(value)) }

// pythonPackages returns a folder with the pinned versions of some packages, for the machine's Python, which is also the lab's images'.
func pythonPackages(t *testing.T, names ...string) string {
	dir := t.TempDir()
	install := []string{"-m", "pip", "install", "--quiet", "--no-compile", "--target", dir, "--constraint", testdata + "requirements.txt"}
	labtest.Output(t, exec.Command("/usr/bin/python3", append(install, names...)...))
	return dir
}

// pinned returns the folder in which hack/script-env.sh has installed some packages.
func pinned(t *testing.T, pins string) string {
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Skip("not run: it needs micromamba")
	}
	return labtest.Output(t, exec.Command("hack/script-env.sh", pins))
}
