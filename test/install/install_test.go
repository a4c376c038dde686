// Package install_test installs Paddock as users do, each time on an empty lab.
package install_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const (
	labImage = "--set=starter.image=paddock.local/python:lab"
	starter  = labtest.Namespace("agent-sandbox")
)

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return labtest.Output(t, exec.Command(program, args...))
}

// runIn runs a program outside the checkout.
func runIn(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	return run(t, "env", append([]string{"--chdir=" + dir, program}, args...)...)
}

func emptyLab(t *testing.T) {
	labtest.Require(t)
	run(t, "go", "run", "./lab", "down")
	run(t, "go", "run", "./lab", "up", "--images-only")
}

// dist returns a folder with what `make dist` writes, less the CLI.
func dist(t *testing.T) string {
	dir := t.TempDir()
	run(t, "go", "run", "./hack/dist", "--platforms=", "--out="+dir)
	runIn(t, dir, "sha256sum", "--check", "SHA256SUMS")
	return dir
}

func passesCore(t *testing.T, flags ...string) {
	t.Helper()
	reports := t.TempDir()
	output := run(t, "bin/conformance", append(flags, "--profile=core", "--reports="+reports)...)
	t.Log(output[max(0, len(output)-400):])
	if report := run(t, "cat", reports+"/conformance.json"); strings.Contains(report, `"partial"`) {
		t.Error("some cases were not run")
	}
}

func awaitParts(t *testing.T) {
	labtest.Release.Kubectl(t, "rollout", "status", "deployment,daemonset", labtest.Patience)
}

func TestPackagedChart(t *testing.T) {
	emptyLab(t)
	dir := dist(t)
	install := []string{"install", "paddock", "paddock-0.1.0.tgz", "-n", string(labtest.Release), "--create-namespace", labImage}
	runIn(t, dir, "helm", append(install, "--dry-run=server")...)
	runIn(t, dir, "helm", append(install, "--wait")...)
	passesCore(t)
	t.Run("CLI from a clone", func(t *testing.T) {
		clone := filepath.Join(t.TempDir(), "elsewhere")
		run(t, "git", "clone", "--quiet", "file://"+testenv.Root(), clone)
		runIn(t, clone, "go", "build", "-o", "../paddock", "./cmd/paddock")
		if got := runIn(t, filepath.Dir(clone), "./paddock", "run", "-n", string(starter), "--", "python3", "-c", "print(6*7)"); got != "42" {
			t.Errorf("got %q", got)
		}
	})
	t.Run("upgrade and uninstall", func(t *testing.T) { upgradeAndUninstall(t, "helm", "paddock", labtest.Release) })
}

func TestHelm3UnderAnotherNameInAnotherNamespace(t *testing.T) {
	emptyLab(t)
	helm := run(t, "hack/tool.sh", "helm")
	run(t, helm, "install", "sandboxes", "charts/paddock", "-n", "platform", "--create-namespace", "--wait", labImage)
	passesCore(t, "--system-namespace=platform")
	run(t, helm, "test", "sandboxes", "-n", "platform")
	labtest.AwaitCleanDoctor(t, "--router-namespace=platform")
	t.Run("upgrade and uninstall", func(t *testing.T) { upgradeAndUninstall(t, helm, "sandboxes", "platform") })
}

func TestOverlays(t *testing.T) {
	for _, overlay := range []string{"dev", "staging"} {
		t.Run(overlay, func(t *testing.T) {
			emptyLab(t)
			run(t, "kubectl", "apply", "--server-side", "-k", "kustomize/overlays/"+overlay)
			awaitParts(t)
			passesCore(t)
			complaints, exitCode := labtest.Doctor(t)
			if warns := strings.Contains(strings.Join(complaints, ""), "share their node's kernel"); exitCode != 0 || warns != (overlay == "dev") {
				t.Errorf("doctor exits with %d: %q", exitCode, complaints)
			}
			run(t, "kubectl", "apply", "--server-side", "-k", "kustomize/base/starter")
		})
	}
}

func TestSingleFile(t *testing.T) {
	emptyLab(t)
	dir := dist(t)
	runIn(t, dir, "kubectl", "apply", "--server-side", "-f", "install.yaml")
	awaitParts(t)
	starter.Apply(t, strings.ReplaceAll(run(t, "cat", dir+"/starter.yaml"), "docker.io/library/python:3.13", "paddock.local/python:lab"))
	labtest.AwaitCleanDoctor(t)
}
