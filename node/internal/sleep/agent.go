// Package sleep saves this node's sandboxes into snapshots when the controller asks, and restores snapshots into the
// pods that are entitled to them.
//
// Every step is idempotent and every race is settled by a conditional write to the API server, so the agent can be
// killed at any moment.
package sleep

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
	"github.com/paddock-sandbox/paddock/node/internal/advert"
	"github.com/paddock-sandbox/paddock/node/internal/bucket"
	"github.com/paddock-sandbox/paddock/node/internal/peer"
	"github.com/paddock-sandbox/paddock/node/internal/runsc"
	"github.com/paddock-sandbox/paddock/node/internal/snapshotdir"
)

// Agent does the node's part of sleep, snapshots and forks.
type Agent struct {
	// Node is this node's name, and Namespace is the namespace that Paddock is installed in.
	Node, Namespace string
	// Address is that of the agent's own pod.
	Address  netip.Addr
	StateDir string
	// Runtime is nil, and KubeletPods empty, unless the node saves memory.
	Runtime     *runsc.Runtime
	KubeletPods string
	// Store is nil if snapshots stay on the nodes.
	Store  *bucket.Bucket
	Limits Limits

	cached  client.Client
	live    client.Reader
	advert  *advert.Publisher
	metrics metrics
	work    work
	untidy  chan struct{}
	// incoming is the size of the snapshots that are being copied to this node, or expanded.
	incoming atomic.Int64
	// prepared holds, by pod UID, the manifest of a snapshot that has been checked for that pod.
	prepared sync.Map
	// verified maps a verifiedKey to a verifiedCopy.
	verified *cache.Expiring

	// posting is the set of alerts, by name, that have stopped a pod but have not reached the API server yet.
	posting   sync.Map
	alertPoll *time.Timer

	usage usage
	// These queues hold snapshot UIDs. Only a snapshot that has been Ready is queued for compression, because the files
	// of any other may still be replaced.
	toTidy, toCompress *uidQueue
	// rest is how long a snapshot stays uncompressed. It is restTime, except in tests.
	rest time.Duration
}

// Cache returns the selectors that limit the manager's cache to this node's snapshots and Lease. The caller adds the
// one for this node's sandbox pods.
func (a *Agent) Cache() map[client.Object]ctrlcache.ByObject {
	return map[client.Object]ctrlcache.ByObject{
		&v1alpha1.SandboxSnapshot{}: {Label: labels.SelectorFromSet(labels.Set{sleepwire.LabelNode: sleepwire.NodeLabel(a.Node)})},
		&coordinationv1.Lease{}: {
			Namespaces: map[string]ctrlcache.Config{a.Namespace: {}},
			Field:      fields.OneTermEqualSelector("metadata.name", sleepwire.AdvertName(a.Node)),
		},
	}
}

// Register adds the agent to a manager whose cache is limited as Cache says.
func (a *Agent) Register(mgr manager.Manager, registry prometheus.Registerer) error {
	a.cached, a.live, a.untidy = mgr.GetClient(), mgr.GetAPIReader(), make(chan struct{}, 1)
	a.alertPoll = time.AfterFunc(alertPollInterval, a.tidySoon)
	a.metrics, a.verified = newMetrics(registry, a), cache.NewExpiring()
	a.advert = &advert.Publisher{
		Node: a.Node, Namespace: a.Namespace, Address: a.Address, StateDir: a.StateDir, Runtime: a.restoreRuntime,
	}
	for _, dir := range []string{sleepwire.PodsDir, sleepwire.SnapshotsDir} {
		if err := os.MkdirAll(filepath.Join(a.StateDir, dir), 0o700); err != nil {
			return err
		}
	}
	if err := a.trackFolders(mgr); err != nil {
		return err
	}
	tidyAfterDelete := builder.WithPredicates(predicate.Funcs{DeleteFunc: func(e event.DeleteEvent) bool {
		a.forget(e.Object)
		return false
	}})
	named := func(name string, workers int) *builder.Builder {
		backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 10*time.Second)
		options := controller.Options{MaxConcurrentReconciles: workers, RateLimiter: backoff}
		return builder.ControllerManagedBy(mgr).Named(name).WithOptions(options)
	}
	urgent := builder.WithPredicates(predicate.NewPredicateFuncs(func(snapshot client.Object) bool {
		return isUrgent(snapshot.(*v1alpha1.SandboxSnapshot))
	}))
	errs := []error{
		a.advert.Register(mgr),
		named("save-urgent", 2*urgentSavesPerNamespace).For(&v1alpha1.SandboxSnapshot{}, urgent).Complete(reconcile.Func(a.save)),
		named("save", 2*savesPerNamespace).For(&v1alpha1.SandboxSnapshot{}, tidyAfterDelete).Complete(reconcile.Func(a.save)),
		named("keep", 4).For(&v1alpha1.SandboxSnapshot{}).Complete(reconcile.Func(a.keep)),
		named("restore", 32).For(&corev1.Pod{}, tidyAfterDelete).Complete(reconcile.Func(a.restore)),
		named("announce", 32).For(&corev1.Pod{}).Complete(reconcile.Func(a.announce)),
		named("end", 32).For(&corev1.Pod{}).Complete(reconcile.Func(a.end)),
		mgr.Add(manager.RunnableFunc(a.keepTidy)),
		mgr.Add(manager.RunnableFunc(a.servePeers)),
	}
	if a.Runtime != nil {
		errs = append(errs, mgr.Add(manager.RunnableFunc(a.keepLocksTidy)))
	}
	if a.Store != nil {
		errs = append(errs,
			named("upload", 4).For(&v1alpha1.SandboxSnapshot{}).Complete(reconcile.Func(a.upload)),
			mgr.Add(manager.RunnableFunc(a.keepStoreSwept)))
	}
	return errors.Join(errs...)
}

