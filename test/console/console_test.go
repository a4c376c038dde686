// Package console_test drives `paddock ui` in Chromium. The cases are in testdata/console.test.mjs.
package console_test

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// script prepares one of the scripts in testdata. Node finds packages only beside the source, so they are copied to them.
func script(t testing.TB, env []string, args ...string) *exec.Cmd {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("this suite needs chromium on the PATH")
	}
	packages, dir := labtest.Output(t, exec.Command("hack/script-env.sh", "test/console/testdata/package-lock.json")), t.TempDir()
	if err := errors.Join(os.CopyFS(dir, os.DirFS("testdata")), os.Symlink(packages+"/node_modules", filepath.Join(dir, "node_modules"))); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), packages+"/bin/node", args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, os.Stderr, append(env, "CHROMIUM="+chromium, "CHECKOUT="+testenv.Root())
	return cmd
}

func TestInChromium(t *testing.T) {
	labtest.Require(t)
	ns, env, _ := labtest.NewWarmStarter(t, "")
	ui := labtest.Paddock("ui", "--no-open", "--namespace", string(ns))
	stdout, err := ui.StdoutPipe()
	if err = errors.Join(err, ui.Start()); err != nil {
		t.Fatal(err)
	}
	link, _ := bufio.NewReader(stdout).ReadString('\n')
	defer func() {
		if err := errors.Join(ui.Process.Signal(os.Interrupt), ui.Wait()); err != nil {
			t.Errorf("the console did not stop cleanly: %v", err)
		}
	}()

	cases := script(t, append(env, "LINK="+strings.TrimSpace(link), "NAMESPACE="+string(ns)), "--test-reporter=spec", "console.test.mjs")
	if cases.Stdout = t.Output(); cases.Run() != nil {
		t.Error("some cases failed")
	}
}
