//go:build linux

// Package agent is the control loop of the installer's pod. It decides when to install, upgrade or remove gVisor on its
// node, and reports the state on the Node object.
package agent

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/installer/internal/containerd"
	"github.com/paddock-sandbox/paddock/installer/internal/host"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

const (
	// restInterval is the time between checks while nothing needs doing. It bounds how long it takes to notice that
	// another tool has rewritten containerd's config.
	restInterval = time.Minute
	busyInterval = 5 * time.Second
)

// Options are the installer's flags.
type Options struct {
	Node, Namespace string
	// Selector says which nodes should have gVisor.
	Selector    labels.Selector
	MemorySleep bool
	// Payload is the folder that holds the programs to install.
	Payload      string
	RunscFlags   map[string]string
	RunscRoot    string
	ProofTimeout time.Duration
	Settings     containerd.Settings
}

// Agent manages gVisor on one node.
type Agent struct {
	Options
	kube   client.WithWatch
	onHost func(context.Context, host.Request) (host.State, error)

	// version is the SHA-256 of the payload's runsc. It is empty until place has copied the payload to the node.
	version string
	// failure and removalFailure record why an install or a removal failed. This pod does not retry it, because each
	// attempt may restart containerd twice.
	failure, removalFailure error
	// undoFailure is the error from the latest rollback, which was attempted at lastUndo.
	undoFailure         error
	lastUndo, lastPrune time.Time
	ready               atomic.Bool
}

// New returns an Agent that calls onHost to run each step on the node.
func New(config *rest.Config, options Options, onHost func(context.Context, host.Request) (host.State, error)) (*Agent, error) {
	kube, err := client.NewWithWatch(config, client.Options{Scheme: scheme.New()})
	return &Agent{Options: options, kube: kube, onHost: onHost}, err
}

// Ready reports whether the node runs the gVisor version in this pod's image. It serves as the pod's readiness, so a
// DaemonSet rollout stops at the first node where the upgrade fails.
func (a *Agent) Ready() bool { return a.ready.Load() }

// Run reconciles the node repeatedly until ctx ends.
func (a *Agent) Run(ctx context.Context) {
	for ctx.Err() == nil {
		node := &corev1.Node{}
		err := a.kube.Get(ctx, client.ObjectKey{Name: a.Node}, node)
		if err == nil {
			err = a.pass(ctx, node)
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("the node is not as it should be; will look again", "reason", err)
		}
		if err != nil {
			sleep(ctx, busyInterval)
		} else {
			a.rest(ctx, node)
		}
	}
}

func (a *Agent) wanted(node *corev1.Node) bool { return a.Selector.Matches(labels.Set(node.Labels)) }

// rest waits until the node starts or stops matching the selector, or for restInterval at most.
func (a *Agent) rest(ctx context.Context, node *corev1.Node) {
	ctx, cancel := context.WithTimeout(ctx, restInterval)
	defer cancel()
	changes, err := a.kube.Watch(ctx, &corev1.NodeList{}, client.MatchingFields{metav1.ObjectNameField: a.Node})
	if err == nil {
		defer changes.Stop()
		for change := range changes.ResultChan() {
			if now, ok := change.Object.(*corev1.Node); ok && a.wanted(now) != a.wanted(node) {
				return
			}
		}
	}
	<-ctx.Done()
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
