package sleep

import (
	"crypto/ed25519"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/advert"
	"github.com/paddock-sandbox/paddock/node/internal/peer"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

func move(t *testing.T, snapshot *v1alpha1.SandboxSnapshot, to *testNode) {
	t.Helper()
	change(t, snapshot, true, func() { snapshot.Status.MoveTo = to.Node })
	change(t, snapshot, false, func() { snapshot.Labels[sleepwire.LabelNode] = sleepwire.NodeLabel(to.Node) })
	await(t, snapshot, func() bool { return snapshot.Status.NodeName == to.Node && snapshot.Status.MoveTo == "" })
}

func TestASnapshotMovesAndTheOldHolderDropsIt(t *testing.T) {
	drained, other, sandbox := newNode(t), newNode(t), newSandbox(t)
	pod := drained.run(t, sandbox)
	pod.write(t, "moved")
	snapshot := pod.save(t, v1alpha1.ContentsFiles, true)
	move(t, snapshot, other)
	awaitGone(t, drained.folder(string(snapshot.UID)))
	if !pod.frozen(t) {
		t.Error("the saved pod went on")
	}
	drained.run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name).awaitFiles(t, "moved")
}

func TestAWakeWaitsForAHolderThatIsDown(t *testing.T) {
	holder, other, sandbox := newNode(t), newNode(t), newSandbox(t)
	pod := holder.run(t, sandbox)
	pod.write(t, "patient")
	snapshot := pod.save(t, v1alpha1.ContentsFiles, true)
	holder.stop()
	pod = other.run(t, sandbox, sleepwire.AnnotationRestore, snapshot.Name)
	pod.awaitAnswer(t, corev1.ConditionUnknown, api.ReasonSnapshotUnavailable, holder.Node)
	// Nobody signs its advert again, so this also shows that it keeps its key.
	holder.start(t)
	pod.awaitFiles(t, "patient")
}

func TestOnlyANodeThatNeedsASnapshotGetsIt(t *testing.T) {
	holder, sandbox := newNode(t), newSandbox(t)
	pod := holder.run(t, sandbox)
	snapshot := pod.save(t, v1alpha1.ContentsFiles, true)
	change(t, snapshot, true, func() { snapshot.Status.MoveTo = "target" })
	own, err := holder.advert.Credentials()
	must(t, err)
	seed := make([]byte, ed25519.SeedSize)
	seed[0] = 1
	stranger, err := nodecert.NewAuthority(seed)
	must(t, err)
	for name, c := range map[string]struct {
		signer                    *nodecert.Authority
		caller, holder, pod, want string
	}{
		"the target":         {authority, "target", holder.Node, "", ""},
		"another node":       {authority, "bystander", holder.Node, "", "403"},
		"another node's pod": {authority, "bystander", holder.Node, pod.Name, "403"},
		"another authority":  {stranger, "target", holder.Node, "", "tls"},
		"another holder":     {authority, "target", "elsewhere", "", "another node's agent"},
	} {
		from := peer.Holder{
			Node: c.holder, Address: netip.AddrPortFrom(holder.Address, sleepwire.PeerPort),
			Credentials: &advert.Credentials{Certificate: guesttest.Certificate(t, c.signer, c.caller), Authority: own.Authority},
		}
		dir := filepath.Join(t.TempDir(), "copy")
		err := from.Get(t.Context(), peer.Request{Identity: identityOf(snapshot), Part: snapshotdir.Whole, Pod: c.pod}, dir, 1<<20)
		// A refused certificate can show as a reset connection.
		if c.want == "tls" && err != nil {
			c.want = err.Error()
		}
		if expect(t, name, err, c.want); errors.Is(err, snapshotdir.ErrCorrupt) {
			t.Errorf("%s: a refusal passes for damage", name)
		}
		if _, err := os.Stat(dir); (err == nil) != (c.want == "") {
			t.Errorf("%s: the copy: %v", name, err)
		}
	}
}

