package sleep

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// These tests run real agents, with the chart's rights, against a real API server and real guests on loopback.
// They play the controller and the kubelet themselves.

const release = "release"

var (
	server    *testenv.Cluster
	authority *nodecert.Authority
)

func TestMain(m *testing.M) {
	guesttest.RunIfGuest()
	log.SetLogger(logr.Discard())
	var err error
	if server, err = testenv.Launch(); err != nil {
		panic(err)
	}
	defer server.Stop()
	authority, err = nodecert.NewAuthority(make([]byte, ed25519.SeedSize))
	if err := errors.Join(err, server.Client.Create(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: release}}),
		server.InstallFromChart(release, "charts/node/templates/rbac.yaml", "--set=node.detection.gvisor=true")); err != nil {
		panic(err)
	}
	m.Run()
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// change edits an object's status, or else the rest of it.
func change(t *testing.T, object client.Object, status bool, edit func()) {
	t.Helper()
	must(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		must(t, server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
		if edit(); status {
			return server.Client.Status().Update(t.Context(), object)
		}
		return server.Client.Update(t.Context(), object)
	}))
}

// loopback returns an address of its own, since the ports are fixed.
func loopback() netip.Addr {
	return netip.AddrFrom4([4]byte{127, 1 + rand.N[byte](250), rand.N[byte](255), 1 + rand.N[byte](250)})
}

func asAgentOf(node string) *rest.Config {
	as := rest.CopyConfig(server.Config)
	as.Impersonate = rest.ImpersonationConfig{
		UserName: "system:serviceaccount:" + release + ":paddock-node", Extra: map[string][]string{"authentication.kubernetes.io/node-name": {node}},
	}
	return as
}

// testNode is a Node and its agent.
type testNode struct {
	*Agent
	stop func()
}

func newNode(t *testing.T, settings ...func(*Agent)) *testNode {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "node-"}}
	must(t, server.Client.Create(t.Context(), node))
	n := &testNode{Agent: &Agent{Node: node.Name, StateDir: t.TempDir(), Limits: Limits{MaxBytes: 1 << 30}}}
	for _, set := range settings {
		set(n.Agent)
	}
	n.start(t)
	lease := n.lease(t)
	change(t, lease, false, func() {
		_, advert, _ := sleepwire.ReadAdvert(lease)
		certificate, err := authority.Issue(n.Node, advert.PublicKey)
		must(t, err)
		lease.Annotations[sleepwire.AnnotationCertificate], lease.Annotations[sleepwire.AnnotationAuthority] = certificate, authority.PEM()
	})
	return n
}

// start runs a new agent, at a new address, on what the last one has left.
func (n *testNode) start(t *testing.T) {
	n.Agent = &Agent{
		Node: n.Node, Namespace: release, Address: loopback(), StateDir: n.StateDir, Limits: n.Limits, Runtime: n.Runtime, KubeletPods: n.KubeletPods,
		Store: n.Store, rest: n.rest,
	}
	cached := n.Cache()
	cached[&corev1.Pod{}] = cache.ByObject{Field: fields.OneTermEqualSelector("spec.nodeName", n.Node)}
	mgr, err := manager.New(asAgentOf(n.Node), manager.Options{
		Scheme: scheme.New(), Metrics: metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)}, Cache: cache.Options{ByObject: cached},
	})
	must(t, err)
	must(t, n.Register(mgr, prometheus.NewRegistry()))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(ctx) }()
	n.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(n.stop)
}

// lease waits for the running agent's advert.
func (n *testNode) lease(t *testing.T) *coordinationv1.Lease {
	var lease coordinationv1.Lease
	testenv.Eventually(t, func() error {
		err := server.Client.Get(t.Context(), client.ObjectKey{Namespace: release, Name: sleepwire.AdvertName(n.Node)}, &lease)
		if _, advert, ok := sleepwire.ReadAdvert(&lease); !ok || advert.Address != n.Address.String() {
			return fmt.Errorf("the advert is %+v: %w", advert, err)
		}
		return nil
	})
	return &lease
}

func newSandbox(t *testing.T) *agents.Sandbox {
	sandbox := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{Namespace: server.Namespace(t), Name: "box"}}
	sandbox.Spec.PodTemplate.Spec.Containers = []corev1.Container{{Name: "main", Image: "image"}}
	must(t, server.Client.Create(t.Context(), sandbox))
	return sandbox
}

// testPod is a running Pod and, if it keeps folders, its guest.
type testPod struct {
	*corev1.Pod
	guest *guesttest.Keeping
}

const imageID = "registry.example/image@sha256:aa"

