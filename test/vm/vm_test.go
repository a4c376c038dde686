// Package vm_test runs the gVisor installer on an emulated machine, where containerd and the kubelet are systemd's services.
package vm_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const (
	node    = "vm"
	starter = labtest.Namespace("agent-sandbox")
	gvisor  = "/var/lib/paddock/gvisor"
	// patience allows for a machine that is some thirty times slower than a real one.
	patience = "--timeout=15m"
)

func shell(t *testing.T, script string) string {
	t.Helper()
	return labtest.Shell(t, os.Environ(), "PATH=$PWD/bin:$PATH\n"+script)
}

func helm(t *testing.T, flags string) {
	t.Helper()
	// gVisor's fast path spins, which starves a machine this small.
	flags += " --set-string global.installer.runscFlags.systrap-disable-fast-path=true"
	shell(t, "helm upgrade --install paddock charts/paddock -n agent-sandbox-system --create-namespace --force-conflicts "+patience+
		` --set starter.image=paddock.local/python:lab,starter.replicas=1,node.snapshots.minFreePercent=0 --set global.installer.nodeSelector.pool=sandboxes `+flags)
}

func awaitState(t *testing.T, state string) {
	t.Helper()
	labtest.Release.Kubectl(t, "wait", "node/"+node, `--for=jsonpath={.metadata.labels.paddock\.dev/installer}=`+state, patience)
}

// config lists all that is under /etc/containerd, with each file's mode and digest.
func config(t *testing.T) string {
	return labtest.InNode(t, node, `find /etc/containerd -printf '%p %m\n' -type f -exec sha256sum {} + | sort`)
}

func containerdProcess(t *testing.T) string {
	return labtest.InNode(t, node, "systemctl show --property=MainPID containerd")
}

func TestInstaller(t *testing.T) {
	labtest.Require(t)
	original := config(t)
	if found := labtest.InNode(t, node, "command -v runsc; ls -d "+gvisor+" 2>/dev/null; stat -fc %T /sys/fs/cgroup"); found != "cgroup2fs" {
		t.Fatalf("want a machine with cgroup v2 and no gVisor, found %q", found)
	}
	labtest.Release.Kubectl(t, "label", "node", node, "pool=sandboxes", "--overwrite")
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a broken drop-in is rolled back", func(t *testing.T) { rollBack(t, original) }},
		{"a warm claim runs in gVisor", install},
		{"doctor is content, and the memory limit holds", doctor},
		{"a sandbox sleeps through an upgrade of runsc", sleepThroughUpgrade},
		{"removal restores the config", func(t *testing.T) { remove(t, original) }},
	} {
		if !t.Run(step.name, step.run) {
			t.Fatal(labtest.Release.Kubectl(t, "get", "pods,events", "--all-namespaces", "--output=wide"), "\n",
				labtest.Release.Get(t, "node/"+node, "{.metadata.labels} {.metadata.annotations}"))
		}
	}
}

// With this option containerd starts, but without its CRI plugin, so systemd sees nothing wrong.
func rollBack(t *testing.T, original string) {
	helm(t, `--set-literal 'global.installer.runtimeOptions=base_runtime_spec = "/missing.json"'`)
	awaitState(t, api.InstallerFailed)
	complaints, _ := labtest.Doctor(t, "--no-probe")
	said := strings.Join(complaints, "\n")
	if t.Log(said); !strings.Contains(said, "failed installer: Node vm: The installer has failed: the change was rolled back") {
		t.Error("doctor does not report the rollback")
	}
	if now := config(t); now != original {
		t.Errorf("the config was\n%s\nand is\n%s", original, now)
	}
	labtest.Namespace("default").Apply(t, `{apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: {nodeName: vm, restartPolicy: Never, containers: [{name: main, image: "busybox:1.36", command: ["true"]}]}}`)
	labtest.Namespace("default").Kubectl(t, "wait", "pod/plain", "--for=jsonpath={.status.phase}=Succeeded", patience)
	labtest.Namespace("default").Kubectl(t, "delete", "pod/plain")
}

func install(t *testing.T) {
	helm(t, "--wait")
	starter.Kubectl(t, "wait", "sandboxwarmpool/python-sandbox-pool", "--for=jsonpath={.status.readyReplicas}=1", patience)
	shell(t, "paddock create -n agent-sandbox box; kubectl -n agent-sandbox scale sandboxwarmpool/python-sandbox-pool --replicas=0")
	sandbox := starter.Get(t, "sandboxclaim/box", "{.status.sandbox.name}")
	if kernel := shell(t, "paddock exec -n agent-sandbox box -- cat /proc/version"); sandbox == "box" || !strings.Contains(kernel, "gvisor") {
		t.Errorf("the claim got the sandbox %s, with the kernel %q", sandbox, kernel)
	}
	if on := starter.Get(t, "pod/"+sandbox, "{.spec.nodeName}"); on != node {
		t.Errorf("the sandbox runs on %s", on)
	}
	shell(t, `paddock exec -n agent-sandbox box -- sh -c 'cp /bin/true xmrig && ./xmrig'`)
	testenv.Eventually(t, func() error {
		if alerts := starter.Get(t, "sandboxalerts", "{.items[*].spec.rule}"); !strings.Contains(alerts, "miner") {
			return errors.New("the watch inside gVisor has raised only: " + alerts)
		}
		return nil
	})
	shell(t, "paddock rm -n agent-sandbox box")
}

