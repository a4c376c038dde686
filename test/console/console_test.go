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

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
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

// TestInChromium starts the console as docs/console.md says.
func TestInChromium(t *testing.T) {
	labtest.Require(t)
	ns, env, _ := labtest.NewWarmStarter(t, "")
	// This xdg-open only notes what it is given.
	opener := filepath.Join(t.TempDir(), "xdg-open")
	if err := os.WriteFile(opener, []byte("#!/bin/sh\nln -s \"$1\" \"$0.html\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	ui := labtest.Paddock("ui", "--namespace", string(ns))
	ui.Env = append(os.Environ(), "PATH="+filepath.Dir(opener)+":"+os.Getenv("PATH"))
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

	env = append(env, "LINK="+strings.TrimSpace(link), "LAUNCH_PAGE="+opener+".html", "NAMESPACE="+string(ns))
	cases := script(t, env, "--test-reporter=spec", "console.test.mjs")
	if cases.Stdout = t.Output(); cases.Run() != nil {
		t.Error("some cases failed")
	}
}