// trackFolders measures the snapshot folders once at start-up. After that, a folder is read only when its snapshot
// changes.
func (a *Agent) trackFolders(mgr manager.Manager) error {
	a.rest = cmp.Or(a.rest, restTime)
	a.toTidy, a.toCompress = newUIDQueue("tidy up", a.tidySnapshot), newUIDQueue("compress", a.compress)
	names, err := a.folderNames()
	if err != nil {
		return err
	}
	for _, name := range names {
		a.usage.measure(a.folder(strings.TrimSuffix(name, draftSuffix)))
	}
	// These calls do not block, because the cache has not started yet.
	ctx, snapshots := context.Background(), &v1alpha1.SandboxSnapshot{}
	uidOf := func(snapshot client.Object) []string { return []string{string(snapshot.GetUID())} }
	if err := mgr.GetFieldIndexer().IndexField(ctx, snapshots, byUID, uidOf); err != nil {
		return err
	}
	informer, err := mgr.GetCache().GetInformer(ctx, snapshots)
	if err != nil {
		return err
	}
	changed := func(snapshot any) { a.toTidy.Add(string(snapshot.(client.Object).GetUID())) }
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		UpdateFunc: func(_, snapshot any) { changed(snapshot) },
	})
	return errors.Join(err, mgr.Add(a.toTidy), mgr.Add(a.toCompress), mgr.Add(manager.RunnableFunc(a.keepFindingStrays)))
}

// forget stops the work for a pod or a snapshot that is no longer this node's.
func (a *Agent) forget(object client.Object) {
	uid := string(object.GetUID())
	for _, job := range []string{uid, uploadOf(uid), restoreOf(uid)} {
		a.work.cancel(job)
	}
	if manifest, fetched := a.prepared.LoadAndDelete(object.GetUID()); fetched {
		a.toTidy.Add(manifest.(snapshotdir.Manifest).UID)
	}
	if pod, ok := object.(*corev1.Pod); ok {
		go a.endRemoved(pod)
	} else {
		a.toTidy.Add(uid)
	}
	a.tidySoon()
}

func (a *Agent) servePeers(ctx context.Context) error {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(a.Address, sleepwire.PeerPort).String())
	if err != nil {
		return err
	}
	return (&peer.Server{Credentials: a.advert.Credentials, Admit: a.admit}).Serve(ctx, listener)
}

// restoreRuntime is empty if the node cannot restore memory.
func (a *Agent) restoreRuntime() (current v1alpha1.RestoreRuntime, kept []string) {
	if a.Runtime != nil {
		if program, err := a.Runtime.Digest(""); err == nil {
			return v1alpha1.RestoreRuntime{Runsc: program, CPU: runsc.CPU()}, a.Runtime.Kept()
		}
	}
	return current, nil
}

// isUrgent reports whether a snapshot's pod will be stopped even if the save fails. It also checks Origin.Sleep,
// because users can put the annotation on their own snapshots but cannot set the origin.
func isUrgent(snapshot *v1alpha1.SandboxSnapshot) bool {
	return snapshot.Annotations[sleepwire.AnnotationUrgent] != "" && snapshot.Status.Origin.Sleep
}

func identityOf(snapshot *v1alpha1.SandboxSnapshot) snapshotdir.Identity {
	return snapshotdir.Identity{Namespace: snapshot.Namespace, Name: snapshot.Name, UID: string(snapshot.UID)}
}

// folder returns the path of a complete snapshot. A snapshot is written to a draft folder and then renamed to this
// path.
func (a *Agent) folder(uid string) string {
	return filepath.Join(a.StateDir, sleepwire.SnapshotsDir, uid)
}

const draftSuffix = ".draft"

func readiness(snapshot *v1alpha1.SandboxSnapshot) metav1.ConditionStatus {
	if ready := meta.FindStatusCondition(snapshot.Status.Conditions, api.ConditionReady); ready != nil {
		return ready.Status
	}
	return ""
}

func setCondition(
	snapshot *v1alpha1.SandboxSnapshot, kind string, status metav1.ConditionStatus, reason, message string,
) (changed bool) {
	return meta.SetStatusCondition(&snapshot.Status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: clip(message), ObservedGeneration: snapshot.Generation,
	})
}

// clip truncates a message, which may quote text of any length from inside a sandbox.
func clip(message string) string { return strings.ToValidUTF8(message[:min(len(message), 700)], "") }
