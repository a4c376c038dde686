//go:build linux

package agent

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/installer/internal/containerd"
	"github.com/paddock-sandbox/paddock/installer/internal/host"
	"github.com/paddock-sandbox/paddock/installer/internal/journal"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/runscdir"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// machine is a node whose host and kubelet are played here. The suite vm has real ones.
type machine struct {
	*Agent
	t       *testing.T
	cluster *testenv.Cluster

	steps     []host.Step
	installed bool
	// during runs in the middle of an install. broken makes the install fail, and its rollback too.
	during func()
	broken bool
	// unprovable keeps the proof's pod from becoming Ready.
	unprovable bool
}

func newMachine(t *testing.T, cluster *testenv.Cluster, namespace, name string) *machine {
	m := &machine{t: t, cluster: cluster, during: func() {}}
	must(t, cluster.Client.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": "sandboxes"}}}))
	options := Options{
		Node: name, Namespace: namespace, Selector: labels.SelectorFromSet(labels.Set{"pool": "sandboxes"}), MemorySleep: true,
		Payload: t.TempDir(), RunscRoot: t.TempDir(), ProofTimeout: time.Minute, Settings: containerd.Settings{StateDir: t.TempDir()},
	}
	for _, program := range []string{"runsc", "containerd-shim-runsc-v1", "paddock-wrapper", "paddock-installer"} {
		must(t, os.WriteFile(filepath.Join(options.Payload, program), []byte(program), 0o600))
	}
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate = rest.ImpersonationConfig{
		UserName: "system:serviceaccount:" + namespace + ":paddock-installer", Extra: map[string][]string{"authentication.kubernetes.io/node-name": {name}},
	}
	var err error
	m.Agent, err = New(config, options, m.take)
	must(t, err)
	return m
}

func (m *machine) take(ctx context.Context, request host.Request) (host.State, error) {
	record := host.Journal(m.Settings.StateDir)
	if request.Step == host.Inspect {
		return host.State{Configured: m.installed, InForce: m.installed, Current: m.installed}, nil
	}
	m.steps, m.installed = append(m.steps, request.Step), request.Step == host.Install
	if m.installed {
		must(m.t, record.Apply(journal.Files{runscdir.In(m.Settings.StateDir).CurrentLink(): {Link: request.Version}}))
		m.during()
		go m.playKubelet(ctx)
	}
	if m.broken {
		return host.State{}, errors.New("the rollback has failed")
	}
	if m.installed {
		return host.State{}, nil
	}
	return host.State{}, record.Close()
}

func (m *machine) playKubelet(ctx context.Context) {
	for node := new(corev1.Node); node.Labels[api.LabelInstaller] != api.InstallerProving; time.Sleep(20 * time.Millisecond) {
		if m.unprovable || m.cluster.Client.Get(ctx, client.ObjectKey{Name: m.Node}, node) != nil {
			return
		}
	}
	_ = m.startProof(ctx)
}

func (m *machine) startProof(ctx context.Context) error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.Namespace, GenerateName: "proof-", Labels: map[string]string{api.LabelComponent: proofComponent}},
		Spec:       corev1.PodSpec{NodeName: m.Node, Containers: []corev1.Container{{Name: "main", Image: "installer"}}},
	}
	if err := m.cluster.Client.Create(ctx, pod); err != nil {
		return err
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", Ready: true}}
	return m.cluster.Client.Status().Update(ctx, pod)
}

func (m *machine) object() *corev1.Node {
	node := &corev1.Node{}
	must(m.t, m.cluster.Client.Get(m.t.Context(), client.ObjectKey{Name: m.Node}, node))
	return node
}

// expect makes a pass, and checks the node's three labels, the steps so far and the message.
func (m *machine) expect(wantLabels, wantMessage string, wantSteps ...host.Step) {
	m.t.Helper()
	err := m.pass(m.t.Context(), m.object())
	node := m.object()
	got := strings.TrimSpace(node.Labels[api.LabelInstaller] + " " + node.Labels[api.LabelGVisor] + " " + node.Labels[api.LabelMemorySleep])
	if message := node.Annotations[api.AnnotationInstaller]; got != wantLabels || !strings.Contains(message, wantMessage) || !slices.Equal(m.steps, wantSteps) {
		m.t.Fatalf("%s is %q, says %q and took the steps %v; the pass gave %v", m.Node, got, message, m.steps, err)
	}
	if m.Ready() != strings.HasPrefix(got, "ready") {
		m.t.Errorf("%s is %q, and its pod is Ready: %v", m.Node, got, m.Ready())
	}
}

func TestNodesChangeOneAtATimeUnderTheChartsRights(t *testing.T) {
	cluster := testenv.Start(t)
	namespace := cluster.Namespace(t)
	must(t, cluster.InstallFromChart(namespace, "--set=global.installer.nodeSelector.pool=sandboxes", "templates/installer-rbac.yaml"))
	first, second, third := newMachine(t, cluster, namespace, "first"), newMachine(t, cluster, namespace, "second"), newMachine(t, cluster, namespace, "third")

	for what, c := range map[string][2]string{
		"another node": {"second", `{"metadata": {"labels": {"paddock.dev/gvisor": "true"}}}`}, "another label": {"first", `{"metadata": {"labels": {"pool": "system"}}}`},
		"a taint": {"first", `{"spec": {"taints": null}}`},
	} {
		testenv.Eventually(t, func() error {
			err := first.kube.Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: c[0]}}, client.RawPatch("application/merge-patch+json", []byte(c[1])), client.DryRunAll)
			if err == nil || !strings.Contains(err.Error(), "ValidatingAdmissionPolicy") {
				return errors.Join(errors.New("an installer is not kept from changing "+what), err)
			}
			return nil
		})
	}

	first.during = func() { second.expect("installing", "waiting for node first") }
	first.expect("ready true true", "", host.Install)
	first.expect("ready true true", "", host.Install)

	// A Ready pod from before the change proves nothing.
	must(t, second.startProof(t.Context()))
	second.unprovable, second.ProofTimeout = true, 3*time.Second
	second.expect("failed", "rolled back: no pod started in gVisor", host.Install, host.Undo)
	second.expect("failed", "rolled back", host.Install, host.Undo)

	third.broken, third.unprovable = true, true
	third.expect("failed", "the rollback has failed", host.Install)
	first.installed, first.during = false, func() {}
	first.expect("installing", "waiting for node third", host.Install)
	third.expect("failed", "the rollback has failed", host.Install, host.Undo)
	third.expect("failed", "the rollback has failed", host.Install, host.Undo)
	third.broken, third.lastUndo = false, time.Time{}
	third.expect("failed", "", host.Install, host.Undo, host.Undo)
	first.expect("ready true true", "", host.Install, host.Install)

	sandbox := filepath.Join(first.RunscRoot, "a_sandbox:a.state")
	must(t, os.WriteFile(sandbox, nil, 0o600),
		cluster.Client.Patch(t.Context(), first.object(), client.RawPatch("application/merge-patch+json", []byte(`{"metadata": {"labels": {"pool": null}}}`))))
	first.installed = false // Something has written the config anew, but the sandbox still needs its runsc.
	first.expect("removing", "drain the node", host.Install, host.Install)
	first.installed = true
	must(t, os.Remove(sandbox))
	first.expect("", "", host.Install, host.Install, host.Remove)
	if left, _ := filepath.Glob(first.Settings.StateDir + "/*/*"); len(left) != 1 || filepath.Base(left[0]) != "paddock-wrapper" {
		t.Errorf("the removal leaves %v", left)
	}
}
