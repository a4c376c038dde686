//go:build linux

package wrapper

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/wire/runscdir"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

func TestASandboxKeepsItsRunscThroughAnUpgrade(t *testing.T) {
	state := t.TempDir()
	versions, root := runscdir.In(state), filepath.Join(state, "root")
	old, fresh := strings.Repeat("a", 64), strings.Repeat("b", 64)
	install := func(version, name string) {
		must(t, os.Chmod(state, 0o700), os.MkdirAll(versions.Path(version), 0o700), os.WriteFile(versions.Path(version, "runsc"), []byte("#!/bin/sh\necho "+name), 0o700),
			os.RemoveAll(versions.CurrentLink()), os.Symlink(version, versions.CurrentLink()))
	}
	expect := func(want, command, id, hint, savedBy string) {
		t.Helper()
		bundle := filepath.Join(state, id)
		config := fmt.Sprintf(`{"annotations": {"io.kubernetes.cri.sandbox-uid": %q, "io.kubernetes.cri.sandbox-id": %q, "io.kubernetes.cri.container-type": "sandbox", %q: %q, %q: %q}}`,
			testPod, id, sleepwire.AnnotationHint, hint, sleepwire.AnnotationRunsc, runscdir.DigestPrefix+savedBy)
		must(t, os.MkdirAll(bundle, 0o700), os.WriteFile(filepath.Join(bundle, "config.json"), []byte(config), 0o600))
		args := []string{filepath.Join(state, "bin", "paddock-wrapper"), "--root=" + root, "--log=" + filepath.Join(bundle, "log.json"), command, id}
		if got, err := (&exec.Cmd{Path: "/proc/self/exe", Args: args}).CombinedOutput(); err != nil || string(got) != want+"\n" {
			t.Errorf("%s %s went to %q (%v), want %s", command, id, got, err, want)
		}
	}
	install(old, "old")
	expect("old", "create", "before", "", "")
	install(fresh, "new")
	expect("old", "state", "before", "", "")
	expect("new", "create", "after", "", "")
	expect("old", "create", "woken", sleepwire.HintRestore, old)
	expect("old", "state", "woken", sleepwire.HintRestore, old)
	expect("new", "create", "cold", sleepwire.HintSavable, old)
	expect("new", "create", "astray", sleepwire.HintRestore, "../gvisor/"+old)
	expect("old", "delete", "before", "", "")
	expect("old", "delete", "woken", "", "")
	if pinned := strings.Join(versions.Pinned(root), " "); strings.Contains(pinned, old) || !strings.Contains(pinned, fresh) {
		t.Errorf("the versions in use are %s", pinned)
	}
}