func TestAnAgentWritesOnlyWhatIsItsNodes(t *testing.T) {
	holder := newNode(t)
	snapshot := holder.run(t, newSandbox(t)).save(t, v1alpha1.ContentsFiles, true)
	other, err := client.New(asAgentOf("other"), client.Options{Scheme: scheme.New(), DryRun: new(true)})
	must(t, err)
	lease := func(name, node string) *coordinationv1.Lease {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: release, Name: name}, Spec: coordinationv1.LeaseSpec{HolderIdentity: &node}}
	}
	testenv.Eventually(t, func() error {
		if other.Create(t.Context(), lease("paddock-controller", "other")) == nil {
			return errors.New("the policy is not in force")
		}
		return nil
	})
	expect(t, "its own advert", other.Create(t.Context(), lease(sleepwire.AdvertName("other"), "other")), "")
	expect(t, "a third node's advert", other.Create(t.Context(), lease(sleepwire.AdvertName("third"), "third")), "advert of that node")
	expect(t, "a third node's advert, in its own name", other.Create(t.Context(), lease(sleepwire.AdvertName("third"), "other")), "advert of that node")
	for _, length := range []int{240, 241, 253} {
		node := strings.Repeat("n", length)
		long, err := client.New(asAgentOf(node), client.Options{Scheme: scheme.New(), DryRun: new(true)})
		must(t, err)
		expect(t, "the advert of a node with a long name", long.Create(t.Context(), lease(sleepwire.AdvertName(node), node)), "")
	}
	for _, node := range []string{holder.Node, "other"} {
		taken := holder.lease(t)
		taken.Spec.HolderIdentity, taken.Annotations[sleepwire.AnnotationAdvert] = &node, "{}"
		expect(t, "the holder's advert", other.Update(t.Context(), taken), "advert of that node")
	}
	type status = v1alpha1.SandboxSnapshotStatus
	for name, c := range map[string]struct {
		before, after func(*status)
		want          string
	}{
		"the digest":          {func(*status) {}, func(s *status) { s.Digest = "x" }, "snapshots of that node"},
		"the image":           {func(*status) {}, func(s *status) { s.Image = "x" }, "snapshots of that node"},
		"a move to itself":    {func(*status) {}, func(s *status) { s.MoveTo = "other" }, "moving to that node"},
		"an unasked takeover": {func(s *status) { s.MoveTo = "third" }, func(s *status) { s.NodeName, s.MoveTo = "other", "" }, "moving to that node"},
		"a takeover":          {func(s *status) { s.MoveTo = "other" }, func(s *status) { s.NodeName, s.MoveTo = "other", "" }, ""},
		"a wake":              {func(*status) {}, func(s *status) { s.UsedBy, s.UsedOn = "pod", "other" }, ""},
		"another's wake":      {func(*status) {}, func(s *status) { s.UsedBy, s.UsedOn = "pod", "third" }, "unused snapshot"},
		"undoing another's":   {func(s *status) { s.UsedBy, s.UsedOn = "pod", "third" }, func(s *status) { s.UsedBy, s.UsedOn = "", "" }, "unused snapshot"},
	} {
		change(t, snapshot, true, func() {
			snapshot.Status.MoveTo, snapshot.Status.UsedBy, snapshot.Status.UsedOn = "", "", ""
			c.before(&snapshot.Status)
		})
		edited := snapshot.DeepCopy()
		c.after(&edited.Status)
		expect(t, name, other.Status().Update(t.Context(), edited), c.want)
	}
}

func TestOneNodeSweepsInEachInterval(t *testing.T) {
	a, b, now := newNode(t), newNode(t), time.Now()
	must(t, client.IgnoreNotFound(server.Client.Delete(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: release, Name: sweeperLease}})))
	for i, c := range []struct {
		node  *testNode
		after time.Duration
		want  bool
	}{{a, 0, true}, {b, 0, false}, {a, sweepInterval / 2, false}, {b, sweepInterval + time.Second, true}, {a, sweepInterval + time.Second, false}} {
		if leads, err := c.node.leadSweep(t.Context(), now.Add(c.after)); leads != c.want || err != nil {
			t.Errorf("try %d: got %v, %v", i, leads, err)
		}
	}
}