// run makes a Sandbox's pod, in place of any that it has. Annotations come in pairs.
func (n *testNode) run(t *testing.T, sandbox *agents.Sandbox, annotations ...string) *testPod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: sandbox.Namespace, Name: sandbox.Name, Labels: map[string]string{api.LabelSandbox: "true"},
		Annotations:     map[string]string{sleepwire.AnnotationFolders: guesttest.WorkKey + "," + guesttest.StateKey},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(sandbox, agents.GroupVersion.WithKind("Sandbox"))},
	}}
	for i := 0; i < len(annotations); i += 2 {
		pod.Annotations[annotations[i]] = annotations[i+1]
	}
	pod.Spec = corev1.PodSpec{
		NodeName: n.Node, Volumes: []corev1.Volume{{Name: guesttest.WorkKey}},
		Containers: []corev1.Container{{Name: "main", Image: "image", VolumeMounts: []corev1.VolumeMount{{Name: guesttest.WorkKey, MountPath: "/work"}}}},
	}
	must(t, client.IgnoreNotFound(server.Client.Delete(t.Context(), pod, client.GracePeriodSeconds(0))), server.Client.Create(t.Context(), pod))
	p, address := &testPod{Pod: pod}, loopback().String()
	if len(keptFolders(pod)) > 0 {
		args := []string{"--bind", address, "--save-port", strconv.Itoa(guestwire.SavePort)}
		if awaitsRestore(pod) {
			args = append(args, "--await-files")
		}
		p.guest = guesttest.StartKeeping(t, guesttest.Pod{UID: string(pod.UID), Node: n.Node, Authority: authority}, args...)
	}
	if pod.Annotations[sleepwire.AnnotationHint] != "" {
		must(t, n.filesOf(pod).Sandbox.Write(sleepwire.Sandbox{ID: string(pod.UID)}))
	}
	change(t, pod, true, func() {
		pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, address
		running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", ImageID: imageID, State: running}}
	})
	return p
}

// ask requests a snapshot of a pod, as the controller does.
func (p *testPod) ask(t *testing.T, contents v1alpha1.SnapshotContents, sleep bool) *v1alpha1.SandboxSnapshot {
	snapshot := &v1alpha1.SandboxSnapshot{Spec: v1alpha1.SandboxSnapshotSpec{SandboxName: p.Name}}
	snapshot.ObjectMeta = metav1.ObjectMeta{
		Namespace: p.Namespace, GenerateName: "saved-", Labels: map[string]string{sleepwire.LabelNode: sleepwire.NodeLabel(p.Spec.NodeName)},
	}
	must(t, server.Client.Create(t.Context(), snapshot))
	change(t, snapshot, true, func() {
		snapshot.Status.Origin = v1alpha1.SnapshotOrigin{
			SandboxUID: p.OwnerReferences[0].UID, PodName: p.Name, PodUID: p.UID, NodeName: p.Spec.NodeName, Contents: contents, Sleep: sleep,
		}
		setCondition(snapshot, api.ConditionReady, metav1.ConditionUnknown, api.ReasonSaving, "")
	})
	return snapshot
}

// save waits for a snapshot that has to succeed.
func (p *testPod) save(t *testing.T, contents v1alpha1.SnapshotContents, sleep bool) *v1alpha1.SandboxSnapshot {
	t.Helper()
	snapshot := p.ask(t, contents, sleep)
	if await(t, snapshot, func() bool { return readiness(snapshot) != metav1.ConditionUnknown }); readiness(snapshot) != metav1.ConditionTrue {
		t.Fatalf("the save failed: %+v", snapshot.Status.Conditions)
	}
	return snapshot
}

// await reads an object again and again, until done.
func await[T any, P interface {
	*T
	client.Object
}](t *testing.T, object P, done func() bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		var fresh T
		must(t, server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), P(&fresh)))
		if *object = fresh; !done() {
			return fmt.Errorf("got %+v", object)
		}
		return nil
	})
}

func (p *testPod) awaitAnswer(t *testing.T, status corev1.ConditionStatus, reason, says string) {
	t.Helper()
	await(t, p.Pod, func() bool { return answerOf(p.Pod).Status == status || !awaitsRestore(p.Pod) })
	if answer := answerOf(p.Pod); answer.Status != status || answer.Reason != reason || !strings.Contains(answer.Message, says) {
		t.Fatalf("got %+v, want %s, %s and %q", answer, status, reason, says)
	}
}

func (p *testPod) write(t *testing.T, text string) {
	must(t, os.WriteFile(filepath.Join(p.guest.Root, "notes"), []byte(text), 0o640))
}

func (p *testPod) awaitFiles(t *testing.T, want string) {
	t.Helper()
	p.awaitAnswer(t, corev1.ConditionTrue, api.ReasonRestored, "")
	if got, err := os.ReadFile(filepath.Join(p.guest.Root, "notes")); string(got) != want {
		t.Fatalf("the file has %q (%v), want %q", got, err, want)
	}
}

func awaitGone(t *testing.T, path string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if _, err := os.Stat(path); err == nil {
			return fmt.Errorf("%s is still there", path)
		}
		return nil
	})
}