func doctor(t *testing.T) {
	output := shell(t, "paddock doctor --timeout=10m || true")
	t.Log("\n" + output)
	for _, want := range []string{"a pod that takes more memory than its limit is killed", "a sandbox's files and memory can be saved", "under Paddock's profile"} {
		if !strings.Contains(output, want) || strings.Contains(output, "\nfailed") {
			t.Errorf("doctor does not say %q, or has a failure", want)
		}
	}
}

// sleepThroughUpgrade stops the installer, and gives the node a runsc with one more byte, as an earlier release might have left.
func sleepThroughUpgrade(t *testing.T) {
	restartInstaller := func(between func()) {
		labtest.Release.Kubectl(t, "patch", "daemonset/paddock-installer", `--patch={"spec": {"template": {"spec": {"nodeSelector": {"stopped": "true"}}}}}`)
		labtest.Release.Kubectl(t, "wait", "pods", "--selector=paddock.dev/component=installer", "--for=delete", patience)
		between()
		labtest.Release.Kubectl(t, "patch", "daemonset/paddock-installer", `--patch={"spec": {"template": {"spec": {"nodeSelector": {"stopped": null}}}}}`)
		labtest.Release.Kubectl(t, "rollout", "status", "daemonset/paddock-installer", patience)
	}
	containerd, pinned := containerdProcess(t), labtest.InNode(t, node, "readlink "+gvisor+"/current")
	var old string
	restartInstaller(func() {
		old = labtest.InNode(t, node, "cd "+gvisor+" && cp -rL current old && echo >>old/runsc && v=$(sha256sum old/runsc | cut -c-64) && mv old $v && ln -sfn $v current && echo $v")
		shell(t, `paddock create -n agent-sandbox sleeper
			paddock exec -n agent-sandbox sleeper -- sh -c 'echo work >notes; sleep 86400 >/dev/null 2>&1 </dev/null & echo $! >pid'
			paddock suspend -n agent-sandbox sleeper`)
	})
	if current := labtest.InNode(t, node, "readlink "+gvisor+"/current; ls "+gvisor); !strings.HasPrefix(current, pinned) || !strings.Contains(current, old) {
		t.Fatalf("after the upgrade from %s, the node has\n%s", old, current)
	}
	woken := shell(t, `paddock resume -n agent-sandbox sleeper 2>&1; paddock exec -n agent-sandbox sleeper -- sh -c 'cat notes /proc/$(cat pid)/comm'`)
	if !strings.Contains(woken, "with its memory") || !strings.HasSuffix(woken, "work\nsleep") {
		t.Errorf("the sandbox woke as %q", woken)
	}

	shell(t, "paddock rm -n agent-sandbox sleeper")
	starter.Kubectl(t, "wait", "pods,sandboxsnapshots", "--all", "--for=delete", patience)
	restartInstaller(func() {})
	testenv.Eventually(t, func() error {
		if strings.Contains(labtest.InNode(t, node, "ls "+gvisor), old) {
			return errors.New("the old runsc stays although nothing needs it")
		}
		return nil
	})
	if now := containerdProcess(t); now != containerd {
		t.Errorf("an upgrade or a rerun has restarted containerd: %s, then %s", containerd, now)
	}
}

func remove(t *testing.T, original string) {
	labtest.Release.Kubectl(t, "label", "node", node, "pool-")
	labtest.Release.Kubectl(t, "wait", "pods", "--selector=paddock.dev/component=installer", "--for=delete", patience)
	if now := config(t); now != original {
		t.Errorf("the config was\n%s\nand is\n%s", original, now)
	}
	if left := labtest.InNode(t, node, "find /var/lib/paddock -name 'gvisor' -o -name '*installer*'"); left != "" {
		t.Errorf("the node still has %s", left)
	}
	if labels := labtest.Release.Get(t, "node/"+node, "{.metadata.labels}"); strings.Contains(labels, api.PaddockPrefix) {
		t.Errorf("the node has the labels %s", labels)
	}
	labtest.Release.Kubectl(t, "wait", "node/"+node, "--for=condition=Ready", patience)
}
